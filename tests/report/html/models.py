"""Small models with the names that real exporters give."""

import numpy as np

from tests.analysis.run.networks import node, save_onnx


def save_weights(path, sizes):
    return save_onnx(
        [node("Relu", ["x"], ["y"])], {name: np.arange(size, dtype="f4") for name, size in sizes.items()}, path=path
    )


def save_encoder(path="m.onnx", layers=2, width=8, length="length"):
    """As PyTorch exports a transformer: kernels are numbered, biases are dotted, and some arithmetic is on shapes."""
    nodes, stored, source = [node("Shape", ["x"], ["sizes"], "/Shape"), node("Reshape", ["x", "sizes"], ["h"])], {}, "h"
    for at in range(layers):
        scope, kernel, bias = f"/encoder/layer.{at}/dense", f"onnx::MatMul_{at}", f"encoder.layer.{at}.dense.bias"
        stored |= {kernel: np.full((width, width), at, "f4"), bias: np.full(width, at, "f4")}
        nodes.append(node("MatMul", [source, kernel], [f"product{at}"], f"{scope}/MatMul"))
        nodes.append(node("Add", [f"product{at}", bias], [source := f"sum{at}"], f"{scope}/Add"))
    return save_onnx(nodes, stored, {"x": ("float32", ["batch", length, width])}, path=path)


def save_convolutions(path="m.onnx", layers=40, channels=16):
    """As in MediaPipe's models: many layers of millions of MACs, whose names differ only in the middle."""
    nodes, stored, source = [], {}, "x"
    for at in range(layers):
        stored[kernel := f"model/conv2d_{at}/kernel"] = np.full((channels, channels, 1, 1), at, "f4")
        nodes.append(node("Conv", [source, kernel], [source := f"y{at}"], f"model/conv2d_{at}/Conv2D"))
    return save_onnx(nodes, stored, {"x": ("float32", [1, channels, 448, 448])}, path=path)
