"""The Action's cold install, beside a new virtual environment and `pip install`. Neither has a cache."""

import os
import shutil
import sys
from pathlib import Path

from benchmarks.harness import faster, race

ROOT = Path(__file__).parent.parent
# Each is given a Python, the source and a folder to work in.
COLD = 'export PIP_NO_CACHE_DIR=1; unset UV_CACHE_DIR; work=$(mktemp -d "$3/XXXXXX"); cd "$work"\n'
ACTION = """export RUNNER_TEMP="$work" GITHUB_ACTION_PATH="$2" GITHUB_OUTPUT="$work/out" GITHUB_STEP_SUMMARY="$work/sum"
INPUT_PYTHON="$1" bash "$2/scripts/action/find_python.sh"
FOUND_PYTHON="$1" bash "$2/scripts/action/python.sh" install"""
PIP = """cp -R "$2" source
"$1" -I -m venv venv
venv/bin/python -I -m pip install --quiet --disable-pip-version-check --no-compile ./source"""


def run(scratch):
    source = scratch / "source"
    for name in ("modelgate", "rules", "scripts/action"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    python = os.environ.get("ACTION_PYTHON") or os.path.realpath(sys.executable)
    commands = (["bash", "-ec", COLD + script, "bash", python, str(source), str(scratch)] for script in (ACTION, PIP))
    yield faster("the Action's cold install", *race(*commands), 2, "venv and pip")
