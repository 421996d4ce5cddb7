"""A comparison as a page."""

from modelgate.core.results.diff import DiffResult
from modelgate.report import changes
from modelgate.report.html import comparison, parts
from modelgate.report.html.page import document, el


def render(result: DiffResult) -> str:
    old, new = result.old, result.new
    others = [name for name, value in new.metrics.items() if value != old.metrics.get(name, value)]
    shown = dict.fromkeys([*changes.HEADLINE_METRICS, *(name for name in others if name in ("ops", "optimizer_bytes"))])
    incomplete = [
        f"Incomplete {changes.title_of(metric)} of {side.path}: {cause}"
        for side in (old, new)
        for metric, cause in side.incomplete.items()
        if metric in shown
    ]
    return document(
        "diff",
        f"{old.path} → {new.path}",
        dict.fromkeys(filter(None, (old.format, new.format))),
        el("p.banner", result.summary[:1].upper() + result.summary[1:]),
        comparison.figures(old, new, shown),
        comparison.behaviour(result.behaviour, level=2) if result.behaviour else None,
        *comparison.explanation(result, level=2),
        parts.section("Notes", parts.bullets(dict.fromkeys([*result.notes, *incomplete]))),
    )
