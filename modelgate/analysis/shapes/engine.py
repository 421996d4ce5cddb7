"""One pass over a graph that gives each tensor its dtype and shape, and the small ones their values."""

from __future__ import annotations

import importlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from modelgate.analysis import operators
from modelgate.analysis.shapes import control, folding
from modelgate.analysis.shapes.facts import (
    ALLOW,
    MALFORMED,
    UNKNOWN,
    Contradiction,
    Fact,
    Frame,
    Inferred,
    MisfitError,
    Step,
    UnknownError,
    UnknownOperatorError,
    count,
    listed,
)
from modelgate.analysis.shapes.feeds import Feeds
from modelgate.analysis.shapes.order import running_order
from modelgate.analysis.shapes.stored import StoredShapes
from modelgate.core import display, limits
from modelgate.core.model import Graph, Model, Op, Tensor, TensorKey

_CALL_DEPTH = 64
# Each call with new shapes is worked out anew, so calls nested to multiply need a bound.
_VISITS_PER_OPERATOR = 50
_LEAST_VISITS = 200_000
# The operators whose values follow the inputs of an inference.
_ADAPTING = frozenset("Shape ShapeN Size Rank SHAPE RANK PlaceholderWithDefault".split())


class Engine:
    def __init__(self, model: Model, feeds: Feeds, *, declared: bool) -> None:
        self.model, self.feeds, self.declared = model, feeds, declared
        # Callees come before their callers.
        self.frames: list[Frame] = []
        self.contradictions: dict[Frame, list[Contradiction]] = {}
        self._rules = importlib.import_module(f"modelgate.analysis.shapes.{model.dialect}")
        self._stored = StoredShapes(model.dialect, feeds, declared=declared)
        self._unsized = [] if declared else feeds.unsized
        self._visits = _LEAST_VISITS + _VISITS_PER_OPERATOR * sum(len(graph.ops) for graph in model.graphs.values())
        self._running: list[str] = []
        self._called: dict[Hashable, Frame] = {}
        self._orders: dict[str, tuple[Sequence[Op], Sequence[Op]]] = {}
        self._constants: dict[str, dict[TensorKey, Fact]] = {}

    def call(self, name: str, fed: Mapping[TensorKey, Fact], bound: Mapping[str, Any] | None) -> Frame | None:
        """None where calls recurse, nest too deeply or are too many."""
        key = (name, tuple(fed.items()), tuple((bound or {}).items()))
        if key not in self._called:
            if name in self._running or len(self._running) >= _CALL_DEPTH or self._visits < 0:
                return None
            self._called[key] = self.run(self.model.graphs[name], fed, bound)
        return self._called[key]

    def run(self, graph: Graph, fed: Mapping[TensorKey, Fact], bound: Mapping[str, Any] | None = None) -> Frame:
        self._running.append(graph.name)
        try:
            frame = self._pass(graph, fed, bound, steady_loops=not self.declared)
            if self.model.dialect == "tensorflow" and not self.declared and not control.loops_are_steady(frame):
                frame = self._pass(graph, fed, bound, steady_loops=False)
        finally:
            self._running.pop()
        self.frames.append(frame)
        return frame

    def _pass(
        self, graph: Graph, fed: Mapping[TensorKey, Fact], bound: Mapping[str, Any] | None, steady_loops: bool
    ) -> Frame:
        if graph.name not in self._orders:
            self._orders[graph.name] = running_order(graph)
            self._constants[graph.name] = {
                key: folding.weight(tensor)
                for key, tensor in graph.tensors.items()
                if tensor.weight and tensor.weight.kind == "constant"
            }
        (ordered, stuck), constants = self._orders[graph.name], self._constants[graph.name]
        self._visits -= len(graph.ops) + len(constants) + 1
        frame = Frame(graph, facts=dict(constants))
        facts, model = frame.facts, self.model
        for key in graph.inputs:
            facts[key] = self._stored.fact(graph.tensor(key))
        facts.update(fed)
        for at, op in enumerate((*ordered, *stuck)):
            inputs = [None if key is None else facts.get(key) or self._unproduced(frame, key) for key in op.inputs]
            version = model.opsets.get(op.domain, 1) if model.dialect == "onnx" else model.format_version or 0
            step = Step(op, inputs, version, bound)
            frame.steps.append(step)
            found: Inferred = []
            if at >= len(ordered):
                step.problem = f"{step.label} depends on a cycle in the graph; export the model again"
            elif len(op.outputs) == 1 and op.outputs[0] in constants:
                step.outputs = [facts[key] for key in op.outputs if key is not None]
                continue
            else:
                found = self._infer(frame, step, steady_loops)
            self._record(frame, step, listed(found), fed)
        for key in graph.outputs:
            if key not in facts:
                self._unproduced(frame, key)
        return frame

    def _infer(self, frame: Frame, step: Step, steady_loops: bool) -> Inferred:
        op = step.op
        try:
            if op.calls:
                return control.infer(self, frame, step, operators.describe(self.model.dialect, op).family)
            if self.model.dialect == "tensorflow" and op.type in control.LOOP_EDGES:
                return control.loop_edge(frame, step, steady_loops)
            if op.type == "TensorArrayGatherV3" and self._unsized:
                # What a loop wrote is not followed, so it may depend on any input.
                return Fact(cause=self._unsized[0])
            found: Inferred | None = self._rules.infer(step, frame.graph, self.declared)
            if found is None:
                cause = f"modelgate cannot infer the shapes that {step.label} gives; {ALLOW}"
                return [Fact(cause=cause)] * len(op.outputs)
            return found
        except UnknownError:
            pass
        except UnknownOperatorError as error:
            kind, step.is_foreign = display.shorten(op.type), True
            step.problem = f"{kind} is an operator that modelgate does not know; {ALLOW}"
            return list(error.args)
        except MisfitError as error:
            self._contradict(frame, step, error)
            remedy = "export the model again" if self.declared else "set input-shapes to sizes that the model accepts"
            step.problem = f"{step.label} cannot run: {error}; {remedy}"
        except MALFORMED:
            step.problem = step.malformed
        return []

    def _record(self, frame: Frame, step: Step, found: list[Fact], fed: Mapping[TensorKey, Fact]) -> None:
        outputs = []
        for at, key in enumerate(step.op.outputs):
            fact = found[at] if at < len(found) else UNKNOWN
            if key is not None:
                if key in fed and (fed[key].shape is not None or fact.shape is None):
                    fact = fed[key]
                fact = frame.facts[key] = self._settle(frame, step, frame.graph.tensors.get(key), fact)
            outputs.append(fact)
        step.outputs = outputs

    def _settle(self, frame: Frame, step: Step, tensor: Tensor | None, fact: Fact) -> Fact:
        """What was inferred, checked, and completed from what the file stores."""
        shape, value, dtype, content, is_weight, cause, adapts = fact
        first = step.inputs[0] if step.inputs else None
        if shape is not None and not (first and shape is first.shape) and not _is_possible(shape):
            step.problem = f"{step.label} gives an impossible shape; check input-shapes, or export the model again"
            shape = None
        if tensor is not None:
            dtype = tensor.dtype or dtype
            if tensor.shape is not None and tensor.shape != shape:
                try:
                    shape = self._stored.complete(step, tensor, shape, cause)
                except MisfitError as error:
                    self._contradict(frame, step, error)
        if dtype is None and first and not step.problem and not step.op.calls:
            dtype = first.dtype
        if shape is None or None in shape:
            cause = step.problem or step.inherited_cause() or cause
            cause = cause or f"the shape that {step.label} gives depends on the data; {ALLOW}"
            return Fact(shape, None, dtype, content, is_weight, cause)
        if value is not None:
            value = folding.as_dtype(value, dtype) if len(value) == count(shape) else None
            adapts = adapts or step.op.type in _ADAPTING or any(each.adapts for each in step.given)
        # A value that is not known matters only if a shape may be computed from it.
        cause = step.inherited_cause() or cause
        if cause and ((value is not None and None not in value) or not folding.is_small(shape)):
            cause = None
        return Fact(shape, value, dtype, content, is_weight, cause, adapts)

    def _contradict(self, frame: Frame, step: Step, error: MisfitError) -> None:
        self.contradictions.setdefault(frame, []).append(Contradiction(frame.graph.name, step.op, str(error)))

    def _unproduced(self, frame: Frame, key: TensorKey) -> Fact:
        """Recurrent state, a table of strings, or the far end of a loop's back edge."""
        tensor = frame.graph.tensor(key)
        fact = self._stored.fact(tensor)
        if key in frame.graph.producers:
            return fact._replace(cause=None)
        if tensor.is_state:
            fact = Fact(tensor.stored_shape, dtype=tensor.dtype)
        frame.facts[key] = fact = fact._replace(is_weight=fact.dtype == "string")
        return fact


def _is_possible(shape: Any) -> bool:
    """A rule may pass on an attribute as a shape, and an attribute may be anything."""
    if not isinstance(shape, tuple) or len(shape) > limits.RANK:
        return False
    return all(size is None or (type(size) is int and 0 <= size < 2**63) for size in shape)
