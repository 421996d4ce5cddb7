"""A check of sizes on graphs: the cost must follow the graph, not the weights."""

from pathlib import Path

from benchmarks import harness
from benchmarks.harness import at_most, faster, memory, modelgate, python, race

SMALL = Path(__file__).parent.parent / "tests/fixtures/core"
SMALL_MODELS = {"ONNX": "mlp.onnx", "frozen graph": "frozen.pb", "TFLite": "kws.tflite"}
CONFIG = "rules: {max-params: 1G, max-file-bytes: 2 GB}\n"
SIZES_ALONE = f"extends: []\n{CONFIG}"
ONNX_LOAD = "import math, onnx, sys; print(sum(math.prod(t.dims) for t in onnx.load(sys.argv[1]).graph.initializer))"


def write_models(kind, *jobs):
    harness.run_once([harness.PEER_PYTHON, str(Path(__file__).with_name("models.py")), kind, *map(str, jobs)])


def run(scratch):
    (scratch / "modelgate.yaml").write_text(SIZES_ALONE)
    yield from large_weights(scratch)


def large_weights(scratch):
    for title, name in SMALL_MODELS.items():
        kind = name.rpartition(".")[2]
        large, tiny = scratch / f"large.{kind}", scratch / f"tiny.{kind}"
        write_models(kind, large, 1024, 256, tiny, 4, 256)
        ours, floor = race(modelgate("check", large), modelgate("check", tiny))
        yield at_most(f"1 GiB {title}", ours, floor, 1.3, "the same graph with tiny weights")
        yield memory(f"1 GiB {title}", ours, 100)
        if kind == "onnx":
            yield faster(
                "1 GiB ONNX", *race(modelgate("check", large), python(ONNX_LOAD, large)), 10, "`onnx.load` and a sum"
            )
        large.unlink()
