"""`check` with no config beside other tools on the same files, as whole processes and without their start-up."""

import shutil
import sys

from benchmarks import harness
from benchmarks.gate import SMALL, SMALL_MODELS, write_models
from benchmarks.harness import Row, WouldNotRunError, modelgate, python, race

# Prints the time of the work alone, as the last line.
TIMED = """import sys, time; {imports}
path, start = sys.argv[1], time.perf_counter()
{work}
print("", time.perf_counter() - start)"""
# It needs sizes for the small model's dynamic batch.
ONNX_TOOL = 'import numpy, onnx_tool; batch_of_one = {"x": numpy.ones((1, 32), "f")} if "mlp" in sys.argv[1] else None'
LIBRARIES = {
    "onnx": {
        "onnx-tool": (ONNX_TOOL, "onnx_tool.model_profile(path, batch_of_one)"),
        "onnx-doctor": ("from onnx_doctor._cli import main", "main(['check', path])"),
    },
    "tflite": {
        "TFLite Analyzer": ("import tensorflow as tf", "tf.lite.experimental.Analyzer.analyze(model_path=path)"),
    },
    "pb": {
        "TensorFlow's import": (
            "import tensorflow as tf; tf.Graph().as_default().__enter__()",
            "tf.import_graph_def(tf.compat.v1.GraphDef.FromString(open(path, 'rb').read()))",
        ),
    },
    "pt": {"torch.load": ("import torch", "sum(t.numel() for t in torch.load(path).values())")},
}
# modelgate imports as it goes, so a first check of a small file of the same format stands for its imports.
OURS = ("import modelgate; modelgate.check(sys.argv[2])", "assert modelgate.check(path)")
TORCH_SAVE = """import sys, torch
torch.save({f"w{i}": torch.randn(1024, int(sys.argv[2])) for i in range(int(sys.argv[3]))}, sys.argv[1])"""
ROUNDS = min(harness.ROUNDS, 3)


def run(scratch):
    for title, name in (SMALL_MODELS | {"PyTorch": "small.pt"}).items():
        kind = name.rpartition(".")[2]
        small, large = scratch / name, scratch / f"large.{kind}"
        if kind == "pt":
            harness.run_once(python(TORCH_SAVE, small, 4, 4))
            harness.run_once(python(TORCH_SAVE, large, 1024, 25))
        else:
            shutil.copy(SMALL / name, small)
            write_models(kind, large, 1024, 25)
        yield from compare(f"small {title}", small, small)
        yield from compare(f"100 MiB {title}", large, small)
        large.unlink()


def compare(case, path, small):
    ours_alone = [sys.executable, "-Ic", TIMED.format(imports=OURS[0], work=OURS[1]), str(path), str(small)]
    our_work = work_seconds(*race(ours_alone, rounds=ROUNDS))
    peers = {"deepbom": [[harness.DEEPBOM, "audit", str(path)], [harness.DEEPBOM, "--version"]]}
    for name, (imports, work) in LIBRARIES[path.suffix[1:]].items():
        peers[name] = [python(TIMED.format(imports=imports, work=work), path)]
    for name, commands in peers.items():
        try:
            ours, theirs, *start_up = race(modelgate("check", path), *commands, rounds=ROUNDS)
        except WouldNotRunError as error:
            yield Row(f"{case}, {name}", f"would not run: {error}", "", None)
            continue
        their_work = max(theirs.seconds - start_up[0].seconds, 0) if start_up else work_seconds(theirs)
        whole = f"{ours.seconds / theirs.seconds:.2f}x ({ours.seconds:.2f} s against {theirs.seconds:.2f} s)"
        measured = f"{whole}; without imports {our_work * 1000:.0f} ms against {their_work * 1000:.0f} ms"
        yield Row(f"{case}, {name}", measured, "under 1x", ours.seconds < theirs.seconds)


def work_seconds(cost):
    return float(cost.output.split()[-1])
