"""The bytes of the tensors that are alive at each operator of one inference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.core import display, dtypes
from modelgate.core.causes import UNROLL, Cause
from modelgate.core.facts import UNKNOWN
from modelgate.core.model import Graph, Op, TensorKey

# Calls are laid out in line, so calls nested to multiply need a bound.
_MOST_CALLED_STEPS = 300_000


class Point(NamedTuple):
    graph: Graph
    op: Op
    live_bytes: int


class Timeline(NamedTuple):
    # In running order, with the operators of a called function in place of its call.
    points: Sequence[Point]
    # The first point with the most bytes; None if nothing runs.
    peak: Point | None
    # The names and bytes of the tensors that are alive at the peak.
    alive: Sequence[tuple[str, int]]
    # The cause and the remedy, when tensors are missing from the sums.
    incomplete: str | None


@dataclass(slots=True)
class _Lifetime:
    name: str
    size: int
    first: int
    last: int


_Scope = dict[TensorKey | None, _Lifetime | None]


def timeline(analysis: Analysis) -> Timeline:
    return analysis.once(_timeline)


def _timeline(analysis: Analysis) -> Timeline:
    if not analysis.model.graphs:
        return Timeline((), None, (), None)
    run = _Run(shapes.for_inference(analysis))
    changes = [0] * (len(run.ops) + 2)
    for life in run.lives:
        changes[life.first] += life.size
        changes[life.last + 1] -= life.size
    points = [Point(graph, op, live) for (graph, op), live in zip(run.ops, accumulate(changes), strict=False)]
    at = max(range(len(points)), key=lambda index: points[index].live_bytes, default=0)
    alive = [(life.name, life.size) for life in run.lives if life.first <= at <= life.last and life.size]
    return Timeline(points, points[at] if points else None, alive, run.incomplete or run.unsized)


class _Run:
    def __init__(self, known: Shapes) -> None:
        self._known = known
        self._compiled, self._loop_entries = (
            known.dialect.types_with("compiled"),
            known.dialect.types_with("enters_loop"),
        )
        self.ops: list[tuple[Graph, Op]] = []
        self.lives: list[_Lifetime] = []
        self.incomplete: str | None = None
        # A string or a list: the last cause to name, as the user can do least about it.
        self.unsized: str | None = None
        self._room = _MOST_CALLED_STEPS + sum(len(graph.ops) for graph in known.model.graphs.values())
        entry = known.entry
        scope: _Scope = {key: self._allocate(entry, key, 0) for key in entry.graph.inputs}
        self._state: list[_Lifetime | None] = []
        stack = [self._steps(entry, scope)]
        while stack:
            if called := next(stack[-1], None):
                stack.append(self._steps(*called))
            else:
                stack.pop()
        for life in filter(None, [*map(scope.get, entry.graph.outputs), *self._state]):
            life.last = len(self.ops)

    def _steps(self, frame: Frame, scope: _Scope) -> Iterator[tuple[Frame, _Scope]]:
        """Yields each call, to be run before it goes on."""
        for step in self._known.needed(frame):
            op = step.op
            self._room -= 1
            if callee := self._callee(step):
                is_branch = self._known.dialect.describe(op).family == "branch"
                inner = {key: scope.get(key) for key in (None, *op.captures)}
                inner.update(zip(callee.graph.inputs, map(scope.get, op.inputs[is_branch:]), strict=False))
                yield callee, inner
                scope.update(zip(op.outputs, map(inner.get, callee.graph.outputs), strict=False))
                continue
            now = len(self.ops)
            self.ops.append((frame.graph, op))
            for key in op.inputs + op.captures:
                if key is not None and key not in scope and key not in frame.graph.producers:
                    # Recurrent state outlives the inference.
                    scope[key] = self._allocate(frame, key, 0)
                    self._state.append(scope[key])
                if key is not None and (life := scope.get(key)):
                    life.last = now
            for key in op.outputs:
                if key is not None and key not in scope:
                    scope[key] = self._allocate(frame, key, now)

    def _callee(self, step: Step) -> Frame | None:
        op = step.op
        if step.problem and not step.is_foreign:
            self._mark_incomplete(step.problem)
        if op.type in self._compiled:
            self._mark_incomplete(
                Cause(f"the tensors inside {step.label} are hidden", "check the model before it is compiled")
            )
        if not step.frames and op.type not in self._loop_entries:
            return None
        family = self._known.dialect.describe(op).family
        if family == "loop" or op.type in self._loop_entries:
            self._mark_incomplete(Cause(f"the tensors of the loop at {step.label} are not followed", UNROLL))
        elif family in ("call", "branch") and len(step.frames) == 1:
            if self._room > 0:
                return step.frames[0]
            self._mark_incomplete(Cause(f"the calls at {step.label} are too many to follow"))
        return None

    def _allocate(self, frame: Frame, key: TensorKey, when: int) -> _Lifetime | None:
        fact = frame.facts.get(key, UNKNOWN)
        if fact.is_weight or fact.dtype == "resource":
            return None
        name, elements, size = frame.graph.tensor(key).name, fact.elements, 0
        if fact.dtype in dtypes.BITS and elements is not None:
            size = dtypes.byte_size(fact.dtype, elements)
        elif fact.cause and (fact.dtype is None or fact.dtype in dtypes.BITS):
            self._mark_incomplete(fact.cause)
        elif self.unsized is None and elements != 0:
            kind = f"a {fact.dtype}" if fact.dtype else "of an unknown type"
            self.unsized = Cause(f"{display.shorten(name)} is {kind}, so its size is not fixed")
        self.lives.append(_Lifetime(name, size, when, when))
        return self.lives[-1]

    def _mark_incomplete(self, cause: str) -> None:
        self.incomplete = self.incomplete or cause
