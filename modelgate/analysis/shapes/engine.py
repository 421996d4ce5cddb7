"""One pass over a graph that gives each tensor its dtype and shape, and the small ones their values."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from modelgate.analysis.shapes import folding, rule_cache
from modelgate.analysis.shapes.feeds import Feeds
from modelgate.analysis.shapes.order import running_order
from modelgate.analysis.shapes.stored import StoredShapes
from modelgate.core import display
from modelgate.core.causes import Cause, about_shapes
from modelgate.core.dialect import Dialect
from modelgate.core.facts import (
    UNKNOWN,
    Contradiction,
    Fact,
    Frame,
    Inferred,
    MisfitError,
    OperandError,
    Step,
    UnknownError,
    UnknownOperatorError,
    count,
    is_possible,
    listed,
)
from modelgate.core.model import Graph, Op, Tensor, TensorKey

_EXPORT_AGAIN = "export the model again"
_CALL_DEPTH = 64
# Each call with new shapes is inferred anew, and nested calls can multiply, so they need a bound.
_VISITS_PER_OPERATOR = 50
_LEAST_VISITS = 200_000


class Engine:
    def __init__(self, dialect: Dialect, feeds: Feeds, *, declared: bool) -> None:
        model = dialect.model
        self.model, self.dialect, self.feeds, self._declared = model, dialect, feeds, declared
        # Callees come before their callers.
        self.frames: list[Frame] = []
        self.contradictions: dict[Frame, list[Contradiction]] = {}
        self.rules = dialect.shape_rules()(model, declared, [] if declared else feeds.unsized)
        self._stored = StoredShapes(self.rules, feeds)
        self._shape_readers, self._back_edges = dialect.types_with("reads_shape"), dialect.types_with("back_edge")
        self._visits = _LEAST_VISITS + _VISITS_PER_OPERATOR * sum(len(graph.ops) for graph in model.graphs.values())
        self._running: list[str] = []
        self._called: dict[Hashable, Frame] = {}
        self._orders: dict[str, tuple[Sequence[Op], Sequence[Op]]] = {}
        self._constants: dict[str, dict[TensorKey, Fact]] = {}
        # The first step with each key of `rule_cache.likeness`.
        self._firsts: dict[Hashable, Step] = {}

    def _call(
        self, caller: Frame, step: Step, name: str, arguments: Sequence[Fact | None], bound: Mapping[str, Any] | None
    ) -> Frame:
        if name not in step.op.calls:
            raise OperandError("it runs a graph that the model does not have")
        graph, bound = self.model.graphs[name], step.bound if bound is None else bound
        fed = {key: caller.facts.get(key, UNKNOWN) for key in step.op.captures}
        fed.update((key, fact) for key, fact in zip(graph.inputs, arguments, strict=False) if fact is not None)
        key = (name, tuple(fed.items()), tuple((bound or {}).items()))
        if key not in self._called:
            if name in self._running or len(self._running) >= _CALL_DEPTH or self._visits < 0:
                step.problem = Cause(f"the calls under {step.label} recurse, or are too deep or too many to follow")
                raise UnknownError
            self._called[key] = self.run(graph, fed, bound)
        return self._called[key]

    def run(self, graph: Graph, fed: Mapping[TensorKey, Fact], bound: Mapping[str, Any] | None = None) -> Frame:
        self._running.append(graph.name)
        try:
            frame = self._pass(graph, fed, bound, optimistic=True)
            if not self.rules.holds(frame):
                frame = self._pass(graph, fed, bound, optimistic=False)
        finally:
            self._running.pop()
        self.frames.append(frame)
        return frame

    def _pass(
        self, graph: Graph, fed: Mapping[TensorKey, Fact], bound: Mapping[str, Any] | None, optimistic: bool
    ) -> Frame:
        if graph.name not in self._orders:
            self._orders[graph.name] = running_order(graph, self._back_edges, self.rules.waits(graph))
            self._constants[graph.name] = {
                key: folding.weight(tensor)
                for key, tensor in graph.tensors.items()
                if tensor.weight and tensor.weight.kind == "constant"
            }
        (ordered, stuck), constants = self._orders[graph.name], self._constants[graph.name]
        self._visits -= len(graph.ops) + len(constants) + 1
        frame = Frame(graph, facts=dict(constants), optimistic=optimistic)
        facts = frame.facts
        for key in graph.inputs:
            facts[key] = self._stored.fact(graph.tensor(key))
        facts.update(fed)
        for op in ordered:
            step = self._step(frame, op, bound)
            if len(op.outputs) == 1 and op.outputs[0] in constants:
                step.outputs = [facts[key] for key in op.outputs if key is not None]
                continue
            likeness = rule_cache.likeness(step, graph.tensors, fed) if self.rules.see_the_step_alone else None
            if first := self._firsts.get(likeness):
                step.repeats, step.outputs = first, first.outputs
                for at, fact in enumerate(first.outputs):
                    facts[op.outputs[at]] = fact  # type: ignore[index]
                continue
            self._record(frame, step, listed(self._infer(frame, step)), fed)
            if likeness and not self.contradictions and rule_cache.stands_for_others(step):
                self._firsts[likeness] = step
        for op in stuck:
            step = self._step(frame, op, bound)
            step.problem = Cause(f"{step.label} depends on a cycle in the graph", _EXPORT_AGAIN)
            self._record(frame, step, [], fed)
        for key in graph.outputs:
            if key not in facts:
                self._unproduced(frame, key)
        return frame

    def _step(self, frame: Frame, op: Op, bound: Mapping[str, Any] | None) -> Step:
        inputs: list[Fact | None] = list(map(frame.facts.get, op.inputs))  # type: ignore[arg-type]
        if None in inputs:
            inputs = [
                None if key is None else frame.facts.get(key) or self._unproduced(frame, key) for key in op.inputs
            ]
        step = Step(op, inputs, self.rules.version(op), bound)
        frame.steps.append(step)
        return step

    def _infer(self, frame: Frame, step: Step) -> Inferred:
        op = step.op
        try:
            if op.calls:
                operator = self.dialect.describe(op)
                outputs = self.rules.infer_call(step, operator, partial(self._call, frame, step))
                if operator.family in ("call", "branch") and all(called.misfits for called in step.frames):
                    frame.misfits.update(*(called.misfits for called in step.frames))
                return outputs
            found = self.rules.infer(step, frame)
            if found is None:
                cause = Cause(f"modelgate cannot infer the shapes that {step.label} gives")
                return [Fact(cause=cause)] * len(op.outputs)
            return found
        except UnknownError:
            pass
        except UnknownOperatorError as error:
            kind, step.is_foreign = display.shorten(op.type), True
            step.problem = Cause(f"{kind} is an operator that modelgate does not know")
            return list(error.args)
        except MisfitError as error:
            self._contradict(frame, step, error)
            remedy = about_shapes("set {setting} to sizes that the model accepts")
            step.problem = Cause(f"{step.label} cannot run: {error}", _EXPORT_AGAIN if self._declared else remedy)
            frame.misfits.add(step.problem)
        except Exception as error:
            if isinstance(error, OperandError):
                self._contradict(frame, step, error)
            step.problem = step.failure(error)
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
        """Validates an output's inferred shape, fills its gaps from the shape that the file stores, and returns it."""
        shape, value, dtype, content, is_weight, cause, adapts = fact
        first = step.inputs[0] if step.inputs else None
        if shape is not None and not (first and shape is first.shape) and not is_possible(shape):
            remedy = about_shapes("check {setting}, or export the model again")
            step.problem = Cause(f"{step.label} gives an impossible shape", remedy)
            shape = None
        if tensor is not None:
            dtype = tensor.dtype or dtype
            if tensor.shape is not None and tensor.shape != shape:
                try:
                    shape = self._stored.complete(step, tensor, shape, cause)
                except MisfitError as error:
                    self._contradict(frame, step, error, is_stored=True)
        if dtype is None and first and not step.problem and not step.op.calls:
            dtype = first.dtype
        if shape is None or None in shape:
            cause = step.problem or step.inherited_cause() or cause
            cause = cause or Cause(f"the shape that {step.label} gives depends on the data")
            return Fact(shape, None, dtype, content, is_weight, cause)
        if value is not None:
            value = folding.as_dtype(value, dtype) if len(value) == count(shape) else None
            adapts = adapts or step.op.type in self._shape_readers or any(operand.adapts for operand in step.given)
        # A value that is not known matters only if a shape may be computed from it.
        cause = step.inherited_cause() or cause
        if cause and ((value is not None and None not in value) or not folding.is_small(shape)):
            cause = None
        return Fact(shape, value, dtype, content, is_weight, cause, adapts)

    def _contradict(self, frame: Frame, step: Step, error: MisfitError | OperandError, is_stored: bool = False) -> None:
        # From here on, the stored shapes may no longer be trusted.
        self._firsts.clear()
        self.contradictions.setdefault(frame, []).append(
            Contradiction(frame.graph.name, step.op, str(error), is_stored)
        )

    def _unproduced(self, frame: Frame, key: TensorKey) -> Fact:
        """Returns the shape of a tensor that no operator has produced: a weight, state or a loop's back edge."""
        tensor = frame.graph.tensor(key)
        fact = self._stored.fact(tensor)
        if key in frame.graph.producers:
            return fact._replace(cause=None)
        if tensor.is_state:
            fact = Fact(tensor.stored_shape, dtype=tensor.dtype)
        frame.facts[key] = fact = fact._replace(is_weight=fact.dtype == "string" or tensor.weight is not None)
        return fact
