"""Chooses the shape rule for an ONNX operator, and infers the bodies and functions that it calls."""

from functools import cached_property, partial, reduce

from modelgate.analysis.shapes import control, products, trip_count
from modelgate.analysis.shapes.algebra import axis_of, same_size
from modelgate.core.facts import Fact, Frame, Inferred, Step, UnknownOperatorError, known_elements, known_sizes, paired
from modelgate.core.model import Op
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call, ShapeRules
from modelgate.formats.onnx.opsets import domain_of
from modelgate.formats.onnx.shapes import arithmetic, arrays, layers, runtime, trees

_RULES = arithmetic.RULES | arrays.RULES | layers.RULES | runtime.RULES | trees.RULES


class OnnxRules(ShapeRules):
    see_the_step_alone = True

    @cached_property
    def _versions(self) -> dict[str, int]:
        return {kind: self.model.opsets.get(domain_of(kind), 1) for kind in self.model.op_counts}

    def version(self, op: Op) -> int:
        return self._versions[op.type]

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        if rule := _RULES.get(step.op.type):
            return rule(step)
        if domain_of(step.op.type) not in ("", "ai.onnx.ml"):
            raise UnknownOperatorError
        return arithmetic.by_library(step)

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        op = step.op
        if operator.family == "call":
            return control.function(step, call, {name: step.attr(name) for name in op.attributes})
        if operator.family == "branch":
            return control.branch(step, call, (step.attr("then_branch"), step.attr("else_branch")))
        if op.type == "Loop":
            return _loop(self, step, call)
        if op.type == "Scan" and step.version >= 9:
            return _scan(step, call)
        if domain_of(op.type):
            raise UnknownOperatorError
        step.frames = tuple(call(name, (), None) for name in op.calls)
        return []

    def macs(self, step: Step, operator: Operator) -> int | None:
        if operator.family == "attention":
            return runtime.attention_macs(step, operator)
        if step.attr("transBatchA") and step.attr("transA"):
            return known_elements(step.result) * known_sizes(step[0])[0]
        return None

    def window(self, step: Step) -> int:
        kernel = step.integers("kernel_shape")
        return products.pooled(kernel)


def _loop(rules: ShapeRules, step: Step, call: Call) -> list[Fact]:
    def turn(number: int | None, state: list[Fact]) -> Frame:
        counter = Fact((), None if number is None else (number,), "int64")
        return call(step.op.calls[0], [counter, Fact((), dtype="bool"), *state], None)

    start = [step[at] for at in range(2, len(step.inputs))]
    state, body = control.steady_state(step, partial(turn, None), start, 1)
    count, frames = _turns(rules, step, body), [body]
    if count is not None and (unrolled := control.unroll(rules, body, count, turn, start, 1)):
        state, frames = unrolled
    step.frames = tuple(frames)
    step.runs = None if count is None else (count // len(frames),) * len(frames)
    results = zip(*(frame.outputs[1 + len(state) :] for frame in frames), strict=True)
    return state + [_stacked(reduce(control.either, result), count, 0) for result in results]


def _turns(rules: ShapeRules, step: Step, body: Frame) -> int | None:
    most = step.scalar(0) if step.has(0) else None
    if step.has(0) and not isinstance(most, int):
        return None
    most = most and max(most, 0)
    inputs, outputs = body.graph.inputs, body.graph.outputs
    if not step.has(1) or len(inputs) < 2:
        return most
    carried = zip(step.inputs[1:], inputs[1:], outputs, strict=False)
    variables = [trip_count.Variable(fact, key, key, following) for fact, key, following in carried if fact]
    counter = trip_count.Variable(Fact((), (0,), "int64"), inputs[0], inputs[0], None)
    return trip_count.count(rules, [counter, *variables], body, inputs[1], body, most)


def _scan(step: Step, call: Call) -> list[Fact]:
    carried = len(step.inputs) - step.typed("num_scan_inputs", int)
    scanned, slices, length = step.given[carried:], [], None
    for fact, axis in paired(scanned, step.integers("scan_input_axes", len(scanned), 0)):
        shape = None if fact.shape is None else list(fact.shape)
        length = length if shape is None else same_size(length, shape.pop(axis_of(axis, len(shape))))
        slices.append(Fact(None if shape is None else tuple(shape), dtype=fact.dtype, cause=fact.cause))
    body = step.op.calls[0]
    state, frame = control.steady_state(step, lambda state: call(body, [*state, *slices], None), step.given[:carried])
    step.frames, results = (frame,), frame.outputs[carried:]
    step.runs = None if length is None else (length,)
    axes = step.integers("scan_output_axes", len(results), 0)
    return state + [_stacked(fact, length, axis) for fact, axis in paired(results, axes)]


def _stacked(fact: Fact, length: int | None, axis: int) -> Fact:
    if fact.shape is None:
        return Fact(dtype=fact.dtype)
    shape = list(fact.shape)
    shape.insert(axis % (len(shape) + 1), length)
    return Fact(tuple(shape), dtype=fact.dtype)
