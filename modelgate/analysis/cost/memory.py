"""The bytes of the tensors that are alive at each operator of one inference."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.shapes import Frame, Shapes, Step
from modelgate.core import display, dtypes
from modelgate.core.causes import UNROLL, Cause
from modelgate.core.facts import UNKNOWN, Dims, Fact
from modelgate.core.model import Graph, Op, TensorKey

# Calls are inlined, and nested calls can multiply, so their steps need a bound.
_MOST_CALLED_STEPS = 300_000


class Timeline(NamedTuple):
    # In running order, with the operators of a called function in place of its call; and the bytes alive at each.
    ops: Sequence[tuple[Graph, Op]]
    live_bytes: Sequence[int]
    # The first operator with the most bytes; None if nothing runs.
    peak: Op | None
    # The names and bytes of the tensors that are alive at the peak.
    alive: Sequence[tuple[str, int]]
    # The cause and the remedy, when tensors are missing from the sums.
    incomplete: str | None


class _Lifetime:
    __slots__ = ("first", "last", "name", "size")

    def __init__(self, name: str, size: int, first: int, last: int) -> None:
        self.name, self.size, self.first, self.last = name, size, first, last


_Scope = dict[TensorKey | None, _Lifetime | None]


def timeline(analysis: Analysis) -> Timeline:
    return analysis.once(_timeline)


def _timeline(analysis: Analysis) -> Timeline:
    if not analysis.model.graphs:
        return Timeline((), (), None, (), None)
    inference = _Inference(known := shapes.for_inference(analysis))
    run = _Run(inference, known.entry, {})
    kept = {name: inference.size(name, fact) for name, fact in known.rules.state(known.tensor).items()}
    state = (*kept.items(), *inference.state.values())
    run.lives += [_Lifetime(name, size, 0, len(run.ops)) for name, size in state]
    live = list(run.live_bytes())[: len(run.ops)]
    at = live.index(max(live)) if live else 0
    alive = [(life.name, life.size) for life in run.lives if life.first <= at <= life.last and life.size]
    return Timeline(run.ops, live, run.ops[at][1] if live else None, alive, inference.incomplete or inference.unsized)


class _Inference:
    """What the main graph shares with the bodies of its branches and loops."""

    def __init__(self, known: Shapes) -> None:
        self.known = known
        self.compiled = known.dialect.types_with("compiled")
        self.loop_entries = known.dialect.types_with("enters_loop")
        self.unfollowed = self.compiled | self.loop_entries
        self.room = _MOST_CALLED_STEPS + sum(len(graph.ops) for graph in known.model.graphs.values())
        self.incomplete: str | None = None
        # A string or a list: the last cause to name, as the user can do least about it.
        self.unsized: str | None = None
        # The names and bytes of the tensors that outlive the inference, by graph and key.
        self.state: dict[tuple[str, TensorKey], tuple[str, int]] = {}
        self._peaks: dict[Frame, int] = {}
        self._sizes: dict[tuple[str | None, Dims | None], int] = {}

    def peak(self, body: Frame, captures: Sequence[TensorKey]) -> int:
        """Returns the peak bytes of a branch's or a loop's body, without the tensors that it captures from outside."""
        if body not in self._peaks:
            self._peaks[body] = max(_Run(self, body, dict.fromkeys(captures)).live_bytes())
        return self._peaks[body]

    def size(self, name: str, fact: Fact) -> int:
        if size := self._sizes.get(form := (fact.dtype, fact.shape)):
            return size
        elements = fact.elements
        if fact.dtype in dtypes.BITS and elements is not None:
            return self._sizes.setdefault(form, dtypes.byte_size(fact.dtype, elements))
        if fact.cause and (fact.dtype is None or fact.dtype in dtypes.BITS):
            self.mark_incomplete(fact.cause)
        elif self.unsized is None and elements != 0:
            kind = f"a {fact.dtype}" if fact.dtype else "of an unknown type"
            self.unsized = Cause(f"{display.shorten(name)} is {kind}, so its size is not fixed")
        return 0

    def mark_incomplete(self, cause: str) -> None:
        self.incomplete = self.incomplete or cause


class _Run:
    """The live tensors of one graph from its inputs to its outputs, with called functions inlined."""

    def __init__(self, inference: _Inference, entry: Frame, outer: _Scope) -> None:
        self._inference, self._known = inference, inference.known
        self.ops: list[tuple[Graph, Op]] = []
        self.lives: list[_Lifetime] = []
        scope = outer | {key: self._allocate(entry, key, 0) for key in entry.graph.inputs}
        stack = [self._steps(entry, scope)]
        while stack:
            if called := next(stack[-1], None):
                stack.append(self._steps(*called))
            else:
                stack.pop()
        for life in filter(None, map(scope.get, entry.graph.outputs)):
            life.last = len(self.ops)

    def live_bytes(self) -> Iterator[int]:
        changes = [0] * (len(self.ops) + 2)
        for life in self.lives:
            changes[life.first] += life.size
            changes[life.last + 1] -= life.size
        return accumulate(changes)

    def _steps(self, frame: Frame, scope: _Scope) -> Iterator[tuple[Frame, _Scope]]:
        """Records when each tensor of a graph is alive.

        It yields each called subgraph, which the caller must record first.
        """
        graph, inference = frame.graph, self._inference
        for step in self._known.needed(frame):
            op = step.op
            inference.room -= 1
            if (step.problem or step.frames or op.type in inference.unfollowed) and (callee := self._callee(step)):
                inner = {key: scope.get(key) for key in (None, *op.captures)}
                inner.update(zip(callee.graph.inputs, map(scope.get, op.inputs), strict=False))
                yield callee, inner
                scope.update(zip(op.outputs, map(inner.get, callee.graph.outputs), strict=False))
                continue
            now = len(self.ops)
            self.ops.append((graph, op))
            for key in op.inputs + op.captures:
                if key is None:
                    continue
                if life := scope.get(key):
                    life.last = now
                elif key not in scope and not frame.facts.get(key, UNKNOWN).is_weight and key not in graph.producers:
                    scope[key] = None
                    if (fact := frame.facts.get(key, UNKNOWN)).dtype != "resource":
                        inference.state[graph.name, key] = graph.name_of(key), inference.size(graph.name_of(key), fact)
            for key in op.outputs:
                if key is not None and key not in scope:
                    scope[key] = self._allocate(frame, key, now)
            if step.frames and self._known.dialect.describe(op).family in ("branch", "loop"):
                inside = max(inference.peak(body, op.captures) for body in step.frames)
                self.lives.append(_Lifetime(f"inside {step.label}", inside, now, now))

    def _callee(self, step: Step) -> Frame | None:
        op, inference = step.op, self._inference
        if step.problem and not step.is_foreign:
            inference.mark_incomplete(step.problem)
        if op.type in inference.compiled:
            cause = Cause(f"the tensors inside {step.label} are hidden", "check the model before it is compiled")
            inference.mark_incomplete(cause)
        elif op.type in inference.loop_entries:
            inference.mark_incomplete(Cause(f"the tensors of the loop at {step.label} are not followed", UNROLL))
        elif step.frames and self._known.dialect.describe(op).family == "call":
            if inference.room > 0:
                return step.frames[0]
            inference.mark_incomplete(Cause(f"the calls at {step.label} are too many to follow"))
        return None

    def _allocate(self, frame: Frame, key: TensorKey, when: int) -> _Lifetime | None:
        fact = frame.facts.get(key, UNKNOWN)
        if fact.is_weight or fact.dtype == "resource":
            return None
        name = frame.graph.name_of(key)
        self.lives.append(life := _Lifetime(name, self._inference.size(name, fact), when, when))
        return life
