"""Small models that differ in one way, written as their formats' own libraries write them."""

import json
import struct
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.support import write


def values(seed, *shape, dtype="float32"):
    return np.random.default_rng(zlib.crc32(str(seed).encode())).normal(size=shape).astype(dtype)


def network(path, widths=(8, 6, 4), seeds=None, *, batch="batch", output="y", tail=None, opset=17, ir=8, **more):
    """Dense layers, named by their position as a converter would. Equal seeds and shapes give equal values."""
    nodes, weights, current = [], [], more.get("input", "x")
    for index, shape in enumerate(pairwise(widths)):
        seed = seeds[index] if seeds else index
        kernel, bias = f"onnx::Gemm_{2 * index}", f"onnx::Gemm_{2 * index + 1}"
        weights.append(numpy_helper.from_array(values(seed, *shape, dtype=more.get("dtype", "float32")), kernel))
        weights.append(numpy_helper.from_array(values(f"b{seed}", shape[1], dtype=more.get("dtype", "float32")), bias))
        nodes.append(helper.make_node("Gemm", [current, kernel, bias], [f"h{index}"], f"/fc{index}/Gemm"))
        current = f"h{index}"
    kind, attributes = tail or ("Relu", {})
    nodes.append(helper.make_node(kind, [current], [output], f"/{kind}", **attributes))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(more.get("dtype", "float32")))
    inputs = [helper.make_tensor_value_info(more.get("input", "x"), element, [batch, widths[0]])]
    outputs = [helper.make_tensor_value_info(output, element, [batch, widths[-1]])]
    if tap := more.get("tap"):
        outputs.insert(
            0 if tap == "first" else 1, helper.make_tensor_value_info("h0", TensorProto.FLOAT, [batch, widths[1]])
        )
    graph = helper.make_graph(nodes, "net", inputs, outputs, weights)
    opsets = [
        helper.make_opsetid("", opset),
        *([helper.make_opsetid(attributes["domain"], 1)] if "domain" in attributes else []),
    ]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ir, doc_string=more.get("doc", ""))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if data := more.get("data"):
        Path(path).with_name(data).unlink(missing_ok=True)
        onnx.save(model, str(path), save_as_external_data=True, location=data, size_threshold=0)
    else:
        onnx.save(model, str(path))
    return path


def safetensors(path, tensors):
    header, offset = {}, 0
    for name, array in tensors.items():
        dtype = {"float32": "F32", "float16": "F16"}[array.dtype.name]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [offset, offset + array.nbytes]}
        offset += array.nbytes
    text = json.dumps(header).encode()
    return write(path, struct.pack("<Q", len(text)) + text + b"".join(array.tobytes() for array in tensors.values()))
