"""A chain of 100,000 MatMul and Relu operators with 50,000 weights, with a config and the default pack."""

import shutil

from benchmarks.gate import CONFIG, ONNX_LOAD, write_models
from benchmarks.harness import at_most, memory, modelgate, python, race

INFER = "import onnx, sys; onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1]))"
HASH = "import hashlib, sys\nfor path in sys.argv[1:]: hashlib.file_digest(open(path, 'rb'), 'sha256')"
CASE = "100,000 ONNX operators and 50,000 weights"


def run(scratch):
    (scratch / "modelgate.yaml").write_text(CONFIG)
    long, short, heavy = (scratch / f"{name}.onnx" for name in ("long", "short", "heavy"))
    write_models("onnx", long, 0, 100_000, short, 0, 10_000, heavy, 1024, 256)
    ours, tenth, peer = race(modelgate("check", long), modelgate("check", short), python(ONNX_LOAD, long))
    yield at_most(f"`check`, {CASE}", ours, peer, 1, "`onnx.load` and a sum")
    yield memory(f"`check`, {CASE}", ours, 150)
    yield at_most(f"`check`, {CASE}", ours, tenth, 12, "10,000 operators")
    inspect, diff, peer = race(modelgate("inspect", long), modelgate("diff", short, long), python(INFER, long))
    yield at_most("`inspect` of it", inspect, peer, 1.5, "`onnx.load` and `infer_shapes`")
    yield at_most("`diff` of it against 10,000 operators", diff, peer, 2, "`onnx.load` and `infer_shapes`")
    for title, path in {"a 1 GiB model": heavy, "that chain": long}.items():
        twin = shutil.copy(path, scratch / "twin.onnx")
        costs = race(modelgate("diff", path, twin), python(HASH, path, twin))
        yield at_most(f"`diff` of {title} with an identical copy", *costs, 1.2, "hashing both")
