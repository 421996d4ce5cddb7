"""What ONNX's operators mean."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.analysis.graph import wiring
from modelgate.core.dialect import Dialect, Fault, Precision, Runtime
from modelgate.core.model import Graph, Model, Op, Scaling, TensorKey
from modelgate.core.operators import PLAIN_CALL, Operator
from modelgate.formats.onnx import operators, opsets, precision

if TYPE_CHECKING:
    from modelgate.core.activations import Probe
    from modelgate.core.flow_writer import Formula
    from modelgate.core.shape_rules import ShapeRules
    from modelgate.core.targets import Support
    from modelgate.core.traces import Profiler


class Onnx(Dialect):
    name, stock_runtime, fused_activation = "onnx", "the ONNX standard or ONNX Runtime", "activation"
    runtime = Runtime("ONNX Runtime", "onnxruntime", "onnxruntime", "modelgate.formats.onnx.driver")
    has_libraries = True
    corrected_types = frozenset({"com.microsoft::GroupQueryAttention"})

    def describe_type(self, op_type: str) -> Operator:
        return operators.describe(op_type)

    def describe(self, op: Op) -> Operator:
        return PLAIN_CALL if op.calls and opsets.calls_function(self.model, op) else operators.describe(op.type)

    def module_of(self, op: Op) -> str:
        """Returns an operator's module from its metadata, where PyTorch's newer exporter keeps it."""
        modules: list[str] = re.findall(r"'([^']*)'", op.details.notes.get("pkg.torch.onnx.name_scopes", ""))
        return modules[-2] if len(modules) > 1 else ""

    def in_training_mode(self, graph: Graph, op: Op) -> bool:
        if op.type != "Dropout":
            # Before opset 14, asking for the statistics is what selects training.
            return op.attributes.get("training_mode") == 1 or any(op.outputs[1:])
        ratio, training = wiring.given(op, 1), wiring.given(op, 2)
        if training is None or not self._is_set(graph, training):
            return False
        return ratio is None or self._is_set(graph, ratio) is not False

    def _is_set(self, graph: Graph, key: TensorKey) -> bool | None:
        """Says whether a scalar flag such as `training_mode` is nonzero or is a model input. None if it is computed."""
        graph, key = wiring.origin(self, graph, key)
        weight = graph.tensor(key).weight
        if weight and weight.values:
            return any(next(weight.values.read(8), b""))
        return True if graph is self.model.main and key in graph.inputs else None

    def weight_files(self) -> Sequence[str]:
        return [path for path in self.model.files if path != self.model.path]

    def unsupported(self) -> Iterable[Op]:
        return opsets.unsupported(self.model)

    def faults(self) -> Iterable[Fault]:
        from modelgate.formats.onnx import signatures

        yield from (faults := list(opsets.faults(self.model)))
        yield from signatures.faults(self.model, {fault.subject for fault in faults})
        yield from _repeated_names(self.model)

    def precision(self, *, unless_float: bool) -> Precision:
        found = Precision([], [], [])
        if not unless_float or precision.may_be_quantized(self.model):
            for graph in self.model.graphs.values():
                precision.classify(graph, found)
        return found

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        from modelgate.formats.onnx.scales import scalings

        return scalings(self, graph, op, op.inputs.index(key))

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.onnx.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.formats.onnx.shapes.rules import OnnxRules

        return OnnxRules

    def support(self) -> Support:
        from modelgate.formats.onnx.runtimes import support

        return support(self.model)

    def probe(self) -> Probe:
        from modelgate.formats.onnx.probe import OnnxProbe

        return OnnxProbe(self.model)

    def profiler(self) -> Profiler:
        from modelgate.formats.onnx.profiler import OnnxProfiler

        return OnnxProfiler(self.model)


def _repeated_names(model: Model) -> Iterator[Fault]:
    """Yields the operators that give a tensor a name which another of its graph already has."""
    for graph in model.graphs.values():
        outputs = [key for op in graph.ops for key in op.outputs if key is not None]
        if len({*outputs, *graph.inputs}) < len(outputs) + len(set(graph.inputs)):
            counts = Counter((*set(graph.inputs), *outputs))
            ops = [op for op in graph.ops if any(key is not None and counts[key] > 1 for key in op.outputs)]
            yield Fault("names", "gives a tensor whose name is taken", "give each tensor a name of its own", ops)
