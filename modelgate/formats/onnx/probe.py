"""ONNX's activation functions: operators of their own, fused ones, and those that a quantizer left to a range."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from modelgate.analysis.graph.wiring import given, upstream
from modelgate.core import dtypes, limits
from modelgate.core.activations import RANGES, Activation, Probe, Scale, implied_by_range
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Graph, Op, TensorKey
from modelgate.formats.onnx.operators import describe

_CHANNELS_FIRST = ("Conv", "Pool", "BatchNormalization", "InstanceNormalization", "GroupNormalization")
_LAYERS = frozenset("Conv ConvTranspose Gemm MatMul Add BatchNormalization".split())
# The inputs that are the scale and the zero point of the output.
_QUANTIZED = {"QuantizeLinear": 1, "QLinearConv": 6, "com.microsoft::QLinearAdd": 6, "com.microsoft::QGemm": 7}


class Scalar(NamedTuple):
    value: float
    dtype: str


class OnnxProbe(Probe):
    def activation(self, graph: Graph, op: Op, callers: Sequence[tuple[Graph, Op]]) -> Activation | None:
        if function := describe(op.type).activation:
            return Activation(function)
        constant = partial(_constant, graph, callers)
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
            function = "relu6" if kind == "Clip" and bounds_given == (0, 6) else describe(kind).activation
            return Activation(function, fused=True) if function else None
        if op.type not in _QUANTIZED:
            return None
        rounds_only = op.type == "QuantizeLinear"
        producer = graph.producers.get(op.inputs[0] or "")
        if rounds_only and (producer is None or producer.type not in _LAYERS):
            return None
        step, zero = (constant(given(op, _QUANTIZED[op.type] + offset)) for offset in (0, 1))
        if step is None or zero is None or zero.dtype not in RANGES or not step.value > 0:
            return None
        scale = Scale(step.value, int(zero.value))
        function = implied_by_range(scale, zero.dtype)
        return Activation(function, not rounds_only, None, scale) if function else None

    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        return {}

    def channel_axis(self, graph: Graph, op: Op) -> int | None:
        """Returns the channel axis of an activation, from the layout of the layer before it."""
        for layer in upstream(graph, op):
            if any(part in layer.type for part in _CHANNELS_FIRST):
                return 1
            if any(part in layer.type for part in ("MatMul", "Gemm", "LayerNormalization")):
                return -1
            if layer.type in ("Transpose", "Reshape"):
                break
        return None


def _constant(graph: Graph, callers: Sequence[tuple[Graph, Op]], source: TensorKey | float | None) -> Scalar | None:
    """Returns one constant number, following casts, a function's arguments and the graphs around a body."""
    for _ in range(limits.NESTING_DEPTH):
        if not isinstance(source, str):
            return Scalar(source, "float32") if isinstance(source, int | float) else None
        if weight := graph.tensor(source).weight:
            from modelgate.analysis.weights.values import load

            if weight.params != 1 or not (dtypes.is_float(weight.dtype) or dtypes.is_integer(weight.dtype)):
                return None
            try:
                return Scalar(float(load(weight).item()), weight.dtype)
            except UndecodableError:
                return None
        if producer := graph.producers.get(source):
            source = given(producer, 0) if describe(producer.type).traits & {"copies", "casts"} else None
        elif not callers or (graph.parent and source in graph.inputs):
            return None
        else:
            arguments, (graph, call), callers = graph.inputs, callers[-1], callers[:-1]
            if source in arguments:
                source = given(call, arguments.index(source))
            elif source.startswith("@"):
                source = call.attributes.get(source[1:])
    return None
