"""Writes the large graphs that the benchmarks read, in the peers' Python: models.py KIND (PATH WIDTH LAYERS)..."""

import json
import math
import sys
from pathlib import Path

import numpy as np


def kernel(width):
    return np.random.default_rng(0).standard_normal((width, width), dtype=np.float32)


def write_safetensors(path, shapes, values):
    """`values` gives the float32 array for a tensor's number."""
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [end, end := end + 4 * math.prod(shape)]}
    text = json.dumps(header).encode()
    with open(path, "wb") as stream:
        stream.write(len(text).to_bytes(8, "little") + text)
        stream.writelines(values(at).tobytes() for at in range(len(shapes)))


def onnx_chain(width, layers):
    """Matrix products, or with no width, small ones that take turns with activations."""
    from onnx import helper, numpy_helper

    every, width = (1, width) if width else (2, 4)
    values = kernel(width)
    nodes = [
        helper.make_node("Relu", [f"t{i}"], [f"t{i + 1}"], f"/layer{i}/Relu")
        if i % every
        else helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"], f"/layer{i}/MatMul")
        for i in range(layers)
    ]
    weights = [numpy_helper.from_array(values + np.float32(i), f"w{i}") for i in range(0, layers, every)]
    nodes[-1].output[0] = "y"
    ends = [[helper.make_tensor_value_info(name, 1, [1, width])] for name in ("t0", "y")]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def frozen_chain(width, layers):
    import tensorflow as tf

    values = kernel(width)
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [1, width], "x")
        for _ in range(layers):
            x = x @ tf.constant(values)
    return graph.as_graph_def().SerializeToString()


def tflite_chain(width, layers):
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    data, product = kernel(width).view(np.uint8).ravel(), schema.BuiltinOperator.FULLY_CONNECTED
    tensors = [schema.TensorT(shape=[1, width], name=f"t{i}") for i in range(layers + 1)]
    tensors += [schema.TensorT(shape=[width, width], name=f"w{i}", buffer=i + 1) for i in range(layers)]
    ops = [schema.OperatorT(inputs=[i, layers + 1 + i, -1], outputs=[i + 1]) for i in range(layers)]
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=product, builtinCode=product)],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[layers], operators=ops)],
        buffers=[schema.BufferT(), *(schema.BufferT(data=data) for _ in range(layers))],
    )
    builder = flatbuffers.Builder(data.size * layers + 2**20)
    builder.Finish(model.Pack(builder), b"TFL3")
    return builder.Output()


if __name__ == "__main__":
    kind, *jobs = sys.argv[1:]
    make = {"onnx": onnx_chain, "pb": frozen_chain, "tflite": tflite_chain}[kind]
    for path, width, layers in zip(jobs[::3], jobs[1::3], jobs[2::3], strict=True):
        Path(path).write_bytes(make(int(width), int(layers)))
