"""Show the gate on a copy of this folder: it passes, a model grows and it fails; then two retrainings."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent
RETRAININGS = EXAMPLES.parent / "tests/fixtures/behaviour"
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

    print("\nIn another project, a classifier has samples with labels.")
    project = Path(scratch, "strokes")
    project.mkdir()
    for name in ("strokes.onnx", "samples.npz"):
        shutil.copy(RETRAININGS / name, project)
    show(project, "modelgate init --inputs samples.npz --labels labels", 0)
    author = ("-c", "user.name=demo", "-c", "user.email=demo@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], ["commit", "--no-verify", "--message", "A classifier"]):
        subprocess.run(["git", *author, *arguments], cwd=project, check=True, capture_output=True)
    for story, model, expected in (
        ("It is trained further, on new images.", "retrained.onnx", 0),
        ("It is trained again, with its classes listed in another order.", "relabelled.onnx", 1),
    ):
        print(f"\n{story}")
        shutil.copy(RETRAININGS / model, project / "strokes.onnx")
        show(project, "modelgate check --base HEAD", expected)
