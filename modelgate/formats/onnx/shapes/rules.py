"""Which rule answers for an operator, and how its bodies and functions are called."""

import math

from modelgate.analysis.shapes import control
from modelgate.analysis.shapes.algebra import axis_of
from modelgate.core.facts import Fact, Frame, Inferred, Step, UnknownOperatorError, known_elements, known_sizes, paired
from modelgate.core.model import Op
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call, ShapeRules
from modelgate.formats.onnx.opsets import domain_of
from modelgate.formats.onnx.shapes import arithmetic, arrays, layers, runtime

_RULES = arithmetic.RULES | arrays.RULES | layers.RULES | runtime.RULES


class OnnxRules(ShapeRules):
    def version(self, op: Op) -> int:
        return self.model.opsets.get(domain_of(op.type), 1)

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
            return _loop(step, call)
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
            return known_elements(step.outputs[0]) * known_sizes(step[0])[0]
        return None

    def window(self, step: Step) -> int:
        kernel = step.integers("kernel_shape")
        # tfprof has no formula for pooling in three dimensions.
        return math.prod(kernel) if len(kernel) <= 2 else 0


def _loop(step: Step, call: Call) -> list[Fact]:
    counters = (Fact((), dtype="int64"), Fact((), dtype="bool"))
    start = [step[at] for at in range(2, len(step.inputs))]
    state, frame = control.steady_state(step, lambda state: call(step.op.calls[0], [*counters, *state], None), start, 1)
    step.frames = (frame,)
    return state + [_stacked(fact, None, 0) for fact in frame.outputs[1 + len(state) :]]


def _scan(step: Step, call: Call) -> list[Fact]:
    carried = len(step.inputs) - step.typed("num_scan_inputs", int)
    scanned, slices, length = step.given[carried:], [], None
    for fact, axis in paired(scanned, step.integers("scan_input_axes", len(scanned), 0)):
        shape = None if fact.shape is None else list(fact.shape)
        length = length if shape is None else shape.pop(axis_of(axis, len(shape)))
        slices.append(Fact(None if shape is None else tuple(shape), dtype=fact.dtype, cause=fact.cause))
    body = step.op.calls[0]
    state, frame = control.steady_state(step, lambda state: call(body, [*state, *slices], None), step.given[:carried])
    step.frames, results = (frame,), frame.outputs[carried:]
    axes = step.integers("scan_output_axes", len(results), 0)
    return state + [_stacked(fact, length, axis) for fact, axis in paired(results, axes)]


def _stacked(fact: Fact, length: int | None, axis: int) -> Fact:
    if fact.shape is None:
        return Fact(dtype=fact.dtype)
    shape = list(fact.shape)
    shape.insert(axis % (len(shape) + 1), length)
    return Fact(tuple(shape), dtype=fact.dtype)
