"""A chain of 100,000 MatMul and Relu operators with 50,000 weights, with a config and the default pack."""

import shutil

from benchmarks.gate import CONFIG, write_models
from benchmarks.harness import at_most, memory, modelgate, python, race

INFER = "import onnx, sys; onnx.shape_inference.infer_shapes(onnx.load(sys.argv[1]))"
HASH = "import hashlib, sys\nfor path in sys.argv[1:]: hashlib.file_digest(open(path, 'rb'), 'sha256')"
CASE = "100,000 ONNX operators and 50,000 weights"


def run(scratch):
    (scratch / "modelgate.yaml").write_text(CONFIG)
    long, short, heavy = (scratch / f"{name}.onnx" for name in ("long", "short", "heavy"))
    write_models("onnx", long, 0, 100_000, short, 0, 10_000, heavy, 1024, 256)
    ours, tenth = race(modelgate("check", long), modelgate("check", short))
    yield memory(f"`check`, {CASE}", ours, 250)
    yield at_most(f"`check`, {CASE}", ours, tenth, 12, "10,000 operators")
    inspect, diff, peer = race(modelgate("inspect", long), modelgate("diff", short, long), python(INFER, long))
    yield at_most("`inspect` of it", inspect, peer, 1.5, "`onnx.load` and `infer_shapes`")
    yield at_most("`diff` of it against 10,000 operators", diff, peer, 2, "`onnx.load` and `infer_shapes`")
    twin = shutil.copy(heavy, scratch / "twin.onnx")
    costs = race(modelgate("diff", heavy, twin), python(HASH, heavy, twin))
    yield at_most("`diff` of a 1 GiB model with an identical copy", *costs, 1.2, "hashing both")
    # Its figures are still shown, so a small file with a large graph costs far more than its hash.
    shutil.copy(long, twin)
    costs = race(modelgate("diff", long, twin), modelgate("inspect", long))
    yield at_most("`diff` of that chain with an identical copy", *costs, 2, "`inspect` of it")
