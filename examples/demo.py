"""Show the gate on a copy of this folder: it passes, then a model grows and it fails."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
WIDER_MODEL = EXAMPLES.parent / "tests/fixtures/core/kws_wider.tflite"


def show(folder, command, expected):
    print(f"\n$ {command}", flush=True)
    status = subprocess.run([sys.executable, "-m", *command.split()], cwd=folder).returncode
    if status != expected:
        sys.exit(f"expected exit status {expected}, got {status}")


with tempfile.TemporaryDirectory() as scratch:
    project = shutil.copytree(EXAMPLES, Path(scratch, "project"))
    show(project, "modelgate inspect models/kws.tflite", 0)
    show(project, "modelgate check", 0)

    print("\nNow someone triples the width of the keyword model.")
    shutil.move(project / "models/kws.tflite", Path(scratch, "before.tflite"))
    shutil.copy(WIDER_MODEL, project / "models/kws.tflite")
    show(project, "modelgate check", 1)
    show(project, "modelgate diff ../before.tflite models/kws.tflite", 0)
