"""The wording that `inspect`'s text and HTML reports share. It can hold a model's names, and is not escaped."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.metrics import Side
from modelgate.core.units import BYTES
from modelgate.formats.registry import format_named
from modelgate.report import changes

NO_MATCH = "nothing matches: a glob must match the whole name, as in --match '*dense*'"
# Metrics that are left out when they are zero, or equal to the metric named here.
_SAME_AS = {"variable_params": "params", "variable_bytes": "weight_bytes", "optimizer_bytes": ""}
# The sum of the `--ops` listing, which shows it.
_NOT_IN_SUMMARY = "op_output_elements"


class ShownFigure(NamedTuple):
    title: str
    text: str
    # The exact bytes of a size that was rounded.
    exact: str


def facts(result: InspectResult) -> list[str]:
    found = [result.format]
    if len(result.files) > 1:
        found.append(f"{len(result.files)} files")
    if result.tags:
        found.append(f"tags {','.join(result.tags)}")
    if "" in result.opsets:
        found.append(f"opset {result.opsets['']}")
    known = [(title, result.metadata.get(key)) for key, title in format_named(result.format).headline.items()]
    found += [f"{title} {display.shorten(value, 40)}" for title, value in known if value]
    if result.library:
        found.append(display.shorten(f"{result.library} {result.library_version or ''}".rstrip(), 40))
    return found + changes.shape_flags(result.input_shapes)


def task(result: InspectResult) -> list[tuple[str, str]]:
    """Returns what a tabular model is and predicts, as titles and texts."""
    rows = {"estimator": result.estimator, "objective": result.objective}
    if result.classes:
        rows[f"{len(result.classes):,} classes"] = display.listing(result.classes, 6)
    return [(title, display.shorten(text, 100)) for title, text in rows.items() if text]


def feature_rows(result: InspectResult) -> list[tuple[str, str, str, str]]:
    """Returns each feature's name, type, share of the trees' use, and categories."""
    return [
        (
            f"column {index}" if feature.name is None else feature.name,
            feature.type or "",
            "" if feature.importance is None else display.share(feature.importance),
            display.listing(feature.categories or (), 4),
        )
        for index, feature in enumerate(result.features or ())
    ]


def is_unknown(result: InspectResult, metric: str) -> bool:
    return changes.is_unknown(_side(result), metric)


def figures(result: InspectResult) -> Iterator[ShownFigure]:
    for metric, value in result.metrics.items():
        is_dull = metric in _SAME_AS and value in (0, result.metrics.get(_SAME_AS[metric]))
        if value is not None and not is_dull and metric != _NOT_IN_SUMMARY:
            shown = changes.shown(_side(result), metric)
            is_rounded = shown.says_something and changes.unit_of(metric) is BYTES and value >= 1000
            yield ShownFigure(changes.title_of(metric), shown.text, BYTES.exact(value) if is_rounded else "")


def notes(result: InspectResult) -> list[str]:
    known = (metric for metric in result.notes if result.metrics[metric] and not is_unknown(result, metric))
    return [f"{changes.title_of(metric)}: {result.notes[metric]}" for metric in known]


def causes(result: InspectResult) -> list[str]:
    return [cause for metric, cause in result.incomplete.items() if metric != _NOT_IN_SUMMARY]


def _side(result: InspectResult) -> Side:
    return Side(result.path, result.metrics, result.format, result.incomplete)


def preprocessing(result: InspectResult) -> list[Sequence[str]]:
    """Returns a row for each input that the model says how to prepare: its name, and the steps."""
    return [
        (name or "in the metadata", "; ".join(f"{step} {value}" for step, value in steps.items()))
        for name, steps in (result.preprocessing or {}).items()
    ]
