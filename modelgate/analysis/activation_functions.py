"""Which operators are activation functions, or have one fused into them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from modelgate.analysis.wiring import given
from modelgate.core.model import Dialect, Graph, Op, Tensor, TensorKey

# Those that have a share of zeros.
RECTIFIERS = ("relu", "relu6", "softplus")
# The shares of zeros and of sixes past which a layer counts as dead or saturated, unless the config says otherwise.
DEAD_SHARE, SATURATED_SHARE = 0.9, 0.5

_FUNCTIONS = {
    "relu": "Relu RELU",
    "relu6": "Relu6 RELU6",
    "softplus": "Softplus",
    "relu_n1_to_1": "RELU_N1_TO_1",
    "relu_0_to_1": "RELU_0_TO_1",
    "leaky_relu": "LeakyRelu LEAKY_RELU",
    "prelu": "PRelu PRELU",
    "elu": "Elu ELU",
    "selu": "Selu",
    "celu": "Celu",
    "gelu": "Gelu GELU com.microsoft::Gelu com.microsoft::FastGelu com.microsoft::BiasGelu",
    "sigmoid": "Sigmoid LOGISTIC",
    "hard_sigmoid": "HardSigmoid",
    "hard_swish": "HardSwish HARD_SWISH",
    "swish": "Swish",
    "mish": "Mish",
    "softsign": "Softsign",
    "tanh": "Tanh TANH",
}
_BY_TYPE = {kind: function for function, kinds in _FUNCTIONS.items() for kind in kinds.split()}
_TFLITE_LAYERS = frozenset("CONV_2D CONV_3D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED".split())
_ONNX_LAYERS = frozenset("Conv ConvTranspose Gemm MatMul Add BatchNormalization".split())
# The inputs that are the scale and the zero point of the output.
_ONNX_QUANTIZED = {"QuantizeLinear": 1, "QLinearConv": 6, "com.microsoft::QLinearAdd": 6, "com.microsoft::QGemm": 7}
_RANGES = {"uint8": (0, 255), "int8": (-128, 127), "uint16": (0, 65535), "int16": (-32768, 32767)}


class Scale(NamedTuple):
    """real = (stored - zero point) * step"""

    step: float
    zero_point: int


class Scalar(NamedTuple):
    value: float
    dtype: str


class Activation(NamedTuple):
    function: str
    # Its input cannot be seen.
    fused: bool = False
    input_scale: Scale | None = None
    output_scale: Scale | None = None


# The value of a tensor, or of an attribute, if it is one constant number.
Constants = Callable[[TensorKey | float | None], Scalar | None]


def short_name(name: str) -> str:
    """Of the names that TFLite's converter joined with `;`, the activation's own."""
    parts = name.split(";")
    return next((part for part in parts if "relu" in part.rpartition("/")[2].lower()), name)


def activation_of(dialect: Dialect, graph: Graph, op: Op, constant: Constants) -> Activation | None:
    if not op.inputs or not op.outputs or op.inputs[0] is None or op.outputs[0] is None:
        return None
    if dialect == "tflite":
        return _tflite(op, graph.tensor(op.inputs[0]), graph.tensor(op.outputs[0]))
    if op.type in _BY_TYPE:
        return Activation(_BY_TYPE[op.type])
    return _onnx(graph, op, constant) if dialect == "onnx" else _tensorflow(op)


def _tensorflow(op: Op) -> Activation | None:
    if not op.type.startswith("_Fused"):
        return None
    last = (op.attributes.get("activation_mode"), *(op.attributes.get("fused_ops") or ()))[-1]
    return Activation(_BY_TYPE[last], fused=True) if last in _BY_TYPE else None


def _tflite(op: Op, source: Tensor, output: Tensor) -> Activation | None:
    scale = _scale(output)
    if function := _BY_TYPE.get(op.type.removeprefix("Flex")):
        return Activation(function, False, _scale(source), scale)
    # A recurrent cell applies its activation inside, not to its output.
    fused = "" if "LSTM" in op.type else str(op.attributes.get("fused_activation_function"))
    function = _BY_TYPE.get(fused)
    if function is None and scale and op.type in _TFLITE_LAYERS:
        function = _left_to_the_range(scale, output.dtype)
    return Activation(function, True, None, scale) if function else None


def _scale(tensor: Tensor) -> Scale | None:
    quantization = tensor.quantization
    if quantization is None or len(quantization.scales) != 1 or tensor.dtype not in _RANGES:
        return None
    step = quantization.scales[0]
    return Scale(step, next(iter(quantization.zero_points), 0)) if step > 0 else None


def _left_to_the_range(scale: Scale, dtype: str | None) -> str | None:
    """Quantizers drop a ReLU when the output's range starts at 0, because rounding into that range does its work."""
    if dtype not in _RANGES or scale.zero_point != _RANGES[dtype][0]:
        return None
    top = (_RANGES[dtype][1] - scale.zero_point) * scale.step
    return "relu6" if abs(top - 6) < scale.step / 2 else "relu"


def _onnx(graph: Graph, op: Op, constant: Constants) -> Activation | None:
    if op.type == "Clip":
        low, high = given(op, 1) or op.attributes.get("min"), given(op, 2) or op.attributes.get("max")
        bounds = [found.value if (found := constant(bound)) else None for bound in (low, high)]
        if bounds[0] != 0:
            return None
        # Exporters write the largest float for "no bound".
        unbounded = high is None or (bounds[1] or 0) > 1e38
        return Activation("relu") if unbounded else Activation("relu6") if bounds[1] == 6 else None
    if op.type in ("com.microsoft::FusedConv", "com.microsoft::FusedGemm"):
        kind, bounds_given = str(op.attributes.get("activation")), op.attributes.get("activation_params")
        function = "relu6" if kind == "Clip" and bounds_given == (0, 6) else _BY_TYPE.get(kind)
        return Activation(function, fused=True) if function else None
    if op.type not in _ONNX_QUANTIZED:
        return None
    rounds_only = op.type == "QuantizeLinear"
    producer = graph.producers.get(op.inputs[0] or "")
    if rounds_only and (producer is None or producer.type not in _ONNX_LAYERS):
        return None
    step, zero = (constant(given(op, _ONNX_QUANTIZED[op.type] + offset)) for offset in (0, 1))
    if step is None or zero is None or zero.dtype not in _RANGES or not step.value > 0:
        return None
    scale = Scale(step.value, int(zero.value))
    function = _left_to_the_range(scale, zero.dtype)
    return Activation(function, not rounds_only, None, scale) if function else None
