"""What a format knows about its operators. Every default answer is "unknown", which a rule reports as unchecked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate.core.operators import UNKNOWN, Operator, Trait

if TYPE_CHECKING:
    from modelgate.core.activations import Probe
    from modelgate.core.flow_writer import Formula
    from modelgate.core.model import Graph, Model, Op, Scaling, TensorKey, Weight
    from modelgate.core.shape_rules import ShapeRules
    from modelgate.core.targets import Support
    from modelgate.core.traces import Profiler


class Runtime(NamedTuple):
    title: str
    # The module to import, and the package to install.
    module: str
    package: str
    # The module with the class `Driver` that drives it, in a process of its own.
    driver: str


class Precision(NamedTuple):
    # The operators that compute on activations which were quantized ahead of time.
    integer: list[Op]
    # The operators with integer weights and float activations.
    hybrid: list[Op]
    floating: list[Op]


class Fault(NamedTuple):
    """An operator type, or a set of them, that breaks the format's own rules or is newer than modelgate."""

    subject: str
    verdict: str
    remedy: str
    # None if it is about the model as a whole.
    ops: Sequence[Op] | None = None
    # False if some runtime may load it all the same, or if modelgate cannot tell.
    is_certain: bool = True


class Dialect:
    """A format's knowledge of one model's operators. What a plain check does not need is imported when asked for."""

    # The dialect's name, as a baseline stores it.
    name = "unknown"
    # The description of each operator type, and that of a type without a row.
    operators: Mapping[str, Operator] = {}
    unlisted = UNKNOWN
    # Whether only what the wanted outputs need is run, and not a whole graph.
    runs_on_demand = False
    # Whether a graph runs only if the main graph calls it.
    has_libraries = False
    # Whether the file numbers its tensors, in the order of `Graph.tensors`.
    numbers_tensors = False
    # Whether its operators can carry free text, such as a doc string.
    has_notes = True
    # The attribute that names an activation which is fused into an operator.
    fused_activation = ""
    # The name of the runtime that `unsupported` measures against.
    stock_runtime = ""
    # The bytes that a weights file may spend on each weight besides its values.
    weight_padding = 0
    # None if modelgate cannot run the format.
    runtime: Runtime | None = None

    # The operators that the first release sized wrongly, so that its baselines cannot be compared in compute.
    corrected_types: frozenset[str] = frozenset()

    def __init__(self, model: Model) -> None:
        self.model = model

    def describe_type(self, op_type: str) -> Operator:
        return self.operators.get(op_type, self.unlisted)

    def describe(self, op: Op) -> Operator:
        return self.describe_type(op.type)

    def types_with(self, *traits: Trait) -> set[str]:
        """Returns the model's operator types that have any of the traits."""
        return {kind for kind in self.model.op_counts if not self.describe_type(kind).traits.isdisjoint(traits)}

    def module_of(self, op: Op) -> str:
        """Returns the module that made an operator, where the exporter noted that apart from its name."""
        return ""

    def layer_names(self) -> Mapping[str, str]:
        """Returns the layer name to show for each operator whose stored name joins several layers' names."""
        return {}

    def buffer_of(self, graph: Graph, key: TensorKey) -> int | None:
        return None

    def is_saver(self, graph: Graph, op: Op) -> bool:
        """Says whether the framework added an operator to save and restore the model's variables."""
        return False

    def used_weights(self) -> Iterable[Weight] | None:
        """Returns the weights that the model uses, or None if those are simply what each graph's outputs depend on."""
        return None

    def weight_files(self) -> Sequence[str]:
        """Returns the paths of the model's files that hold nothing but weights."""
        return ()

    def input_scaling(self, name: str) -> tuple[float, tuple[float, ...]] | None:
        """Returns the factor, and the shift of each channel, that the runtime applies to an input before the graph."""
        return None

    def in_training_mode(self, graph: Graph, op: Op) -> bool:
        """Says whether an operator with the trait `dropout`, `batch_norm` or `keeps_average` is set to train."""
        return False

    def unsupported(self) -> Iterable[Op] | None:
        """Returns the operators that the stock runtime cannot run, or None if that is not known."""
        return None

    def faults(self) -> Iterable[Fault]:
        """Yields what breaks the format's own rules. By default that is stored operand types which must agree."""
        mixed: dict[tuple[str, str], list[Op]] = {}
        for graph, op in self.model.find_ops(self.types_with("one_type").__contains__):
            found = (self._operand_type(graph, key) for key in op.inputs if key is not None)
            if len(types := list(dict.fromkeys(filter(None, found)))) > 1:
                mixed.setdefault((op.type, " and ".join(types)), []).append(op)
        for (kind, names), ops in mixed.items():
            yield Fault(kind, f"has operands of different types, {names}", "convert it again", ops)

    def _operand_type(self, graph: Graph, key: TensorKey) -> str | None:
        """Returns a tensor's stored type, unless the operator that gives it would overrule that with its inputs'."""
        dtype, source = graph.tensor(key).dtype, graph.producers.get(key)
        if source and "one_type" in self.describe(source).traits:
            return dtype if any(graph.tensor(own).dtype == dtype for own in source.inputs if own is not None) else None
        return dtype

    @property
    def trusts_stored_shapes(self) -> bool:
        """Whether a runtime may refuse or misuse the shapes that the file stores for computed tensors."""
        return False

    def precision(self, *, unless_float: bool) -> Precision | None:
        """Returns the operators sorted into integer, hybrid and float, or None if the file does not decide that.

        With `unless_float`, a plainly float model may be left unsorted.
        """
        return None

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        """Yields the scales and zero points with which an operator dequantizes its weight input `key`.

        Raises UndecodableError if they cannot be found.
        """
        return iter(())

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.core.shape_rules import ShapeRules

        return ShapeRules

    def formulas(self) -> Callable[[Op], Formula | None]:
        """Returns the lookup of what each operator computes. One without a formula is judged by its traits alone."""
        return lambda op: None

    def support(self) -> Support | None:
        return None

    def probe(self) -> Probe | None:
        """Returns the object that locates the model's activation functions, or None if the format cannot be run."""
        from modelgate.core.activations import Probe

        return Probe(self.model) if self.runtime else None

    def profiler(self) -> Profiler:
        from modelgate.core.traces import Profiler

        return Profiler(self.model)
