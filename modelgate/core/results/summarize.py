"""Statistics and histograms of weights and activations."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from modelgate.core.results.base import Result

SummaryKind = Literal["kernel", "bias", "other", "activation"]


@dataclass(frozen=True, slots=True)
class Histogram:
    """A histogram of the finite values. A bin includes its left edge, and the last one its right edge too."""

    edges: tuple[float, ...]
    counts: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Summary:
    name: str
    kind: SummaryKind
    # The operator that computes the activation, or that uses the weight.
    op: str | None
    # As stored or computed; the figures are of the real values.
    dtype: str
    # An activation's is that of the first run.
    shape: tuple[int, ...]
    count: int
    non_finite: int
    # Of the finite values; None if there is none.
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    # A weight: the share of zeros. An activation: the share of inputs below 0, or of outputs at 0 if it is fused.
    zeros: float | None
    # None for a scalar weight, which has `value`, and where no value is finite.
    histogram: Histogram | None
    value: float | None = None
    dequantized: bool = False
    # The rest is for activations: `relu`, `relu6`, `softplus`, `tanh`...
    activation: str | None = None
    fused: bool = False
    # The share of inputs above 6, or of outputs at 6 if it is fused.
    sixes: float | None = None
    # These also count inputs of exactly 0 or 6, as zeroed weights and quantized inputs give.
    output_zeros: float | None = None
    output_sixes: float | None = None
    channels: int | None = None
    # The share of channels that never fired.
    dead_channels: float | None = None
    # For a weight that a converter numbered, the layer that uses it, as `inspect` names it.
    label: str | None = None


@dataclass(frozen=True)
class Unobserved:
    name: str
    # The cause and the remedy.
    reason: str


@dataclass(frozen=True)
class SummarizeResult(Result):
    kind: ClassVar[str] = "summarize"

    path: str
    format: str
    collection: str
    summaries: tuple[Summary, ...]
    unobserved: tuple[Unobserved, ...] = ()
    notes: tuple[str, ...] = ()
    # What ran the model, with its version, and on how many samples. None if it was not run.
    runtime: str | None = None
    samples: int | None = None
    # The regular expression that names had to match.
    filter: str | None = None
