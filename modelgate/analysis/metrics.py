"""The metrics, each defined once. docs/metrics.md has the definitions in full."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis, Figure
from modelgate.core.errors import ReadError
from modelgate.core.model import Port, Weight
from modelgate.core.setup import MICROCONTROLLERS, Setup
from modelgate.core.units import BYTES, COUNT, Unit


class Metric(NamedTuple):
    name: str
    title: str
    unit: Unit
    definition: str
    measure: Callable[[Analysis], Figure]
    # Whether it takes shape inference, and so is computed only when asked for.
    needs_shapes: bool = False
    # Whether it follows from the files alone, and so is known even of a model that is not read.
    of_files: bool = False
    # Measured only for a rule or a setting that asks for it, even where all others are.
    on_request: bool = False
    # Whether a total can add it up over several models.
    has_sum: bool = True

    @property
    def key(self) -> str:
        """The metric's name as a config spells it, such as `file-bytes`."""
        return self.name.replace("_", "-")


def _file_bytes(analysis: Analysis) -> Figure:
    model = analysis.model
    parts = model.files.items if len(model.files) > 1 else _weights("bytes", model.weights).parts
    return Figure(model.file_bytes, parts=parts)


def _weights(amount: str, weights: Sequence[Weight]) -> Figure:
    return Figure(sum(map(attrgetter(amount), weights)), parts=lambda: list(map(attrgetter("name", amount), weights)))


def _all_weights(amount: str, analysis: Analysis) -> Figure:
    model = analysis.model
    return _weights(amount, model.weights)._replace(incomplete=next(iter(model.uncounted_weights), None))


def _variables(amount: str, analysis: Analysis) -> Figure:
    found = _weights(amount, [weight for weight in analysis.model.weights if weight.kind == "variable"])
    return found._replace(incomplete=next(iter(analysis.model.uncounted_variables), None))


def _optimizer_bytes(analysis: Analysis) -> Figure:
    return _weights("bytes", [weight for weight in analysis.model.weights if weight.role == "optimizer"])


def _ops(analysis: Analysis) -> Figure:
    model = analysis.model
    if not model.graphs:
        return Figure(None)
    return Figure(sum(len(graph.ops) for graph in model.graphs.values()), parts=lambda: model.op_counts.items())


def _of_trees(amount: str, analysis: Analysis) -> Figure:
    trees = analysis.model.tabular and analysis.model.tabular.trees
    return Figure(getattr(trees, amount) if trees else None)


def _computed(name: str, analysis: Analysis) -> Figure:
    if not analysis.model.graphs:
        return Figure(None)
    from modelgate.analysis.cost import inference

    found: Figure = getattr(inference, name)(analysis)
    return found


def _needing_shapes(name: str, title: str, unit: Unit, definition: str) -> Metric:
    return Metric(name, title, unit, definition, partial(_computed, name), needs_shapes=True)


def _for_target(name: str, analysis: Analysis) -> Figure:

    from modelgate.analysis import target_memory

    found: Figure = getattr(target_memory, name)(analysis)
    return found


def _on_request(name: str, title: str, definition: str) -> Metric:
    return Metric(name, title, BYTES, definition, partial(_for_target, name), on_request=True)


def _compressed_bytes(analysis: Analysis) -> Figure:
    from modelgate.analysis.compressed import compressed_bytes

    return compressed_bytes(analysis)


_ALL = (
    Metric("file_bytes", "file size", BYTES, "the size on disk of all the model's files", _file_bytes, of_files=True),
    Metric(
        "compressed_bytes",
        "compressed size",
        BYTES,
        "the size of the model's files once each is deflated, as in a zip",
        _compressed_bytes,
        of_files=True,
        on_request=True,
    ),
    Metric("params", "parameters", COUNT, "the number of elements in all weights", partial(_all_weights, "params")),
    Metric(
        "weight_bytes",
        "weight size",
        BYTES,
        "the size of all weights at their stored dtype",
        partial(_all_weights, "bytes"),
    ),
    Metric(
        "variable_params",
        "variable parameters",
        COUNT,
        "the number of elements in variables: those of TensorFlow and torch.export, and the entries of weights files",
        partial(_variables, "params"),
    ),
    Metric(
        "variable_bytes",
        "variable size",
        BYTES,
        "the size of variables: those of TensorFlow and torch.export, and the entries of weights files",
        partial(_variables, "bytes"),
    ),
    Metric(
        "optimizer_bytes",
        "optimizer state",
        BYTES,
        "the size of optimizer slots, step counts and hyperparameters",
        _optimizer_bytes,
    ),
    Metric("ops", "operators", COUNT, "the number of operators as stored, in all graphs", _ops),
    Metric("trees", "trees", COUNT, "the number of trees in an ensemble", partial(_of_trees, "count")),
    Metric("tree_nodes", "tree nodes", COUNT, "the number of splits and leaves", partial(_of_trees, "nodes")),
    Metric(
        "max_depth",
        "tree depth",
        COUNT,
        "the most splits on the way from a tree's root to a leaf",
        partial(_of_trees, "depth"),
        has_sum=False,
    ),
    _needing_shapes(
        "op_output_elements", "output elements", COUNT, "the number of elements that the main graph's operators give"
    ),
    _needing_shapes("macs", "MACs", COUNT, "the number of multiply-accumulates in one inference"),
    _needing_shapes("flops", "FLOPs", COUNT, "the number of arithmetic operations in one inference"),
    _needing_shapes(
        "peak_activation_bytes",
        "peak memory",
        BYTES,
        "the most memory that live tensors other than weights take at once, a lower bound on a runtime's",
    )._replace(has_sum=False),  # Models do not all reach their peak at once.
    _on_request("arena_bytes", "arena", "the smallest arena in which TFLite Micro allocates the model on its `target`"),
    _on_request("kv_cache_bytes", "key-value cache", "the size of a language model's key-value cache at its `context`"),
    _on_request("serving_bytes", "serving memory", "the size of a language model's weights and key-value cache"),
)
# The metric that a pointer records, so that it is known without the content.
RECORDED = "file_bytes"
METRICS = {metric.name: metric for metric in _ALL}


# The settings that ask for a metric.
_ASKED_BY = {
    "target": ("arena_bytes",),
    **dict.fromkeys(("context", "batch", "cache_dtype"), ("kv_cache_bytes", "serving_bytes")),
}


def measured_for(setup: Setup, metric: str) -> str:
    """Returns, as text, the settings that a metric depends on, such as the target or the context length.

    Two values of the metric are comparable only where this text is the same.
    """
    given = setup._replace(target=setup.target or MICROCONTROLLERS[0], batch=setup.batch or 1)
    return ", ".join(f"{key} {getattr(given, key)}" for key, names in _ASKED_BY.items() if metric in names)


def figure(analysis: Analysis, metric: str) -> Figure:
    is_known = analysis.format.is_read or METRICS[metric].of_files
    return analysis.once(METRICS[metric].measure) if is_known else Figure(None)


def figures(analysis: Analysis, *, everything: bool = False) -> dict[str, Figure]:
    """Returns the cheap metrics and any others already computed. With `everything`, it computes the costly ones too."""
    asked = analysis.setup.wanted.union(*(names for key, names in _ASKED_BY.items() if getattr(analysis.setup, key)))

    def is_wanted(metric: Metric) -> bool:
        if metric.on_request:
            return everything and metric.name in asked
        return everything or not metric.needs_shapes

    return {
        name: figure(analysis, name)
        for name, metric in METRICS.items()
        if is_wanted(metric) or analysis.has_done(metric.measure)
    }


def measure_for_show(analysis: Analysis) -> None:
    """Measures every metric for a changed model's row in the report. A failure is ignored, since no rule asked."""
    with contextlib.suppress(ReadError):
        figures(analysis, everything=True)


def outputs(analysis: Analysis) -> tuple[Port, ...] | None:
    """Returns the outputs, with inferred shapes where the file leaves them out."""
    model, graph = analysis.model, analysis.model.entry
    unsized = (port.tensor for port in model.outputs or () if port.shape is None and port.tensor is not None)
    if not (model.outputs_inferred or (graph and any(graph.tensor(key).may_be_unranked for key in unsized))):
        return model.outputs
    from modelgate.analysis.cost import inference

    return analysis.once(inference.inferred_outputs)
