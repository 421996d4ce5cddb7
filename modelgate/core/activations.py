"""What a dialect tells about its activation functions, and how to run a model to see them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.core.model import Graph, Model, Op

# Those that have a share of zeros.
RECTIFIERS = ("relu", "relu6", "softplus")
# The shares of zeros and of sixes past which a layer counts as dead or saturated, unless the config says otherwise.
DEAD_SHARE, SATURATED_SHARE = 0.9, 0.5

# In place of a file of samples.
RANDOM = "random"
RANGES = {"uint8": (0, 255), "int8": (-128, 127), "uint16": (0, 65535), "int16": (-32768, 32767)}


IN_CONTROL_FLOW = "it is inside {}, whose inner tensors the runtime does not show; export that part by itself"


class Scale(NamedTuple):
    """real = (stored - zero point) * step"""

    step: float
    zero_point: int


class Activation(NamedTuple):
    function: str
    # Its input cannot be seen.
    fused: bool = False
    input_scale: Scale | None = None
    output_scale: Scale | None = None


def short_name(name: str) -> str:
    """Returns the activation's own name, of those that a converter joined with `;`."""
    parts = name.split(";")
    return next((part for part in parts if "relu" in part.rpartition("/")[2].lower()), name)


def implied_by_range(scale: Scale, dtype: str | None) -> str | None:
    """Returns the ReLU that a quantizer dropped, because rounding into a range that starts at 0 does its work."""
    if dtype not in RANGES or scale.zero_point != RANGES[dtype][0]:
        return None
    top = (RANGES[dtype][1] - scale.zero_point) * scale.step
    return "relu6" if abs(top - 6) < scale.step / 2 else "relu"


class Runtime(NamedTuple):
    title: str
    # To import, and to install.
    module: str
    package: str
    # The module with the class `Session` that drives it, in a process of its own.
    driver: str


class Probe(ABC):
    runtime: Runtime

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def activation(self, graph: Graph, op: Op, callers: Sequence[tuple[Graph, Op]]) -> Activation | None:
        """Returns what an operator with an input and an output applies. `callers` lead to it, outermost first."""

    @abstractmethod
    def channel_axis(self, graph: Graph, op: Op) -> int | None:
        """Returns None where only the rank can tell."""

    def unobservable(self, graph: Graph) -> Mapping[str, str]:
        """Returns, by operator name, why the runtime cannot show its tensors, with the remedy."""
        return {}

    def scope_of_call(self, op: Op) -> str:
        return op.name
