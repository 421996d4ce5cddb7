"""This module picks the shape rule for a TFLite operator, and follows calls into subgraphs."""

import math
from collections.abc import Callable, Mapping

from modelgate.analysis.shapes import control
from modelgate.analysis.shapes.algebra import axis_of
from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.facts import Dims, Fact, Frame, Inferred, Step, UnknownOperatorError, known_elements, known_sizes
from modelgate.core.model import Op, Tensor, TensorKey
from modelgate.core.operators import Operator
from modelgate.core.shape_rules import Call, ShapeRules
from modelgate.formats.tensorflow.shapes import rules as tensorflow
from modelgate.formats.tflite import shapes
from modelgate.formats.tflite.model import TfliteModel
from modelgate.formats.tflite.operators import FLEX


class TfliteRules(ShapeRules):
    model: TfliteModel

    def infer(self, step: Step, frame: Frame) -> Inferred | None:
        kind = step.op.type
        if kind in self.model.custom_types and kind in shapes.XNNPACK_RULES:
            return shapes.XNNPACK_RULES[kind](step)
        if kind in self.model.custom_types or kind.startswith("BUILTIN_"):
            raise UnknownOperatorError(*shapes.custom_outputs(step))
        rule = tensorflow.WHEN_RUN.get(kind.removeprefix(FLEX)) if kind.startswith(FLEX) else shapes.RULES.get(kind)
        return rule(step) if rule else None

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        op = step.op
        if operator.family == "call":
            return control.function(step, call)
        if operator.family == "branch":
            return control.branch(step, call, op.calls, by_index=op.type.endswith("CASE"))
        if operator.family == "loop":
            return control.while_loop(self, step, call, op.calls)
        if not self._is_builtin(op):
            raise UnknownOperatorError
        # CALL_ONCE prepares the model, and is no part of an inference.
        step.frames = () if op.type == "CALL_ONCE" else tuple(call(name, (), None) for name in op.calls)
        return []

    def is_unranked(self, step: Step, tensor: Tensor, inferred: Dims | None) -> bool:
        if tensor.dtype in ("resource", "variant"):
            return False
        return bool(inferred is not None or not self._is_builtin(step.op) or step.op.calls or step.inherited_cause())

    def state(self, fact_of: Callable[[str, TensorKey], Fact]) -> Mapping[str, Fact]:
        """Returns the shape of each resource variable.

        A variable stores none, so it is as large as the largest tensor that is read from it or assigned to it.
        """
        found: dict[str, Fact] = {}
        for graph, handle in self.model.find_ops("VAR_HANDLE".__eq__):
            name = "/".join(filter(None, map(handle.attributes.get, ("container", "shared_name")))) or handle.name
            found.setdefault(name, Fact(cause=Cause(f"the size of the variable {display.shorten(name)} is not known")))
            for op in (user for key in handle.outputs if key is not None for user in graph.consumers.get(key, ())):
                keys = {"READ_VARIABLE": op.outputs, "ASSIGN_VARIABLE": op.inputs[1:]}.get(op.type, ())
                for fact in (fact_of(graph.name, key) for key in keys if key is not None):
                    if fact.elements is not None and fact.elements >= (found[name].elements or 0):
                        found[name] = Fact(fact.shape, dtype=fact.dtype)
        return found

    def macs(self, step: Step, operator: Operator) -> int | None:
        """Returns an operator's multiply-accumulates: its output's elements times some axes of one input."""
        if step.op.type == "FULLY_CONNECTED":
            sizes = known_sizes(step[1])[-1:]
        elif step.op.type == "STABLEHLO_DOT_GENERAL":
            data = known_sizes(step[0])
            sizes = [data[axis_of(axis, len(data))] for axis in step.attr("lhs_contracting_dimensions", ())]
        elif step.op.type == "STABLEHLO_CONVOLUTION":
            sizes = known_sizes(step[1])
            del sizes[axis_of(step.typed("kernel_output_feature_dimension", int), len(sizes))]
        else:
            return None
        return known_elements(step.result) * math.prod(sizes)

    def window(self, step: Step) -> int:
        if step.op.type.startswith(FLEX):
            return math.prod(step.integers("ksize"))
        return step.typed("filter_width", int) * step.typed("filter_height", int)

    def _is_builtin(self, op: Op) -> bool:
        return op.type not in self.model.custom_types and not op.type.startswith(FLEX)
