"""What OpenVINO's operators mean."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.analysis.graph import wiring
from modelgate.core.dialect import Dialect, Precision, Runtime
from modelgate.core.model import Graph, Op, Scaling, TensorKey, Weight
from modelgate.core.operators import Operator
from modelgate.formats.common import precision
from modelgate.formats.openvino import operators
from modelgate.formats.openvino.graph import IrLayer

if TYPE_CHECKING:
    from modelgate.core.flow_writer import Formula
    from modelgate.core.shape_rules import ShapeRules

_DECOMPRESSION = Operator("quantization")


def _decompresses(op: Op) -> bool:
    return isinstance(op.details, IrLayer) and op.details.decompresses


class OpenVino(Dialect):
    name, stock_runtime, operators = "openvino", "OpenVINO without extensions", operators.TABLE
    runtime = Runtime("OpenVINO", "openvino", "openvino", "modelgate.formats.openvino.driver")

    def describe(self, op: Op) -> Operator:
        return _DECOMPRESSION if _decompresses(op) else self.describe_type(op.type)

    def weight_files(self) -> Sequence[str]:
        return [path for path in self.model.files if path != self.model.path]

    def unsupported(self) -> Iterable[Op]:
        return (op for _, op in self.model.find_ops(lambda kind: kind not in self.operators))

    def precision(self, *, unless_float: bool) -> Precision:
        return precision.of_products(self, "FakeQuantize")

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        from modelgate.analysis.weights.scales import spread_over, stored_weight
        from modelgate.core.errors import UndecodableError
        from modelgate.core.facts import whole

        def operand(op: Op) -> tuple[Weight, tuple[int, ...]]:
            source = wiring.given(op, 1)
            if (cast := wiring.producer(graph, source)) and cast.type == "Convert":
                source = wiring.given(cast, 0)
            return stored_weight(self, graph, source), whole(graph.tensor(source or "").shape)

        if op.type != "Multiply" or op.inputs[0] != key or not _decompresses(op):
            return
        (scales, groups), before = operand(op), graph.producers[key]
        zero_points, own_groups = operand(before) if before.type == "Subtract" else ((), groups)
        if isinstance(zero_points, Weight) and zero_points.params > 1 and zero_points.params != scales.params:
            raise UndecodableError(f"its zero points of {list(own_groups)} differ in shape from its scales")
        yield spread_over(whole(graph.tensor(key).shape), groups, Scaling(scales, zero_points))

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.openvino.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.formats.openvino.rules import OpenVinoRules

        return OpenVinoRules
