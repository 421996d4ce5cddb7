"""What `inspect` lists when it is asked to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from modelgate.core.model import Shape


@dataclass(frozen=True)
class OperatorCost:
    """The compute and the live memory of one operator in an inference. None stands for unknown."""

    name: str
    type: str
    macs: int | None
    flops: int | None
    # The activations that are alive while it runs; a lower bound where `peak_activation_bytes` is incomplete.
    live_bytes: int | None
    # The scopes that it is in, outermost first.
    scope: tuple[str, ...] = ()
    # Where the file has it, as `--operator` and `-v` count.
    subgraph: int = 0
    index: int = 0


@dataclass(frozen=True)
class WeightTotals:
    """The sums over the weights that `inspect` lists."""

    count: int
    params: int
    bytes: int


@dataclass(frozen=True)
class OutputInfo:
    dtype: str | None
    shape: Shape


@dataclass(frozen=True)
class OpOutputs:
    name: str
    type: str
    outputs: tuple[OutputInfo, ...]
    # Of the outputs whose shape is known.
    elements: int | None
    complete: bool


@dataclass(frozen=True)
class QuantizationInfo:
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int
    # Blockwise schemes keep scales and zero points in other tensors.
    block_size: int
    tensors: tuple[int | str, ...]


@dataclass(frozen=True)
class TensorInfo:
    index: int
    name: str
    dtype: str | None
    shape: Shape
    bytes: int | None
    # The file holds its values.
    filled: bool
    buffer: int | None
    # These two only for a tensor that was asked for.
    quantization: QuantizationInfo | None = None
    first_values: tuple[int | float | str, ...] | None = None


@dataclass(frozen=True)
class Cost:
    macs: int | None
    flops: int | None
    # Why the figures are unknown, or only lower bounds.
    incomplete: str | None = None


@dataclass(frozen=True)
class OperatorInfo:
    index: int
    name: str
    type: str
    # None is an optional tensor that is left out.
    inputs: tuple[TensorInfo | None, ...]
    outputs: tuple[TensorInfo | None, ...]
    fused_activation: str | None
    options: Mapping[str, Any]
    cost: Cost | None


@dataclass(frozen=True)
class GraphStats:
    ops: int
    op_counts: Mapping[str, int]
    tensors: int
    # Of all tensors at once, so not a peak. Storage that tensors share counts once.
    total_bytes: int
    filled_bytes: int
    unsized_tensors: int
    cost: Cost | None = None
    cost_by_type: Mapping[str, Cost] | None = None


@dataclass(frozen=True)
class SubgraphInfo:
    index: int
    name: str
    stats: GraphStats | None = None
    inputs: tuple[TensorInfo, ...] = ()
    outputs: tuple[TensorInfo, ...] = ()
    operators: tuple[OperatorInfo, ...] = ()
    tensors: tuple[TensorInfo, ...] = ()
