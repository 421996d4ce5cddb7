"""What an operator is, whatever its dialect."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from modelgate.core.tables import renamed

Family = Literal[
    "convolution", "transposed_convolution", "matrix_product", "einsum", "recurrent", "attention",
    "arithmetic", "pooling", "reduction", "softmax", "activation", "normalization", "lookup", "quantization",
    "call", "branch", "loop", "other",
    # It runs a program that is not in the graph, so its cost cannot be known.
    "opaque",
    # The dialect cannot say what it does, so whatever depends on that is unchecked.
    "unknown",
]  # fmt: skip
Trait = Literal[
    # These return their first input: as it is, in another type, with its axes in another order, or in another shape.
    "copies", "casts", "transposes", "reshapes",
    # It gives a stored value; or a value that follows the shapes of an inference's inputs.
    "constant", "reads_shape",
    # It initializes, assigns or saves a variable.
    "upkeep",
    # It runs one function, once, on its own inputs.
    "plain_call",
    # It is an edge of a loop that is made of a graph's own operators.
    "enters_loop", "back_edge",
    # It makes a variable that is no weight, and that outlives an inference.
    "makes_state",
    # It stands for a whole compiled network; keeps weights in its options; may take its program as a tensor of bytes.
    "compiled", "hides_weights", "reads_program",
    # It hands operators to a backend or a delegate, without which they run far slower.
    "backend",
    # It may change state, so it runs even if nothing reads its outputs.
    "has_effects",
    # Its runtime refuses inputs of different types.
    "one_type",
    # It writes a file.
    "writes_files",
    # It is for debugging; calls Python; needs the training framework's kernels in the runtime.
    "debug", "callback", "flex",
    # It is for training; or may be, which `Dialect.in_training_mode` settles.
    "gradient", "update", "dropout", "batch_norm", "keeps_average",
]  # fmt: skip
_PASSES_ON: frozenset[Trait] = frozenset({"copies", "casts", "transposes"})
_MULTIPLYING = ("convolution", "transposed_convolution", "matrix_product", "einsum", "recurrent", "attention")


# The attributes that differ between two exports of the same code.
INCIDENTAL_ATTRIBUTES = frozenset({"shared_name", "container", "seed", "seed2", "config_proto", "debug_name"})


class Operator(NamedTuple):
    """What one type of operator does. Its numbers are positions among the inputs, of which there may be fewer."""

    family: Family
    # Where the weights usually are. A product may have an activation there, and a weight at `data`.
    kernels: tuple[int, ...] = ()
    biases: tuple[int, ...] = ()
    data: int = 0
    # The kernel's axes that span the channels of the output, or for a transposed convolution, of the input.
    channel_axes: tuple[int, ...] = ()
    # The attribute that says whether a matrix product takes its data transposed.
    transposed_by: str = ""
    # The FLOP formula that applies, by tfprof's name for it.
    like: str | None = None
    # The activation function that it is: `relu`, `tanh`.
    activation: str | None = None
    traits: frozenset[Trait] = frozenset()

    def having(self, *traits: Trait) -> Operator:
        return self._replace(traits=self.traits.union(traits))

    @property
    def passes_on(self) -> bool:
        """Whether the operator only copies, casts or (de)quantizes its first input."""
        return self.family == "quantization" or not self.traits.isdisjoint(_PASSES_ON)

    @property
    def moves_only(self) -> bool:
        """Whether the operator computes nothing: it passes its input on, perhaps in another shape."""
        return self.passes_on or "reshapes" in self.traits

    @property
    def has_macs(self) -> bool:
        return self.family in _MULTIPLYING


OTHER, UNKNOWN = Operator("other"), Operator("unknown")
PLAIN_CALL = Operator("call").having("plain_call")


def alike(family: Family, pairs: str, prefix: str = "") -> dict[str, Operator]:
    return {prefix + name: Operator(family, like=like) for name, like in renamed(pairs).items()}


def activations(pairs: str, prefix: str = "") -> dict[str, Operator]:
    """Builds operator-table rows for activations from `Type=function` pairs. A lone type is its own function."""
    return {prefix + name: Operator("activation", activation=own.lower()) for name, own in renamed(pairs).items()}


def with_traits(table: dict[str, Operator], types_by_trait: dict[Trait, str]) -> dict[str, Operator]:
    for trait, names in types_by_trait.items():
        table |= {name: table.get(name, OTHER).having(trait) for name in names.split()}
    return table


def having_trait(table: dict[str, Operator], trait: Trait, types: Iterable[str]) -> list[str]:
    return sorted(name for name in types if trait in table.get(name, OTHER).traits)
