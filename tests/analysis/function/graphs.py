"""One small ONNX network, which can be spelled in other ways that compute the same, or be broken in one way."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.analysis.compare.models import values

IMAGE = (1, 3, 8, 8)


class Builder:
    def __init__(self):
        self.nodes, self.weights = [], []

    def __call__(self, kind, *inputs, name=None, **attributes):
        """Adds an operator. An input that is no name becomes a constant."""
        output = name or f"{kind.lower()}{len(self.nodes)}"
        names = [given if isinstance(given, str) else self.constant(given) for given in inputs]
        self.nodes.append(helper.make_node(kind, names, [output], output, **attributes))
        return output

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype("float32") if array.dtype == "float64" else array
        self.weights.append(numpy_helper.from_array(array.copy(), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def save(self, path, inputs, outputs, metadata=None, dtype=TensorProto.FLOAT):
        ends = (
            [helper.make_tensor_value_info(name, dtype, shape) for name, shape in side.items()]
            for side in (inputs, outputs)
        )
        graph = helper.make_graph(self.nodes, "net", *ends, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, path)
        return path


def detector(path, *changes, seed=0, metadata=None):
    """Writes a network with two heads. Each change is a word that the code below looks for."""
    op, has = Builder(), set(changes).__contains__

    def weight(name, *shape):
        return values(f"{name}{seed}", *shape) / np.float32(np.sqrt(np.prod(shape[1:]) or 1) if shape[1:] else 4)

    kernel, bias = weight("stem", 8, 3, 3, 3), weight("stem bias", 8)
    x = "x"
    if has("swap folded"):
        kernel = kernel[:, ::-1]
    elif not has("swap lost"):
        x = op("Gather", x, [2, 1, 0], axis=1)
    if has("scale folded"):
        kernel = kernel / 255
    elif has("scale as a product"):
        x = op("Mul", x, 1 / 255)
    elif not has("scale lost"):
        x = op("Div", x, 127.5 if has("other scale") else 255.0)
    kernel = kernel / 255 if has("kernel scaled") else kernel[:, ::-1] if has("kernel reversed") else kernel
    gamma, beta, mean, variance = (
        1 + weight("gamma", 8),
        weight("beta", 8),
        weight("mean", 8),
        1 + weight("var", 8) ** 2,
    )
    pads = [0, 0, 2, 2] if has("padding moved") else [1, 1, 1, 1]
    if has("pad apart"):
        x, pads = op("Pad", x, [0, 0, 1, 1, 0, 0, 1, 1]), [0] * 4
    if has("norm folded"):
        factor = gamma / np.sqrt(variance + 1e-5)
        x = op("Conv", x, kernel * factor[:, None, None, None], (bias - mean) * factor + beta, pads=pads, name="stem")
    else:
        x = op("Conv", x, kernel, bias, pads=pads, name="stem")
        x = x if has("norm lost") else op("BatchNormalization", x, gamma, beta, mean, variance)
    if has("clip as bounds"):
        x = op("Min", op("Relu", x), 6.0)
    else:
        x = op("Relu", x) if has("relu for relu6") else op("Clip", x, 0.0, 6.0)
    inner = weight("inner", 8, 8, 3, 3)
    y = op("Conv", x, inner.swapaxes(2, 3) if has("kernel turned") else inner, pads=[1] * 4, name="inner")
    if has("swish decomposed"):
        y = op("Div", op("Mul", y, op("Clip", op("Add", y, 3.0), 0.0, 6.0)), 6.0)
    elif not has("activation lost"):
        y = op("HardSwish", y)
    y = op("Conv", y, weight("outer", 8, 8, 1, 1), name="outer")
    x = y if has("shortcut lost") else op("Sub" if has("shortcut subtracted") else "Add", x, y)
    x = op("Sin", x) if has("unknown operator") else x
    x = op("AveragePool" if has("other pooling") else "MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = op("Conv", x, weight("neck", 16, 8, 1, 1), name="neck")
    x = (
        op("ReduceMean", x, [2, 3], keepdims=0)
        if has("mean for pooling")
        else op("Flatten", op("GlobalAveragePool", x))
    )
    epsilon, scale = 1e-2 if has("other epsilon") else 1e-5, 1 + weight("scale", 16)
    if has("norm decomposed"):
        centered = op("Sub", x, op("ReduceMean", x, [-1]))
        deviation = op("Sqrt", op("Add", op("ReduceMean", op("Pow", centered, 2.0), [-1]), epsilon))
        x = op("Mul", op("Div", centered, deviation), scale)
    else:
        x = op("LayerNormalization", x, scale, epsilon=epsilon)
    square = weight("square", 16, 16)
    x = op("Tanh", op("MatMul", x, square.T if has("kernel transposed") else square, name="square"))
    names = ("embedding", "scores") if has("outputs swapped") else ("scores", "embedding")
    head = values("other", 5, 16) if has("head trained") else weight("head", 5, 16)
    head = np.roll(head, 1, 0) if has("classes permuted") else head
    if has("product for gemm"):
        logits = op("Add", op("MatMul", x, head.T, name="head"), weight("head bias", 5))
    else:
        logits = op("Gemm", x, head, weight("head bias", 5), transB=1, name="head")
    op("Identity" if has("softmax lost") else "Softmax", logits, name=names[0])
    vector = op("MatMul", x, weight("vector", 16, 5), name="vector")
    if has("length decomposed"):
        op("Div", vector, op("Max", op("ReduceL2", vector, [-1]), 1e-12), name=names[1])
    else:
        op("Identity" if has("length lost") else "LpNormalization", vector, name=names[1])
    return op.save(path, {"x": IMAGE}, {"scores": (1, 5), "embedding": (1, 5)}, metadata)


def pixels(seed=0):
    return np.random.default_rng(seed).uniform(0, 255, IMAGE).astype("float32")
