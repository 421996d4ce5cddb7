"""The value rules on 1 GiB of weights, against loading each tensor with its own library and calling isfinite."""

import json
import struct

import numpy as np

from benchmarks.harness import GIB, faster, memory, modelgate, python, race

TENSORS = 16
RULES = ("non-finite-weights", "weight-range", "duplicate-weights")
PEERS = {
    "safetensors": """
import sys, numpy, safetensors
with safetensors.safe_open(sys.argv[1], "numpy") as file:
    assert all(numpy.isfinite(file.get_tensor(name)).all() for name in file.keys())
""",
    "onnx": """
import sys, numpy, onnx
tensors = onnx.load(sys.argv[1]).graph.initializer
assert all(numpy.isfinite(onnx.numpy_helper.to_array(tensor)).all() for tensor in tensors)
""",
}


def tensors(dtype):
    """All of one size, as a transformer's layers are, which is the worst case for finding duplicates."""
    values = np.random.default_rng(0).standard_normal(GIB // TENSORS // dtype.itemsize, np.float32).astype(dtype)
    return ((f"w{index}", np.roll(values, index).reshape(4096, -1)) for index in range(TENSORS))


def write_safetensors(path, dtype):
    size, kind = GIB // TENSORS, f"F{8 * dtype.itemsize}"
    shape = [4096, size // dtype.itemsize // 4096]
    entries = {
        f"w{index}": {"dtype": kind, "shape": shape, "data_offsets": [index * size, (index + 1) * size]}
        for index in range(TENSORS)
    }
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for _, values in tensors(dtype):
            file.write(values.data)


def write_onnx(path, dtype):
    import onnx
    from onnx import helper

    output = helper.make_tensor_value_info("y", helper.np_dtype_to_tensor_dtype(dtype), None)
    total = helper.make_node("Sum", [f"w{index}" for index in range(TENSORS)], ["y"])
    model = helper.make_model(helper.make_graph([total], "g", [], [output]))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(values, name) for name, values in tensors(dtype))
    onnx.save(model, path)


def run(scratch):
    config = scratch / "modelgate.yaml"
    config.write_text(json.dumps({"extends": [], "rules": dict.fromkeys(RULES, "error")}))
    for suffix, write in (("safetensors", write_safetensors), ("onnx", write_onnx)):
        for dtype in map(np.dtype, ("float32", "float16")):
            path = scratch / f"model.{suffix}"
            write(path, dtype)
            ours, peer = race(modelgate("check", path, "--config", config), python(PEERS[suffix], path))
            path.unlink()
            case = f"three value rules, 1 GiB of {dtype} {suffix}"
            yield faster(case, ours, peer, 1, f"{suffix} and numpy.isfinite")
            yield memory(case, ours, 200)
