"""The bytes of the tensors that are alive at each operator of one inference."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis import operators, shapes
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.analysis.shapes.control import ENTERS
from modelgate.analysis.shapes.facts import ALLOW, UNKNOWN
from modelgate.core import display, dtypes
from modelgate.core.model import Graph, Op, TensorKey

if TYPE_CHECKING:
    from modelgate.analysis.metrics import Analysis

# Calls are laid out in line, so calls nested to multiply need a bound.
_MOST_CALLED_STEPS = 300_000
# Each stands for a whole network, compiled for an accelerator or by another compiler.
_COMPILED = ("edgetpu-custom-op", "ethos-u", "DISPATCH_OP", "XlaCallModule", "TRTEngineOp", "com.microsoft::EPContext")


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
class _Life:
    name: str
    size: int
    first: int
    last: int


_Scope = dict[TensorKey | None, _Life | None]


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
        self.ops: list[tuple[Graph, Op]] = []
        self.lives: list[_Life] = []
        self.incomplete: str | None = None
        # A string or a list: the last cause to name, as the user can do least about it.
        self.unsized: str | None = None
        self._room = _MOST_CALLED_STEPS + sum(len(graph.ops) for graph in known.model.graphs.values())
        entry = known.entry
        scope: _Scope = {key: self._born(entry, key, 0) for key in entry.graph.inputs}
        self._state: list[_Life | None] = []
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
                is_branch = operators.describe(self._known.model.dialect, op).family == "branch"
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
                    scope[key] = self._born(frame, key, 0)
                    self._state.append(scope[key])
                if key is not None and (life := scope.get(key)):
                    life.last = now
            for key in op.outputs:
                if key is not None and key not in scope:
                    scope[key] = self._born(frame, key, now)

    def _callee(self, step: Step) -> Frame | None:
        op = step.op
        if step.problem and not step.is_foreign:
            self._lacks(step.problem)
        if op.type in _COMPILED:
            self._lacks(f"the tensors inside {step.label} are hidden; check the model before it is compiled")
        if not step.frames and op.type not in ENTERS:
            return None
        family = operators.describe(self._known.model.dialect, op).family
        if family == "loop" or op.type in ENTERS:
            self._lacks(f"the tensors of the loop at {step.label} are not followed; unroll it, or {ALLOW}")
        elif family in ("call", "branch") and len(step.frames) == 1:
            if self._room > 0:
                return step.frames[0]
            self._lacks(f"the calls at {step.label} are too many to follow; {ALLOW}")
        return None

    def _born(self, frame: Frame, key: TensorKey, when: int) -> _Life | None:
        fact = frame.facts.get(key, UNKNOWN)
        if fact.is_weight or fact.dtype == "resource":
            return None
        name, elements, size = frame.graph.tensor(key).name, fact.elements, 0
        if fact.dtype in dtypes.BITS and elements is not None:
            size = dtypes.byte_size(fact.dtype, elements)
        elif fact.cause and (fact.dtype is None or fact.dtype in dtypes.BITS):
            self._lacks(fact.cause)
        elif self.unsized is None and elements != 0:
            kind = f"a {fact.dtype}" if fact.dtype else "of an unknown type"
            self.unsized = f"{display.shorten(name)} is {kind}, so its size is not fixed; {ALLOW}"
        self.lives.append(_Life(name, size, when, when))
        return self.lives[-1]

    def _lacks(self, cause: str) -> None:
        self.incomplete = self.incomplete or cause
