"""The wording of a change, shared by all report formats. The text can hold a model's names, and is not escaped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from modelgate.analysis.metrics import METRICS
from modelgate.core import display
from modelgate.core.causes import for_flags
from modelgate.core.results.check import ModelResult
from modelgate.core.results.metrics import Side
from modelgate.core.units import COUNT, Unit

if TYPE_CHECKING:
    from modelgate.core.results.diff import Attribution, DiffResult, Share, VersionChange

# What a changed model's row shows.
HEADLINE_METRICS = (
    *("file_bytes", "compressed_bytes", "params", "trees", "macs"),
    *("peak_activation_bytes", "arena_bytes", "serving_bytes"),
)


class Shown(NamedTuple):
    # Empty on a side that does not have the figure.
    text: str = ""
    # Whether the text tells anything: False where the figure is absent or unknown.
    says_something: bool = False


class InterfaceLine(NamedTuple):
    text: str
    # The name of the input, output or weight that the line is about, if it is about one.
    name: str | None


class MetricChange(NamedTuple):
    metric: str
    title: str
    old: Shown
    new: Shown
    # Whether both sides have the figure, and it differs.
    moved: bool
    # `+8.26 KB (+41.4%)`. Empty unless it moved, and for two lower bounds, whose difference bounds nothing.
    growth: str

    @property
    def change(self) -> str:
        return self.growth or ("unknown" if self.moved else "")


def side_of(model: ModelResult) -> Side:
    return Side(model.path, model.metrics, model.format, model.incomplete)


def unit_of(metric: str) -> Unit:
    # A saved report may come from a release with more metrics. Their figures are shown as plain numbers.
    return METRICS[metric].unit if metric in METRICS else COUNT


def title_of(metric: str) -> str:
    return METRICS[metric].title if metric in METRICS else metric


def growth(old: float, new: float, unit: Unit) -> str:
    if old == new:
        return ""
    share = f" ({'+' if new > old else '-'}{display.percent(abs(new - old), old)})" if old else ""
    return unit.signed(new - old) + share


def metric_changes(old: Side | None, new: Side | None, metrics: Iterable[str] = HEADLINE_METRICS) -> list[MetricChange]:
    """Returns a row for each of these metrics that either side has."""
    rows = []
    for metric in metrics:
        before, after = (side.metrics.get(metric) if side else None for side in (old, new))
        if before is None and after is None:
            continue
        unit = unit_of(metric)
        change = "" if before is None or after is None else growth(before, after, unit)
        # Rounded sizes could look equal.
        exact = bool(change) and unit.show(before or 0) == unit.show(after or 0)
        is_bound = any(side and metric in side.incomplete for side in (old, new))
        sides = shown(old, metric, exact), shown(new, metric, exact)
        moved = bool(change) and any(side.says_something for side in sides)
        rows.append(MetricChange(metric, title_of(metric), *sides, moved, "" if is_bound else change))
    return rows


def shown(side: Side | None, metric: str, exact: bool = False) -> Shown:
    """Formats a figure as `12 KB`, `at least 12 KB` or `unknown`."""
    value = side.metrics.get(metric) if side else None
    if side is None or value is None:
        return Shown()
    if is_unknown(side, metric):
        return Shown("unknown")
    amount = unit_of(metric).exact(value) if exact else unit_of(metric).show(value)
    return Shown(f"at least {amount}" if metric in side.incomplete else amount, True)


def is_unknown(side: Side, metric: str) -> bool:
    """Says whether a metric is a lower bound so far off that it should be shown as unknown.

    Where shapes are missing and no product could be sized, a sum over tensors has only the arithmetic on shapes: 48 B,
    say, of a real 3 MB. A compiled model hides its products too, but its other tensors are real.
    """
    if metric not in side.incomplete:
        return False
    has_every_shape = "op_output_elements" in side.metrics and "op_output_elements" not in side.incomplete
    is_unsized = "macs" in side.incomplete and side.metrics.get("macs") == 0 and not has_every_shape
    return side.metrics.get(metric) == 0 or (is_unsized and metric in METRICS and METRICS[metric].needs_shapes)


def telling_metrics(diff: DiffResult) -> list[MetricChange]:
    """Returns the headline metrics, and the others that changed. A metric that only repeats another is left out."""
    repeats = {"variable_params": "params", "variable_bytes": "weight_bytes"}
    sides = diff.old.metrics, diff.new.metrics
    own = (name for name in METRICS if name not in repeats or any(m.get(name) != m.get(repeats[name]) for m in sides))
    return [row for row in metric_changes(diff.old, diff.new, own) if row.moved or row.metric in HEADLINE_METRICS]


def diff_notes(diff: DiffResult) -> list[str]:
    """Returns what `diff` says last: why figures are incomplete, and what they assume."""
    listed = [row.metric for row in telling_metrics(diff)]
    causes: dict[str, list[str]] = {}
    for metric, cause in {**diff.old.incomplete, **diff.new.incomplete}.items():
        if metric in listed:
            causes.setdefault(for_flags(cause), []).append(title_of(metric))
    incomplete = [f"incomplete {', '.join(titles)}: {cause}" for cause, titles in causes.items()]
    given = [f"measured with {' '.join(shape_flags(diff.input_shapes))}"] if diff.input_shapes else []
    return [*incomplete, *given, *diff.notes]


def shape_flags(input_shapes: Mapping[str, Sequence[int]] | None) -> list[str]:
    return [f"--input-shape {name}={','.join(map(str, sizes))}" for name, sizes in (input_shapes or {}).items()]


def interface_lines(diff: DiffResult) -> list[InterfaceLine]:
    """Returns a line for each change. Weights that changed in the same way share one."""
    groups = [change.group for change in diff.interface]
    shared = {
        group: InterfaceLine(f"{count:,} {group}", None)
        for group, count in Counter(groups).items()
        if group and count > 1
    }
    lines = (
        shared.get(group or "") or InterfaceLine(str(change), change.name)
        for change, group in zip(diff.interface, groups, strict=True)
    )
    return list(dict.fromkeys(lines))


def arrows(text: str) -> str:
    """Replaces `->` with an arrow character, for the report formats that are not limited to ASCII."""
    return text.replace("->", "→")


def share_detail(share: Share, unit: Unit) -> str:
    if share.note or share.remainder:
        return share.note or ""
    return f"{unit.show(share.old)} -> {unit.show(share.new)}"


def attribution_title(attribution: Attribution) -> str:
    return f"{title_of(attribution.metric)} by {attribution.by}"


def operator_changes(diff: DiffResult) -> Iterator[tuple[str, str]]:
    """Yields each operator type or version, with what happened to it. What is new comes first."""
    for kind, count in sorted(diff.op_counts.items(), key=lambda item: (item[1].old > 0, item[0])):
        if not count.old:
            yield kind, f"new, {display.plural(count.new, 'use')}"
        else:
            yield kind, f"{count.old:,} -> {count.new:,}" if count.new else "no longer used"
    yield from ((change.name, version_change(change)) for change in diff.versions)


def version_change(change: VersionChange) -> str:
    what = "opset" if change.of == "opset" else "version"
    if change.old is None or change.new is None:
        return f"{what} {change.new} added" if change.old is None else f"{what} {change.old} dropped"
    return f"{what} {change.old} -> {change.new}"


def part_lines(diff: DiffResult) -> list[str]:
    """Returns a line for each key or group of tokens that changed. The summary names the files."""
    return [f"{change.name}: {detail}" for change in diff.parts for detail in change.details]
