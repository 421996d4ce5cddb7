"""Shapes through calls, branches and loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from modelgate.analysis.operators import Family
from modelgate.analysis.shapes.facts import (
    ALLOW,
    SCALAR,
    UNKNOWN,
    Fact,
    Frame,
    Step,
    UnknownError,
    UnknownOperatorError,
)
from modelgate.analysis.shapes.order import BACK_EDGES
from modelgate.core.model import TensorKey

if TYPE_CHECKING:
    from modelgate.analysis.shapes.engine import Engine

ENTERS, MERGES = ("Enter", "RefEnter"), ("Merge", "RefMerge")
LOOP_EDGES = frozenset({*ENTERS, *MERGES})


def either(left: Fact, right: Fact) -> Fact:
    """What holds of both."""
    if left == right:
        return left
    shape = None
    if left.shape is not None and right.shape is not None and len(left.shape) == len(right.shape):
        shape = tuple(own if own == other else None for own, other in zip(left.shape, right.shape, strict=True))
    content = either(left.content, right.content) if left.content and right.content else None
    return Fact(shape, None, left.dtype or right.dtype, content, cause=left.cause or right.cause)


def infer(engine: Engine, frame: Frame, step: Step, family: Family) -> list[Fact]:
    caller, dialect = _Caller(engine, frame, step), engine.model.dialect
    if family == "call":
        found = caller.function()
    elif family == "branch":
        found = caller.branch()
    elif family == "loop" and dialect != "onnx":
        found = caller.while_loop()
    elif step.op.type == "Loop":
        found = caller.onnx_loop()
    elif step.op.type == "Scan" and step.version >= 9:
        found = caller.onnx_scan()
    elif step.op.domain:
        raise UnknownOperatorError
    else:
        # TFLite's CALL_ONCE prepares the model, and is no part of an inference.
        step.frames = () if step.op.type == "CALL_ONCE" else tuple(caller.run(name, ()) for name in step.op.calls)
        is_handle = step.op.type != "ReduceDataset" and any(word in step.op.type for word in ("Dataset", "Iterator"))
        return [SCALAR] if is_handle else [Fact(shape) for shape in step.attr("output_shapes", ())]
    if dialect == "tensorflow" and engine.declared and step.attr("_output_shapes"):
        # TensorFlow's importer takes these as they are, and TF-Slim counts what the importer knows.
        return [Fact(content=fact.content) for fact in found]
    return found


class _Caller:
    def __init__(self, engine: Engine, frame: Frame, step: Step) -> None:
        self._engine, self._frame, self._step = engine, frame, step

    def run(self, name: str, arguments: Sequence[Fact | None], bound: Mapping[str, Any] | None = None) -> Frame:
        step, graph = self._step, self._engine.model.graphs[name]
        fed: dict[TensorKey, Any] = {key: self._frame.facts.get(key, UNKNOWN) for key in step.op.captures}
        fed.update(pair for pair in zip(graph.inputs, arguments, strict=False) if pair[1] is not None)
        frame = self._engine.call(name, fed, step.bound if bound is None else bound)
        if frame is None:
            step.problem = f"the calls under {step.label} recurse, or are too deep or too many to follow; {ALLOW}"
            raise UnknownError
        return frame

    def function(self) -> list[Fact]:
        step = self._step
        bound = {name: step.attr(name) for name in step.op.attributes} if self._engine.model.dialect == "onnx" else None
        step.frames = (self.run(step.op.calls[0], step.inputs, bound),)
        return step.frames[0].outputs

    def branch(self) -> list[Fact]:
        step = self._step
        sides = step.attr("branches") or step.op.calls
        if step.attr("then_branch"):
            sides = (step.attr("then_branch"), step.attr("else_branch"))
        choice = step.scalar(0) if step[0].elements == 1 else None
        if choice is None:
            step.frames = tuple(self.run(name, step.inputs[1:]) for name in sides)
            return [reduce(either, facts) for facts in zip(*(frame.outputs for frame in step.frames), strict=True)]
        if step.op.type.upper().endswith("CASE"):
            taken = sides[choice if 0 <= choice < len(sides) else -1]
        else:
            taken = sides[0 if choice else 1]
        # Where the input sizes choose, the other side is written for other sizes, and may not run at these.
        step.frames = tuple(self.run(name, step.inputs[1:]) for name in ((taken,) if step[0].adapts else sides))
        return self.run(taken, step.inputs[1:]).outputs

    def while_loop(self) -> list[Fact]:
        step = self._step
        condition, body = (step.attr("cond"), step.attr("body")) if step.attr("body") else step.op.calls
        state, frame = self._steady(body, (), step.given, (), 0)
        step.frames = (self.run(condition, state), frame)
        return state

    def onnx_loop(self) -> list[Fact]:
        step = self._step
        counters = (Fact((), dtype="int64"), Fact((), dtype="bool"))
        state, frame = self._steady(step.op.calls[0], counters, [step[at] for at in range(2, len(step.inputs))], (), 1)
        step.frames = (frame,)
        return state + [_stacked(fact, None, 0) for fact in frame.outputs[1 + len(state) :]]

    def onnx_scan(self) -> list[Fact]:
        step = self._step
        carried = len(step.inputs) - step.attr("num_scan_inputs")
        scanned, slices, length = step.given[carried:], [], None
        for fact, axis in zip(scanned, step.attr("scan_input_axes") or [0] * len(scanned), strict=True):
            shape = None if fact.shape is None else list(fact.shape)
            length = length if shape is None else shape.pop(axis)
            slices.append(Fact(None if shape is None else tuple(shape), dtype=fact.dtype, cause=fact.cause))
        state, frame = self._steady(step.op.calls[0], (), step.given[:carried], slices, 0)
        step.frames, results = (frame,), frame.outputs[carried:]
        axes = step.attr("scan_output_axes") or [0] * len(results)
        return state + [_stacked(fact, length, axis) for fact, axis in zip(results, axes, strict=True)]

    def _steady(
        self, body: str, before: Sequence[Fact], start: Sequence[Fact], after: Sequence[Fact], skip: int
    ) -> tuple[list[Fact], Frame]:
        """What holds of a loop's variables at every turn. Each round can only forget, so this ends."""
        state = list(start)
        while True:
            frame = self.run(body, [*before, *state, *after])
            turned = frame.outputs[skip : skip + len(state)]
            joined = [either(old, new) for old, new in zip(state, turned, strict=True)]
            if [fact[:4] for fact in joined] == [fact[:4] for fact in state]:
                return state, frame
            cause = f"a shape changes from turn to turn of the loop {self._step.label}; {ALLOW}"
            state = [fact._replace(cause=fact.cause or cause) if fact.elements is None else fact for fact in joined]


def _stacked(fact: Fact, length: int | None, axis: int) -> Fact:
    if fact.shape is None:
        return Fact(dtype=fact.dtype)
    shape = list(fact.shape)
    shape.insert(axis % (len(shape) + 1), length)
    return Fact(tuple(shape), dtype=fact.dtype)


def loop_edge(frame: Frame, step: Step, steady: bool) -> list[Fact]:
    """TensorFlow 1's control flow. If `steady`, a loop's variables are taken to keep their shapes."""
    if step.op.type in ENTERS:
        if step.attr("is_constant"):
            return [step[0]]
        return [step[0]._replace(value=None, shape=step[0].shape if steady else None, is_weight=False)]
    forward = [fact for key, fact in zip(step.op.inputs, step.given, strict=True) if not _is_back_edge(frame, key)]
    if len(forward) < len(step.inputs) and not steady:
        return [Fact(cause=f"a shape may change from turn to turn of the loop at {step.label}; {ALLOW}"), SCALAR]
    return [reduce(either, forward)._replace(value=None), SCALAR]


def loops_are_steady(frame: Frame) -> bool:
    return all(
        step.outputs[0].shape == either(step.outputs[0], frame.facts.get(key, UNKNOWN)).shape
        for step in frame.steps
        if step.op.type in MERGES and step.outputs
        for key in step.op.inputs
        if key is not None and _is_back_edge(frame, key)
    )


def _is_back_edge(frame: Frame, key: TensorKey | None) -> bool:
    producer = None if key is None else frame.graph.producers.get(key)
    return producer is not None and producer.type in BACK_EDGES
