"""TFLite's activation functions: operators of their own, fused ones, and those that a quantizer left to a range."""

from collections.abc import Mapping, Sequence

from modelgate.core.activations import RANGES, Activation, Probe, Scale, implied_by_range
from modelgate.core.model import Graph, Op, Tensor
from modelgate.core.operators import OTHER
from modelgate.formats.tensorflow.operators import describe
from modelgate.formats.tflite.operators import FLEX, OPERATORS

_LAYERS = frozenset("CONV_2D CONV_3D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED".split())


class TfliteProbe(Probe):
    def activation(self, graph: Graph, op: Op, callers: Sequence[tuple[Graph, Op]]) -> Activation | None:
        source, output = graph.tensor(op.inputs[0] or 0), graph.tensor(op.outputs[0] or 0)
        row = describe(op.type.removeprefix(FLEX)) if op.type.startswith(FLEX) else OPERATORS.get(op.type, OTHER)
        scale = _scale(output)
        if row.activation:
            return Activation(row.activation, False, _scale(source), scale)
        # A recurrent cell applies its activation inside, not to its output.
        fused = "" if "LSTM" in op.type else str(op.attributes.get("fused_activation_function"))
        function = OPERATORS.get(fused, OTHER).activation
        if function is None and scale and op.type in _LAYERS:
            function = implied_by_range(scale, output.dtype)
        return Activation(function, True, None, scale) if function else None

    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        return {}

    def channel_axis(self, graph: Graph, op: Op) -> int:
        return -1

    def scope_of_call(self, op: Op) -> str:
        return ""


def _scale(tensor: Tensor) -> Scale | None:
    quantization = tensor.quantization
    if quantization is None or len(quantization.scales) != 1 or tensor.dtype not in RANGES:
        return None
    step = quantization.scales[0]
    return Scale(step, next(iter(quantization.zero_points), 0)) if step > 0 else None
