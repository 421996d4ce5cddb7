"""One pass over a graph that gives each tensor its dtype and shape, and the small ones their values."""

from __future__ import annotations

import importlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from modelgate import display, limits
from modelgate.analysis import operators
from modelgate.analysis.shapes import control, folding
from modelgate.analysis.shapes.facts import (
    ALLOW,
    MALFORMED,
    UNKNOWN,
    Contradiction,
    Dims,
    Fact,
    Frame,
    Inferred,
    MisfitError,
    Step,
    UnknownError,
    UnknownOperatorError,
)
from modelgate.analysis.shapes.feeds import Feeds
from modelgate.analysis.shapes.order import running_order
from modelgate.model import Graph, Model, Op, Tensor, TensorKey

_CALL_DEPTH = 64
# Each call with new shapes is worked out anew, so calls nested to multiply need a bound.
_VISITS_PER_OPERATOR = 50
_LEAST_VISITS = 200_000


class Engine:
    def __init__(self, model: Model, feeds: Feeds, *, declared: bool) -> None:
        self.model, self.feeds, self.declared = model, feeds, declared
        # Callees come before their callers.
        self.frames: list[Frame] = []
        self.contradictions: dict[Frame, list[Contradiction]] = {}
        self._rules = importlib.import_module(f"modelgate.analysis.shapes.{model.dialect}")
        self._trusts_stored = feeds.as_stored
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
            facts[key] = self._described(graph, key)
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
            try:
                self._record(frame, step, [found] if isinstance(found, Fact) else found, fed)
            except MALFORMED:
                step.problem = step.malformed
                self._record(frame, step, [], fed)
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
            self.contradictions.setdefault(frame, []).append(Contradiction(frame.graph.name, op, str(error)))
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
        shape, value, dtype, content, is_weight, cause = fact
        if shape is not None and (len(shape) > limits.RANK or not all(map(_is_size, shape))):
            step.problem = f"{step.label} gives an impossible shape; check input-shapes, or export the model again"
            shape = None
        if tensor is not None:
            dtype = tensor.dtype or dtype
            if self.feeds.as_stored and tensor.shape is not None and tensor.shape != shape:
                shape = self._merge(frame, step, tensor, shape)
        if dtype is None and step.inputs and step.inputs[0] and not step.problem and not step.op.calls:
            dtype = step.inputs[0].dtype
        sized = shape is not None and None not in shape
        if value is not None:
            value = folding.as_dtype(value, dtype) if sized and len(value) == Fact(shape).elements else None
        if not sized:
            cause = step.problem or _inherited(step) or cause
            cause = cause or f"the shape that {step.label} gives depends on the data; {ALLOW}"
        elif value is None or None in value:
            # Whatever is computed from it may be a shape.
            cause = _inherited(step) if cause is None and folding.is_small(shape) else None
        else:
            cause = None
        return Fact(shape, value, dtype, content, is_weight, cause)

    def _merge(self, frame: Frame, step: Step, tensor: Tensor, shape: Dims | None) -> Dims | None:
        stored = self._stored(tensor)
        # TFLite stores an unknown rank as a scalar.
        ambiguous = stored == () and self.model.dialect == "tflite" and tensor.dtype not in ("resource", "variant")
        if ambiguous and (shape is not None or step.op.domain or step.op.calls or _inherited(step)):
            return shape
        if shape is None or stored is None:
            return stored if self._trusts_stored else shape
        pairs = list(zip(shape, stored, strict=False))
        if len(shape) == len(stored) and all(own == other or None in (own, other) for own, other in pairs):
            return tuple(other if own is None and self._trusts_stored else own for own, other in pairs)
        message = f"{tensor.name} is stored as {display.shape(tensor.shape)}, but is {display.shape(shape)}"
        self.contradictions.setdefault(frame, []).append(Contradiction(frame.graph.name, step.op, message))
        # Shapes left from before an edit would fill later gaps with wrong sizes.
        self._trusts_stored = self.declared and self.model.dialect == "tensorflow"
        return shape

    def _stored(self, tensor: Tensor) -> Dims | None:
        if tensor.shape is None:
            return None
        return tuple(self.feeds.named_sizes.get(size) if isinstance(size, str) else size for size in tensor.shape)

    def _described(self, graph: Graph, key: TensorKey) -> Fact:
        tensor = graph.tensor(key)
        fact = Fact(self._stored(tensor), dtype=tensor.dtype)
        if fact.elements is not None:
            return fact
        return fact._replace(cause=f"the model does not fix the size of {display.shorten(tensor.name)}; {ALLOW}")

    def _unproduced(self, frame: Frame, key: TensorKey) -> Fact:
        """Recurrent state, a table of strings, or the far end of a loop's back edge."""
        fact = self._described(frame.graph, key)
        if key not in frame.graph.producers:
            tensor = frame.graph.tensor(key)
            if tensor.is_state:
                fact = Fact(tensor.stored_shape, dtype=tensor.dtype)
            frame.facts[key] = fact = fact._replace(is_weight=fact.dtype == "string")
        return fact


def _is_size(size: Any) -> bool:
    return size is None or (type(size) is int and 0 <= size < 2**63)


def _inherited(step: Step) -> str | None:
    found = None
    for fact in step.inputs:
        if fact is not None and fact.cause:
            if fact.shape is None or None in fact.shape:
                return fact.cause
            found = found or fact.cause
    return found
