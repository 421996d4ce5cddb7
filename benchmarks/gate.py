"""`check` on graphs: the cost must follow the graph, not the weights."""

import shutil
import sys
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import at_most, faster, memory, modelgate, python, race

SMALL = Path(__file__).parent.parent / "tests/fixtures/core"
SMALL_MODELS = {"ONNX": "mlp.onnx", "frozen graph": "frozen.pb", "TFLite": "kws.tflite"}
CONFIG = "rules: {max-params: 1G, max-file-bytes: 2 GB}\n"
ONNX_LOAD = "import math, onnx, sys; print(sum(math.prod(t.dims) for t in onnx.load(sys.argv[1]).graph.initializer))"


def write_models(kind, *jobs):
    harness.run_once([harness.PEER_PYTHON, str(Path(__file__).with_name("models.py")), kind, *map(str, jobs)])


def run(scratch):
    (scratch / "modelgate.yaml").write_text(CONFIG)
    yield from large_weights(scratch)
    yield from small_models(scratch)
    yield from many_operators(scratch)
    yield from many_models(scratch)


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


def small_models(scratch):
    commands = [modelgate("check", shutil.copy(SMALL / name, scratch)) for name in SMALL_MODELS.values()]
    floor, *costs = race([sys.executable, "-c", "import yaml, jsonschema"], *commands)
    for title, cost in zip(SMALL_MODELS, costs, strict=True):
        yield at_most(f"small {title}, with a config", cost, floor, 2.5, "`import yaml, jsonschema`")


def many_operators(scratch):
    long, short = scratch / "long.onnx", scratch / "short.onnx"
    write_models("onnx", long, 0, 100_000, short, 0, 10_000)
    ours, tenth, peer = race(modelgate("check", long), modelgate("check", short), python(ONNX_LOAD, long))
    yield at_most("100,000 ONNX operators", ours, peer, 1, "`onnx.load` and a sum")
    yield at_most("100,000 ONNX operators", ours, tenth, 12, "10,000 operators")


def many_models(scratch):
    folder, names = scratch / "many", list(SMALL_MODELS.values())
    folder.mkdir()
    paths = [shutil.copy(SMALL / names[number % 3], folder / f"{number}_{names[number % 3]}") for number in range(200)]
    yield at_most("200 small models", *race(modelgate("check", folder), modelgate("check", paths[0])), 10, "one")
