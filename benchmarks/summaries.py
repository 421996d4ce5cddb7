"""`summarize` on 1 GiB of weights, against loading the file with its own library and asking NumPy for the same."""

import numpy as np

from benchmarks.harness import GIB, faster, memory, modelgate, python, race, run_once
from benchmarks.values import write_onnx, write_safetensors

FIGURES = "w.min(), w.max(), w.mean(dtype='f8'), w.std(dtype='f8'), (w == 0).mean(), numpy.histogram(w, 64)"
PEERS = {
    "safetensors": f"""
import sys, numpy, safetensors
with safetensors.safe_open(sys.argv[1], "numpy") as file:
    [({FIGURES}) for w in map(file.get_tensor, file.keys())]
""",
    "onnx": f"""
import sys, numpy, onnx
[({FIGURES}) for w in map(onnx.numpy_helper.to_array, onnx.load(sys.argv[1]).graph.initializer)]
""",
}


def write_blockwise(path):
    """One int8 tensor with a scale for every 16 elements, so that the scales alone would break the memory target."""
    import onnx
    from onnx import helper, numpy_helper

    random, rows = np.random.default_rng(0), GIB * 4 // 5 // 4096
    stored = {"w": random.integers(-128, 128, (rows, 4096), np.int8), "scales": random.random((rows, 256), np.float32)}
    node = helper.make_node("DequantizeLinear", list(stored), ["y"], block_size=16)
    model = helper.make_model(helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name="y")]))
    model.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in stored.items())
    onnx.save(model, path)


def run(scratch):
    for suffix, write in (("safetensors", write_safetensors), ("onnx", write_onnx)):
        path = scratch / f"model.{suffix}"
        write(path, np.dtype("float32"))
        ours, peer = race(modelgate("summarize", path), python(PEERS[suffix], path))
        path.unlink()
        case = f"summarize, 1 GiB of float32 {suffix}"
        yield faster(case, ours, peer, 1, f"{suffix} and NumPy")
        yield memory(case, ours, 300)
    write_blockwise(path)
    yield memory("summarize, 1 GiB of int8 in blocks", run_once(modelgate("summarize", path)), 300)
