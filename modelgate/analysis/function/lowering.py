"""Turns a model's operators into a flow, with the formulas of its dialect."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.function import formulas, rearranging
from modelgate.core import dtypes
from modelgate.core.facts import Frame, MisfitError, OperandError, Step, UnknownError
from modelgate.core.flow import INDICES, INPUTS, Flow, Node, Stored
from modelgate.core.flow_writer import FlowWriter
from modelgate.core.model import Graph, Port, Tensor, TensorKey
from modelgate.core.operators import INCIDENTAL_ATTRIBUTES, Operator

# Calls are inlined, and nested ones can multiply.
_VISITS_PER_OPERATOR, _LEAST_VISITS = 8, 20_000
_MOST_SETTING_ITEMS = 8
_INDEX_TYPES = ("int32", "int64", "bool", "string")
# These attributes say nothing about what an operator computes.
_INCIDENTAL = INCIDENTAL_ATTRIBUTES | {"name"}


def lower(analysis: Analysis, only: Container[TensorKey | None] | None = None) -> Flow | None:
    """Returns what one inference of a model computes, or None if it has no graph or too many calls to follow.

    With `only`, the operators that give other tensors are left out, and stand for some unknown data.
    """
    model = analysis.model
    if model.entry is None or not model.outputs:
        return None
    lowering = _Lowering(analysis, only)
    nodes: dict[TensorKey, int] = {}
    for index, port in enumerate(model.inputs or ()):
        if port.tensor is not None:
            nodes[port.tensor] = lowering.input(index, model.entry.tensor(port.tensor), port)
    if not lowering.run(lowering.shapes.entry, nodes):
        return None
    outputs = tuple(lowering.read(model.entry, nodes, port.tensor) for port in model.outputs)
    return Flow(lowering.flow.nodes, outputs, lowering.flow.stored)


class _Lowering:
    def __init__(self, analysis: Analysis, only: Container[TensorKey | None] | None) -> None:
        self._only = only
        self.shapes, self.flow = shapes.for_inference(analysis), FlowWriter()
        self._model, self._dialect = analysis.model, analysis.dialect
        self._formula = analysis.dialect.formulas()
        self._visits = _LEAST_VISITS + _VISITS_PER_OPERATOR * sum(analysis.model.op_counts.values())

    def input(self, index: int, tensor: Tensor, port: Port) -> int:
        stage = INDICES if port.dtype in _INDEX_TYPES else INPUTS
        node = self.flow.append(Node("input", (), stage, "", tensor.name, index))
        self.flow.label, self.flow.name = "scaling", port.name
        if scaling := self._dialect.input_scaling(port.name):
            shifts = self.flow.append(Node("constant", size=len(scaling[1]), numbers=scaling[1]))
            node = self.flow.node("add", formulas.affine(self.flow, node, scaling[0]), shifts)
        return self._quantized(node, tensor)

    def read(self, graph: Graph, nodes: dict[TensorKey, int], key: TensorKey | None) -> int:
        """Returns a tensor's node. One that no operator has written is a weight, or else a state."""
        if key is None:
            return self.flow.table()
        if key not in nodes:
            tensor = graph.tensor(key)
            if tensor.weight is None and self._only is not None and key in graph.producers:
                nodes[key] = self._carried()
            elif tensor.weight is None:
                nodes[key] = self.flow.table()
            else:
                # Tensors of several shapes may share one buffer.
                shape: Any = tensor.shape if tensor.weight.kind == "constant" else None
                is_sized = shape is not None and all(isinstance(size, int) for size in shape)
                own = tensor.quantization if tensor.quantization is not tensor.weight.quantization else None
                stored = Stored(tensor.weight, shape if is_sized else tensor.weight.shape, quantization=own)
                nodes[key] = self.flow.constant(stored)
        return nodes[key]

    def run(self, frame: Frame, nodes: dict[TensorKey, int]) -> bool:
        """Writes a graph's nodes, given those of its inputs. Returns False if there were too many calls to follow."""
        graph, flow = frame.graph, self.flow
        self._visits -= len(frame.steps) + 1
        only = self._only
        steps = (
            frame.steps
            if only is None
            else [step for step in frame.steps if step.op.outputs and step.op.outputs[0] in only]
        )
        for step in steps:
            op = step.op
            if self._visits < 0:
                return False
            if len(op.outputs) == 1 and (op.outputs[0] in nodes or graph.tensor(op.outputs[0] or "").weight):
                continue
            operands = [None if key is None else self.read(graph, nodes, key) for key in op.inputs]
            operator = self._dialect.describe(op)
            results = self._called(step, operator, operands, graph, nodes) if step.frames else None
            flow.step, flow.operands, flow.label, flow.name = step, operands, op.type, op.name
            if results is None:
                results = self._results(step, operator)
            elif operator.family != "call":
                results = self._other(step, [*flow.given, *results])
            for key, node in zip(op.outputs, results, strict=False):
                if key is not None:
                    nodes[key] = self._quantized(node, graph.tensors.get(key))
        return self._visits >= 0

    def _called(
        self,
        step: Step,
        operator: Operator,
        operands: Sequence[int | None],
        graph: Graph,
        outer: dict[TensorKey, int],
    ) -> list[int]:
        """Writes the graphs that an operator runs, and returns their results. A loop's body is written once."""
        results = []
        for frame in {frame.graph.name: frame for frame in step.frames}.values():
            inner = frame.graph
            nodes = {key: self.read(graph, outer, key) for key in step.op.captures}
            # A branch's first operand is its condition. A body starts from the last ones, if at all.
            skipped = 0 if operator.family == "call" else max(len(operands) - len(inner.inputs), 0)
            passed = dict(zip(inner.inputs, operands[skipped:], strict=False))
            for key in inner.inputs:
                operand = passed.get(key)
                if operand is None or not (operator.family == "call" or self.flow.is_constant(operand)):
                    operand = self._carried()
                nodes[key] = operand
            self.run(frame, nodes)
            results += [self.read(inner, nodes, key) for key in inner.outputs]
        return results

    def _carried(self) -> int:
        return self.flow.append(Node("carried", stage=INPUTS))

    def _results(self, step: Step, operator: Operator) -> list[int]:
        flow = self.flow
        first = step.outputs[0] if step.outputs else None
        is_constant = "reads_shape" in operator.traits or all(map(flow.is_constant, flow.given))
        value = first.value[0] if first and first.value and len(first.value) == len(step.outputs) == 1 else None
        # A stored number stays a weight, since it may be quantized.
        is_stored = operator.moves_only and flow.has(0) and flow[0] in flow.stored
        if is_constant and value is not None and not is_stored:
            return [flow.number(value)]
        if "reads_shape" in operator.traits:
            return [flow.table() for _ in step.op.outputs]
        formula = self._formula(step.op)
        try:
            # A malformed operator may lack what its formula relies on.
            if formula and not (step.problem and not step.is_foreign):
                found = formula(flow)
                return found if isinstance(found, list) else [found, *self._other(step, flow.given, 1)]
            return self._by_traits(step, operator)
        except (UnknownError, OperandError, MisfitError):
            return self._layer_or_other(step, operator)

    def _by_traits(self, step: Step, operator: Operator) -> list[int]:
        """Returns the results of an operator that has no formula, from its row in the dialect's table."""
        flow = self.flow
        if operator.activation in formulas.PLAIN_ACTIVATIONS and len(flow.given) == 1:
            return [formulas.activation(flow, flow[0], operator.activation)]
        if "transposes" in operator.traits and flow.is_constant(flow[0]):
            return [flow.table()]
        if "casts" in operator.traits and dtypes.is_float(step[0].dtype) and step.result.dtype in _INDEX_TYPES:
            raise UnknownError
        if operator.moves_only:
            return [rearranging.reshaped(flow, flow[0]), *(flow.table() for _ in step.op.outputs[1:])]
        raise UnknownError

    def _layer_or_other(self, step: Step, operator: Operator) -> list[int]:
        """Returns the results of an operator that is not understood. With a kernel, it can still be paired."""
        flow = self.flow
        places = operator.kernels or (range(1, len(flow.operands)) if operator.family == "recurrent" else ())
        given = (flow[at] for at in places if flow.has(at))
        kernel = next((node for node in given if flow.is_constant(node) and flow.nodes[node].kind == "table"), None)
        if kernel is None or not flow.has(operator.data) or flow.is_constant(flow[operator.data]):
            return self._other(step, flow.given)
        block = flow.layer(flow[operator.data], kernel, None, False, **_attributes(step))
        return self._other(step, [block])

    def _other(self, step: Step, operands: Sequence[int], first: int = 0) -> list[int]:
        """Writes a node of unknown meaning for each of an operator's outputs, from the index `first` on."""
        if first >= len(step.op.outputs):
            return []
        settings = _attributes(step)
        for at, fact in enumerate(step.inputs):
            if fact and fact.value and len(fact.value) <= _MOST_SETTING_ITEMS and not fact.adapts:
                settings[f"input {at}"] = _shown(fact.value)
        return [self.flow.node("other", *operands, size=at, **settings) for at in range(first, len(step.op.outputs))]

    def _quantized(self, node: int, tensor: Tensor | None) -> int:
        if tensor is None or tensor.quantization is None or len(tensor.quantization.scales) != 1:
            return node
        scale, zero_point = tensor.quantization.scales[0], next(iter(tensor.quantization.zero_points), 0)
        return formulas.quantized(self.flow, node, scale, zero_point, tensor.dtype)


def _attributes(step: Step) -> dict[str, Any]:
    """Returns an operator's attributes as text, under names that cannot be those of a formula's own settings."""
    attributes: Mapping[str, Any] = step.op.attributes
    found = {}
    for name, value in attributes.items():
        items = value if isinstance(value, tuple) else (value,)
        if name == "axis" and isinstance(value, int) and step.inputs and step.inputs[0] and step.inputs[0].rank:
            items = (value % step.inputs[0].rank,)
        is_plain = len(items) <= _MOST_SETTING_ITEMS and all(isinstance(item, int | float | str) for item in items)
        is_named = any(item in dtypes.BITS or item in step.op.calls for item in items) if is_plain else False
        if is_plain and not is_named and name not in _INCIDENTAL and not name.startswith("_"):
            found[f"attribute {name}"] = _shown(items)
    return found


def _shown(items: Sequence[Any]) -> str:
    # Three digits survive a conversion to float16.
    return ", ".join(f"{item:.3g}" if isinstance(item, float) else str(item)[:40] for item in items)
