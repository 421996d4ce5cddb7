"""The TensorFlow dialect: the families, traits and shape rules of its operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from modelgate.core.dialect import Dialect, Fault, Runtime
from modelgate.core.model import Graph, Op, Scaling, TensorKey, Weight
from modelgate.core.operators import PLAIN_CALL, Operator
from modelgate.formats.tensorflow import facts, operators, training, usage
from modelgate.formats.tensorflow.model import TensorFlowModel

if TYPE_CHECKING:
    from modelgate.core.activations import Probe
    from modelgate.core.flow_writer import Formula
    from modelgate.core.shape_rules import ShapeRules
    from modelgate.core.traces import Profiler


class TensorFlow(Dialect):
    name, stock_runtime = "tensorflow", "stock TensorFlow"
    runtime = Runtime("TensorFlow", "tensorflow", "tensorflow", "modelgate.formats.tensorflow.driver")
    runs_on_demand = has_libraries = True
    has_notes = False
    corrected_types = frozenset(
        "FractionalAvgPool FractionalMaxPool MatrixTriangularSolve SerializeIterator SparseReduceMax SparseReduceSum "
        "SparseToSparseSetOperation TruncateDiv UniqueWithCounts".split()
    )

    def describe_type(self, op_type: str) -> Operator:
        return operators.describe(op_type)

    def describe(self, op: Op) -> Operator:
        return PLAIN_CALL if op.calls and op.calls[0] == op.type else operators.describe(op.type)

    def is_saver(self, graph: Graph, op: Op) -> bool:
        return usage.is_saver(self.model, graph, op)

    def used_weights(self) -> Iterable[Weight]:
        return usage.used_weights(self.model)

    def in_training_mode(self, graph: Graph, op: Op) -> bool:
        if "dropout" in self.describe(op).traits:
            return training.drops(self.model, graph, op)
        return training.uses_batch_statistics(graph, op)

    def unsupported(self) -> Iterable[Op]:
        return (op for _, op in self.model.find_ops(lambda kind: not facts.is_stock(kind)) if op.type not in op.calls)

    def faults(self) -> Iterable[Fault]:
        from modelgate.formats.tensorflow.operands import faults

        yield from faults(self.model)
        if isinstance(self.model, TensorFlowModel) and self.model.format == "savedmodel":
            from modelgate.formats.tensorflow import resources

            yield from resources.faults(self.model)

    @property
    def trusts_stored_shapes(self) -> bool:
        """True, because `import_graph_def` refuses a graph whose `_output_shapes` contradict what it infers."""
        return True

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        from modelgate.formats.tensorflow.scales import scaling

        if op.type == "Dequantize" and len(op.inputs) == 3 and op.inputs[0] == key:
            yield scaling(self, graph, op)

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.tensorflow.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.formats.tensorflow.shapes.rules import TensorFlowRules

        return TensorFlowRules

    def probe(self) -> Probe:
        from modelgate.formats.tensorflow.probe import TensorFlowProbe

        return TensorFlowProbe(self.model)

    def profiler(self) -> Profiler:
        from modelgate.formats.tensorflow.profiler import TensorFlowProfiler

        return TensorFlowProfiler(self.model)
