"""A comparison as a page."""

from modelgate.core.results.diff import DiffResult
from modelgate.report import behaviour_words, changes
from modelgate.report.html import comparison, parts
from modelgate.report.html.page import document, el


def render(result: DiffResult) -> str:
    old, new, alarm = result.old, result.new, behaviour_words.alarm(result.behaviour)
    return document(
        "diff",
        f"{old.path} → {new.path}",
        [*dict.fromkeys(filter(None, (old.format, new.format))), *changes.shape_flags(result.input_shapes)],
        el("p.banner.fail", parts.sentence(alarm)) if alarm else None,
        el("p" if alarm else "p.banner", parts.sentence(result.summary, [layer.name for layer in result.layers])),
        comparison.figures(old, new, [row.metric for row in changes.telling_metrics(result)]),
        comparison.behaviour(result.behaviour, level=2) if result.behaviour else None,
        *comparison.explanation(result, level=2),
        parts.section("Notes", parts.bullets(changes.diff_notes(result))),
    )
