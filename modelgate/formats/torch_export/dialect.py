"""The dialect of exported programs: PyTorch's operators, subgraph calls, and shapes from stored expressions."""

from collections.abc import Callable, Iterable, Sequence

from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.dialect import Runtime
from modelgate.core.facts import Fact, Frame, Inferred, MisfitError, Step
from modelgate.core.flow_writer import Formula
from modelgate.core.model import Graph, Model, Op, TensorKey
from modelgate.core.operators import PLAIN_CALL, Operator
from modelgate.core.shape_rules import Call, ShapeRules
from modelgate.core.tables import each
from modelgate.formats.common import aten
from modelgate.formats.torch_export import sizes
from modelgate.formats.torch_export.graph import SymbolicGraph

_HIGHER_ORDER = {
    "cond": Operator("branch"),
    **each("while_loop map_impl scan associative_scan", Operator("loop")),
    **each("wrap wrap_with_set_grad_enabled wrap_with_autocast invoke_subgraph tag_activation_checkpoint", PLAIN_CALL),
}


class TorchExport(aten.Aten):
    name, stock_runtime = "aten", "PyTorch"
    runtime = Runtime("PyTorch", "torch", "torch", "modelgate.formats.torch_export.driver")

    def describe_type(self, op_type: str) -> Operator:
        return _HIGHER_ORDER.get(op_type.removeprefix("higher_order.")) or aten.describe(op_type)

    def module_of(self, op: Op) -> str:
        innermost = op.details.notes.get("nn_module_stack", "").rpartition(";")[2].split(",")
        return innermost[1] if len(innermost) > 2 else ""

    def unsupported(self) -> Iterable[Op]:
        found = self.model.find_ops(lambda kind: not (aten.is_stock(kind) or kind.startswith("higher_order.")))
        return (op for _, op in found)

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.common.aten_formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        return _Rules


class _Rules(aten.AtenRules):
    def __init__(self, model: Model, declared: bool, unsized: Sequence[Cause]) -> None:
        super().__init__(model, declared, unsized)
        # All graphs share the symbols, which the entry's inputs settle.
        self._symbols: dict[str, int] = {}
        self._misfit: str | None = None
        self._graph: Graph | None = None
        self._homes = {id(op): graph for graph in model.graphs.values() for op in graph.ops if op.calls}

    def holds(self, frame: Frame) -> bool:
        # A call may come before any other operator of the entry graph has shown its inputs.
        return not (frame.graph is self.model.entry and self._bind(frame))

    def infer(self, step: Step, frame: Frame) -> Inferred:
        if frame.graph is self.model.entry:
            self._bind(frame)
        if self._misfit:
            raise MisfitError(self._misfit)
        return [self._fact(frame.graph, key) for key in step.op.outputs]

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        arguments = {"call": step.inputs, "branch": step.inputs[1:]}.get(operator.family, ())
        bound = {"symbols": len(self._symbols)}
        step.frames = tuple(call(name, arguments, bound) for name in step.op.calls)
        if step.op.type.endswith((".map_impl", ".scan")) and len(step.frames) == 1:
            # What it goes over has one axis more than the body takes.
            inner = (step.frames[0].graph.tensor(key) for key in step.frames[0].graph.inputs)
            pairs = zip(step.given, inner, strict=False)
            over = next(
                (fact.shape for fact, own in pairs if fact.shape and len(fact.shape) > len(own.shape or ())), None
            )
            step.runs = (over[0],) if over and over[0] is not None else None
        return [self._fact(self._homes[id(step.op)], key) for key in step.op.outputs]

    def _bind(self, frame: Frame) -> bool:
        """Solves the size symbols from the entry graph's input shapes.

        Returns True if they had not been solved before.
        """
        graph = frame.graph
        if self._graph or not isinstance(graph, SymbolicGraph):
            return False
        self._graph = graph
        for key in graph.inputs:
            for own, size in zip(graph.sizes.get(key, ()), frame.facts[key].shape or (), strict=False):
                if isinstance(own, str) and size is not None:
                    self._symbols |= sizes.solve(own, size, self._symbols)
                wanted = sizes.evaluate(own, self._symbols) if isinstance(own, str) else own
                if None not in (size, wanted) and size != wanted:
                    self._misfit = (
                        f"as it was exported, {display.shorten(str(key))} needs a size of {wanted}, not {size}"
                    )
        return True

    def _fact(self, graph: Graph, key: TensorKey | None) -> Fact:
        if key is None or not isinstance(graph, SymbolicGraph) or key not in graph.sizes:
            return Fact()
        shape = tuple(
            sizes.evaluate(size, self._symbols) if isinstance(size, str) else size for size in graph.sizes[key]
        )
        return Fact(shape, cause=self.unsized[0] if None in shape and self.unsized else None)
