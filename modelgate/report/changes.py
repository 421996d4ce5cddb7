"""How a change is put into words, for every format. What these give can hold a model's names, and is not escaped."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from modelgate.analysis.metrics import METRICS
from modelgate.core import display
from modelgate.core.results.check import ModelResult
from modelgate.core.results.diff import Attribution, DiffResult, Share, Side, VersionChange

# What a changed model's row shows.
HEADLINE_METRICS = (
    *("file_bytes", "compressed_bytes", "params", "macs"),
    *("peak_activation_bytes", "arena_bytes", "serving_bytes"),
)


class Shown(NamedTuple):
    # Empty on a side that does not have the figure.
    text: str = ""
    # False there, and for a lower bound of 0.
    says_something: bool = False


class MetricChange(NamedTuple):
    metric: str
    title: str
    old: Shown
    new: Shown
    # Both sides have the figure, and it differs.
    moved: bool
    # `+8.26 KB (+41.4%)`. Empty unless it moved, and for two lower bounds, whose difference bounds nothing.
    growth: str

    @property
    def change(self) -> str:
        return self.growth or ("unknown" if self.moved else "")


def side_of(model: ModelResult) -> Side:
    return Side(model.path, model.metrics, model.format, model.incomplete)


def unit_of(metric: str) -> str:
    # A saved result may come from a release with more metrics.
    return "bytes" if metric.endswith("_bytes") else "count"


def title_of(metric: str) -> str:
    return METRICS[metric].title if metric in METRICS else metric


def signed(difference: int, unit: str) -> str:
    return f"{'+' if difference > 0 else '-' if difference else ''}{display.amount(abs(difference), unit)}"


def growth(old: int, new: int, unit: str) -> str:
    if old == new:
        return ""
    share = f" ({'+' if new > old else '-'}{display.percent(abs(new - old), old)})" if old else ""
    return signed(new - old, unit) + share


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
        exact = bool(change) and display.amount(before or 0, unit) == display.amount(after or 0, unit)
        is_bound = any(side and metric in side.incomplete for side in (old, new))
        shown = _value(old, metric, exact), _value(new, metric, exact)
        rows.append(MetricChange(metric, title_of(metric), *shown, bool(change), "" if is_bound else change))
    return rows


def _value(side: Side | None, metric: str, exact: bool) -> Shown:
    value = side.metrics.get(metric) if side else None
    if side is None or value is None:
        return Shown()
    shown = (display.exact if exact else display.amount)(value, unit_of(metric))
    return Shown(f"at least {shown}", value != 0) if metric in side.incomplete else Shown(shown, True)


def telling_metrics(diff: DiffResult) -> list[MetricChange]:
    """Returns the headline metrics, and the others that moved. In a weights file, the variables are all the weights."""
    repeats = {"variable_params": "params", "variable_bytes": "weight_bytes"}
    sides = diff.old.metrics, diff.new.metrics
    own = (name for name in METRICS if name not in repeats or any(m.get(name) != m.get(repeats[name]) for m in sides))
    return [row for row in metric_changes(diff.old, diff.new, own) if row.moved or row.metric in HEADLINE_METRICS]


def lower_bounds(diff: DiffResult) -> Iterator[str]:
    """Yields why some of the figures are incomplete."""
    shown = [row.metric for row in telling_metrics(diff)]
    causes: dict[str, list[str]] = {}
    for metric, cause in {**diff.old.incomplete, **diff.new.incomplete}.items():
        if metric in shown:
            causes.setdefault(cause, []).append(title_of(metric))
    return (f"incomplete {', '.join(titles)}: {cause}" for cause, titles in causes.items())


def share_detail(share: Share, unit: str) -> str:
    if share.note or share.remainder:
        return share.note or ""
    return f"{display.amount(share.old, unit)} -> {display.amount(share.new, unit)}"


def attribution_title(attribution: Attribution) -> str:
    return f"{title_of(attribution.metric)} by {attribution.by}"


def operator_changes(diff: DiffResult) -> Iterator[tuple[str, str]]:
    """Yields each operator type or version, with what happened to it. What is new comes first."""
    for kind, count in sorted(diff.op_counts.items(), key=lambda item: (item[1].old > 0, item[0])):
        if not count.old:
            yield kind, f"new, {display.plural(count.new, 'use')}"
        else:
            yield kind, f"{count.old:,} -> {count.new:,}" if count.new else "no longer used"
    yield from ((each.name, version_change(each)) for each in diff.versions)


def version_change(change: VersionChange) -> str:
    what = "opset" if change.of == "opset" else "version"
    if change.old is None or change.new is None:
        return f"{what} {change.new} added" if change.old is None else f"{what} {change.old} dropped"
    return f"{what} {change.old} -> {change.new}"


def part_lines(diff: DiffResult) -> list[str]:
    """Returns a line for each key or group of tokens that changed. The summary names the files."""
    return [f"{each.name}: {detail}" for each in diff.parts for detail in each.details]
