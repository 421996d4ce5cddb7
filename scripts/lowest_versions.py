"""Print each dependency pinned to the lowest version that pyproject.toml allows."""

import re
from pathlib import Path

project = (Path(__file__).parent.parent / "pyproject.toml").read_text()
for name, version in re.findall(r'"([\w-]+)>=([\d.]+)"', project.partition("\ndependencies = [")[2].partition("]")[0]):
    print(f"{name}=={version}")
