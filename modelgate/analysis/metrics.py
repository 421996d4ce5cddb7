"""The metrics, each defined once. docs/metrics.md has the definitions in full."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar

from modelgate.core.model import Model, Port, Weight

T = TypeVar("T")
InputShapes = Mapping[str, tuple[int, ...]]


class Figure(NamedTuple):
    # None where the format cannot have the metric.
    value: int | None
    # The cause and the remedy, when the value is only a lower bound.
    incomplete: str | None = None
    # What the value is made of, by name.
    parts: Callable[[], Iterable[tuple[str, int]]] = tuple
    # What a reader should know about the value.
    note: str | None = None


class Metric(NamedTuple):
    name: str
    title: str
    unit: Literal["bytes", "count"]
    definition: str
    measure: Callable[[Analysis], Figure]
    # Computed only when asked for, because it takes shape inference.
    needs_shapes: bool = False

    @property
    def key(self) -> str:
        """As a config spells it."""
        return self.name.replace("_", "-")


class Analysis:
    """A model at given input sizes. Each thing is worked out once, when it is first asked for."""

    def __init__(self, model: Model, input_shapes: InputShapes | None = None) -> None:
        self.model = model
        self.input_shapes = input_shapes or {}
        self.assumptions: list[str] = []
        self._known: dict[Callable[[Analysis], Any], Any] = {}

    def once(self, work: Callable[[Analysis], T]) -> T:
        if work not in self._known:
            self._known[work] = work(self)
        result: T = self._known[work]
        return result

    def figure(self, metric: str) -> Figure:
        return self.once(METRICS[metric].measure)

    def figures(self, *, everything: bool = False) -> dict[str, Figure]:
        """The cheap metrics, and the others that were asked for so far."""
        return {
            name: self.figure(name)
            for name, metric in METRICS.items()
            if everything or not metric.needs_shapes or metric.measure in self._known
        }

    @property
    def outputs(self) -> tuple[Port, ...] | None:
        if not self.model.outputs_inferred:
            return self.model.outputs
        from modelgate.analysis import compute

        return self.once(compute.inferred_outputs)


def _file_bytes(analysis: Analysis) -> Figure:
    model = analysis.model
    parts = model.files.items if len(model.files) > 1 else _weights("bytes", analysis).parts
    return Figure(model.file_bytes, parts=parts)


def _weights(amount: str, analysis: Analysis, wanted: Callable[[Weight], bool] = lambda weight: True) -> Figure:
    parts = [(weight.name, getattr(weight, amount)) for weight in analysis.model.weights if wanted(weight)]
    return Figure(sum(size for _, size in parts), parts=lambda: parts)


def _all_weights(amount: str, analysis: Analysis) -> Figure:
    return _weights(amount, analysis)._replace(incomplete=next(iter(analysis.model.uncounted_weights), None))


def _variables(amount: str, analysis: Analysis) -> Figure:
    figure = _weights(amount, analysis, lambda weight: weight.kind == "variable")
    unsized = (cause for cause in analysis.model.uncounted_weights if "variable" in cause)
    return figure._replace(incomplete=next(unsized, None))


def _optimizer_bytes(analysis: Analysis) -> Figure:
    return _weights("bytes", analysis, lambda weight: weight.role == "optimizer")


def _ops(analysis: Analysis) -> Figure:
    model = analysis.model
    if not model.graphs:
        return Figure(None)
    return Figure(sum(len(graph.ops) for graph in model.graphs.values()), parts=lambda: model.op_counts.items())


def _computed(name: str, analysis: Analysis) -> Figure:
    if not analysis.model.graphs:
        return Figure(None)
    from modelgate.analysis import compute

    figure: Figure = getattr(compute, name)(analysis)
    return figure


def _needing_shapes(name: str, title: str, unit: Literal["bytes", "count"], definition: str) -> Metric:
    return Metric(name, title, unit, definition, partial(_computed, name), needs_shapes=True)


_ALL = (
    Metric("file_bytes", "file size", "bytes", "the size on disk of all the model's files", _file_bytes),
    Metric("params", "parameters", "count", "the number of elements in all weights", partial(_all_weights, "params")),
    Metric(
        "weight_bytes",
        "weight size",
        "bytes",
        "the size of all weights at their stored dtype",
        partial(_all_weights, "bytes"),
    ),
    Metric(
        "variable_params",
        "variable parameters",
        "count",
        "the number of elements in TensorFlow variables and in the entries of weights files",
        partial(_variables, "params"),
    ),
    Metric(
        "variable_bytes",
        "variable size",
        "bytes",
        "the size of TensorFlow variables and of the entries of weights files",
        partial(_variables, "bytes"),
    ),
    Metric(
        "optimizer_bytes",
        "optimizer state",
        "bytes",
        "the size of optimizer slots, step counts and hyperparameters",
        _optimizer_bytes,
    ),
    Metric("ops", "operators", "count", "the number of operators as stored, in all graphs", _ops),
    _needing_shapes(
        "op_output_elements", "output elements", "count", "the number of elements that the main graph's operators give"
    ),
    _needing_shapes("macs", "MACs", "count", "the number of multiply-accumulates in one inference"),
    _needing_shapes("flops", "FLOPs", "count", "the number of arithmetic operations in one inference"),
    _needing_shapes(
        "peak_activation_bytes",
        "peak memory",
        "bytes",
        "the most memory that live tensors other than weights take at once, a lower bound on a runtime's",
    ),
)
METRICS: Mapping[str, Metric] = {metric.name: metric for metric in _ALL}
