"""What a dialect tells shape inference and the cost formulas."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from modelgate.core import limits
from modelgate.core.causes import Cause
from modelgate.core.facts import Dims, Fact, Frame, Inferred, Step, UnknownError, UnknownOperatorError
from modelgate.core.model import Graph, Model, Op, Tensor, TensorKey
from modelgate.core.operators import Operator

# Infers a graph that a step calls, given its name, its arguments and the attributes that it can refer to.
Call = Callable[[str, Sequence[Fact | None], Mapping[str, Any] | None], Frame]


class Region:
    """One side of a branch, a loop's body, or the graph outside them all."""

    def __init__(
        self, parent: Region | None = None, loop: str | None = None, is_side: bool = False, times: int | None = 1
    ) -> None:
        self.parent, self.is_side = parent, is_side
        self.depth: int = parent.depth + 1 if parent else 0
        # The name of the loop that it is, or is inside.
        self.loop = loop
        # How often it runs when its graph does. None in a loop whose trip count is not known.
        self.times = times
        # By the branch's condition or the loop's name, then by side.
        self.inner: dict[TensorKey | None, dict[int, Region]] = {}

    def enter(self, key: TensorKey | None, side: int, loop: str | None = None, times: int | None = 1) -> Region:
        region = Region(self, loop or self.loop, loop is None, times)
        return self.inner.setdefault(key, {}).setdefault(side, region)


class ShapeRules:
    # Whether a run settles shapes that the model's own leave open, even at the same input sizes.
    run_knows_more = False
    # Whether shapes and costs follow from an operator's type, attributes and inputs, and never from its position.
    see_the_step_alone = False

    def __init__(self, model: Model, declared: bool, unsized: Sequence[Cause]) -> None:
        """Prepares shape inference for a model.

        `declared` means at the model's own input shapes. `unsized` has a reason for each input whose size is not known.
        """
        self.model, self.declared, self.unsized = model, declared, unsized
        # How many more operators may be inferred again, to follow loops iteration by iteration.
        self.replays_left = 0 if declared and self.run_knows_more else limits.REPLAYED_OPERATORS

    def version(self, op: Op) -> int:
        return self.model.format_version or 0

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        """Returns an operator's output shapes, or None if the operator is of this format and has no shape rule."""
        raise UnknownOperatorError

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        """Returns the output shapes of an operator that calls subgraphs, and records the subgraphs in `step.frames`."""
        raise UnknownOperatorError

    def waits(self, graph: Graph) -> Mapping[str, str]:
        """Returns, by name, each operator that must be inferred after another one, though no edge says so."""
        return {}

    def holds(self, frame: Frame) -> bool:
        """Says whether a graph's loop variables did keep their shapes, as the first pass of inference assumed."""
        return True

    def is_unranked(self, step: Step, tensor: Tensor, inferred: Dims | None) -> bool:
        """Says whether a scalar shape in the file stands for an unknown rank."""
        return False

    def regions(self, frame: Frame, steps: Sequence[Step]) -> list[Region]:
        """Returns the loop or branch that each operator lies in, for formats that wire those inside one flat graph."""
        return [Region()] * len(steps)

    def state(self, fact_of: Callable[[str, TensorKey], Fact]) -> Mapping[str, Fact]:
        """Returns, by name, the shapes of variables that persist between inferences and are not weights."""
        return {}

    def macs(self, step: Step, operator: Operator) -> int | None:
        """Returns an operator's MACs where the format has a formula of its own, or None to use the general one."""
        return None

    def window(self, step: Step) -> int:
        """Returns the number of elements in a pooling operator's window."""
        raise UnknownError
