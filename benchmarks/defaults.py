"""`check` with no config, which reads every value and infers every shape."""

import shutil

from benchmarks import harness
from benchmarks.gate import SMALL, SMALL_MODELS, write_models
from benchmarks.harness import Row, WouldNotRunError, at_most, faster, memory, modelgate, python, race

LOAD = "import onnx, sys; onnx.load(sys.argv[1])"
FULL_CHECK = "import onnx, sys; onnx.checker.check_model(sys.argv[1], full_check=True)"


def run(scratch):
    yield from small_models(scratch)
    heavy, long = scratch / "heavy.onnx", scratch / "long.onnx"
    write_models("onnx", heavy, 1024, 256, long, 0, 100_000)
    ours, peer = race(modelgate("check", heavy), python(LOAD, heavy))
    yield faster("1 GiB of ONNX, every value read", ours, peer, 5, "`onnx.load`")
    yield memory("1 GiB of ONNX, every value read", ours, 100)
    ours, peer = race(modelgate("check", long), python(FULL_CHECK, long))
    yield at_most("100,000 ONNX operators", ours, peer, 1.25, "`onnx.checker.check_model(full_check=True)`")


def small_models(scratch):
    for title in ("ONNX", "frozen graph"):
        path = shutil.copy(SMALL / SMALL_MODELS[title], scratch)
        try:
            costs = race(modelgate("check", path), [harness.DEEPBOM, "audit", path], rounds=4 * harness.ROUNDS)
            yield at_most(f"a small model, {title}", *costs, 0.5, "`deepbom audit`")
        except WouldNotRunError as error:
            yield Row(f"a small model, {title}", f"deepbom would not run: {error}", "", None)
