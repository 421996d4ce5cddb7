"""What an operator is, whatever its dialect."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeVar

T = TypeVar("T")
Family = Literal[
    "convolution",
    "transposed_convolution",
    "matrix_product",
    "einsum",
    "recurrent",
    "attention",
    "arithmetic",
    "pooling",
    "reduction",
    "softmax",
    "activation",
    "normalization",
    "lookup",
    "quantization",
    "call",
    "branch",
    "loop",
    # Runs a program that is not in the graph, so its cost cannot be known.
    "opaque",
    "other",
]
_MULTIPLYING = ("convolution", "transposed_convolution", "matrix_product", "einsum", "recurrent", "attention")


class Operator(NamedTuple):
    """Numbers are positions among an operator's inputs, which may be fewer than these name."""

    family: Family
    # Where the weights usually are. A product may have an activation there, and a weight at `data`.
    kernels: tuple[int, ...] = ()
    biases: tuple[int, ...] = ()
    data: int = 0
    # The kernel's axes that span the channels of the output, or for a transposed convolution, of the input.
    channel_axes: tuple[int, ...] = ()
    # The TensorFlow operator whose FLOP formula applies.
    like: str | None = None

    @property
    def has_macs(self) -> bool:
        return self.family in _MULTIPLYING


def each(names: str, entry: T, prefix: str = "") -> dict[str, T]:
    """Rows of a table by operator type."""
    return {prefix + name: entry for name in names.split()}


def renamed(pairs: str) -> dict[str, str]:
    """From `Name=TensorFlowName` pairs; a lone name is its own equivalent."""
    return {name: other or name for name, _, other in (pair.partition("=") for pair in pairs.split())}


def alike(family: Family, pairs: str, prefix: str = "") -> dict[str, Operator]:
    return {prefix + name: Operator(family, like=like) for name, like in renamed(pairs).items()}
