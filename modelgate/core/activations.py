"""What a dialect tells about its activation functions, and how to run a model to see them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.core.model import Graph, Model, Op

# The activations for which the fraction of zeros is reported.
RECTIFIERS = ("relu", "relu6", "softplus")
# The shares of zeros and of sixes past which a layer counts as dead or saturated, unless the config says otherwise.
DEAD_SHARE, SATURATED_SHARE = 0.9, 0.5

# The word that a config gives in place of a file of samples.
RANDOM = "random"
RANGES = {"uint8": (0, 255), "int8": (-128, 127), "uint16": (0, 65535), "int16": (-32768, 32767)}


IN_CONTROL_FLOW = "it is inside {}, whose inner tensors the runtime does not show; export that part by itself"


class Scale(NamedTuple):
    """A tensor's quantization: real = (stored - zero point) * step."""

    step: float
    zero_point: int


class Activation(NamedTuple):
    function: str
    # Whether it is fused into another operator, so that its input cannot be seen.
    fused: bool = False
    input_scale: Scale | None = None
    output_scale: Scale | None = None


def short_name(name: str) -> str:
    """Returns the activation's own name, of those that a converter joined with `;`."""
    parts = name.split(";")
    return next((part for part in parts if "relu" in part.rpartition("/")[2].lower()), name)


def implied_by_range(scale: Scale, dtype: str | None) -> str | None:
    """Returns `relu` or `relu6` if a quantized tensor's range clamps it as that function would, or None."""
    if dtype not in RANGES or scale.zero_point != RANGES[dtype][0]:
        return None
    top = (RANGES[dtype][1] - scale.zero_point) * scale.step
    return "relu6" if abs(top - 6) < scale.step / 2 else "relu"


class Probe:
    """Finds a model's activations for its runtime. This base class is for a runtime that gives only the outputs."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def activation(self, graph: Graph, op: Op, callers: Sequence[tuple[Graph, Op]]) -> Activation | None:
        """Returns the activation function that an operator applies, if any. `callers` lead to it, outermost first."""
        return Activation("unknown")

    def channel_axis(self, graph: Graph, op: Op) -> int | None:
        """Returns the axis of an operator's channels, or None where only the rank can tell."""
        return None

    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        """Returns, by operator name, why the runtime cannot show its tensors, with the remedy."""
        return dict.fromkeys((op.name for op in graph.ops), "its runtime gives only the outputs; export this one too")

    def scope_of_call(self, op: Op) -> str:
        return op.name
