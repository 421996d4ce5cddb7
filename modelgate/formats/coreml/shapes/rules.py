"""Chooses the shape rule for a Core ML operator, and infers the bodies that it calls."""

import math

from modelgate.analysis.graph import wiring
from modelgate.analysis.shapes import control, products, trip_count
from modelgate.core.facts import Fact, Frame, Inferred, Step, UnknownOperatorError, known_elements, known_sizes
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call
from modelgate.formats.common.typed_graphs import TypedRules
from modelgate.formats.coreml import operators
from modelgate.formats.coreml.network import NetworkLayer
from modelgate.formats.coreml.program import Operation
from modelgate.formats.coreml.shapes import layers, operations


class CoreMlRules(TypedRules):
    table = operations.RULES

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        details, kind = step.op.details, step.op.type
        if isinstance(details, NetworkLayer):
            step.inputs = layers.entered(step, details)
            if kind not in layers.RULES:
                raise UnknownOperatorError
            return layers.RULES[kind](step)
        if not isinstance(details, Operation):
            return [Fact()] * len(step.op.outputs)
        if kind == "const" or kind in operators.DECOMPRESSING:
            # They are worked out when the model is loaded, and so take no memory in an inference.
            return [Fact(is_weight=True)] * len(step.op.outputs)
        return super().infer(step, frame)

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        if isinstance(step.op.details, NetworkLayer):
            step.inputs = layers.entered(step, step.op.details)
        if operator.family == "branch":
            return control.branch(step, call, step.op.calls)
        if step.op.type == "while_loop":
            return control.while_loop(self, step, call, step.op.calls)
        if step.op.type != "loop":
            raise UnknownOperatorError
        return self._loop(step, call)

    def _loop(self, step: Step, call: Call) -> list[Fact]:
        name, first = step.op.calls[0], int(bool(step.attr("conditionVar")))
        start = [step[at] for at in range(1, len(step.inputs))]
        state, body = control.steady_state(step, lambda state: call(name, state, None), start, first)
        most = step.scalar(0) if step.has(0) else step.attr("maxLoopIterations")
        count = None if most is None else max(int(most), 0)
        if first and count is not None:
            names = zip(start, body.graph.inputs, body.graph.inputs, body.graph.outputs[1:], strict=False)
            variables = [trip_count.Variable(*keys) for keys in names]
            count = trip_count.count(self, variables, body, body.graph.outputs[0], body, count or None)
        graphs = self.model.graphs
        inside = wiring.reach(
            [name], lambda graph_name: (callee for op in graphs[graph_name].ops for callee in op.calls)
        )
        may_leave = any(
            op.type in ("loopBreak", "loopContinue") for graph_name in inside for op in graphs[graph_name].ops
        )
        step.frames, step.runs = (body,), None if count is None or may_leave else (count,)
        return state + body.outputs[first + len(state) :]

    def macs(self, step: Step, operator: Operator) -> int | None:
        kind = step.op.type
        if kind == "innerProduct" or (kind == "batchedMatmul" and step.attr("inputChannels")):
            return known_elements(step.result) * step.typed("inputChannels", int)
        if kind in ("matmul", "batchedMatmul"):
            sizes = known_sizes(step[0])
            is_transposed = step.attr("transposeA") or operations.setting(step, "transpose_x", False)
            return known_elements(step.result) * (sizes or [1])[-2 if is_transposed and sizes[1:] else -1]
        if kind == "einsum":
            shapes = [tuple(known_sizes(fact)) for fact in operations.arguments(step, "values")]
            return math.prod(
                size or 0 for size in products.einsum_terms(step.typed("equation", str), shapes)[2].values()
            )
        if operator.family == "recurrent" and isinstance(step.op.details, NetworkLayer):
            kernels = sum(known_elements(step[at]) for at in operator.kernels if step.has(at))
            return math.prod(known_sizes(step[0])[:2]) * kernels
        return None

    def window(self, step: Step) -> int:
        is_layer = isinstance(step.op.details, NetworkLayer)
        kernel = (step.attr("kernelSize") or (3, 3)) if is_layer else operations.numbers(step, "kernel_sizes")
        return products.pooled(kernel)
