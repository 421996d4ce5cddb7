"""A model's history as a page: a chart for each figure, with its budget as a line, and the table of versions."""

from xml.etree.ElementTree import Element

from modelgate.analysis.metrics import RECORDED
from modelgate.core.display import inert
from modelgate.core.results.log import LogResult, Revision
from modelgate.report import changes
from modelgate.report.html import parts
from modelgate.report.html.page import document, el, widget
from modelgate.report.html.parts import Cell, Column
from modelgate.report.log import _words


def render(result: LogResult) -> str:
    metrics, oldest, newest = _words.metrics(result), result.revisions[-1], result.revisions[0]
    # A figure that never moved needs no chart, unless there is a budget to show it against.
    charted = [
        name for name in metrics if name == RECORDED or name in result.budgets or len(set(_values(result, name))) > 1
    ]
    return document(
        "log",
        result.path,
        [_words.count(result), f"{oldest.date[:10]} to {newest.date[:10]}"],
        *(el("p.finding.warning", parts.sentence(note)) for note in _words.notes(result)),
        *(_chart(result, metric) for metric in charted),
        *(_score_chart(result, name) for name in _words.scores(result)),
        parts.section("Versions", _table(result, metrics)),
    )


def _values(result: LogResult, metric: str) -> list[float | None]:
    return [_value(revision, metric) for revision in result.revisions]


def _value(revision: Revision, metric: str) -> float | None:
    return revision.metrics[metric] if changes.shown(_words.side(revision), metric).says_something else None


def _chart(result: LogResult, metric: str) -> Element | None:
    limit, largest, unit = result.budgets.get(metric), result.largest_steps.get(metric), changes.unit_of(metric)
    points = [
        {
            **_point(revision, _value(revision, metric), _words.figure(revision, metric) or "unknown"),
            "step": _words.step(revision, earlier, metric),
            "isLargest": bool(largest and largest.commit == revision.commit),
        }
        for revision, earlier in _words.with_earlier(result)
    ]
    budget = None if limit is None else {"value": limit, "label": f"budget {unit.show(limit)}"}
    title = changes.title_of(metric)
    chart = widget("history", title=title, points=points[::-1], budget=budget)
    trend = changes.arrows(_words.trend(result, metric).removeprefix(f"{title} "))
    return parts.section(parts.sentence(title), chart, hint=trend)


def _score_chart(result: LogResult, name: str) -> Element | None:
    points = [
        _point(revision, revision.scores.get(name), _words.score(revision, name)) for revision in result.revisions
    ]
    limit = result.score_limits.get(name)
    line = None if limit is None else {"value": limit, "label": f"limit {limit:g}"}
    return parts.section(inert(name), widget("history", title=inert(name), points=points[::-1], budget=line))


def _point(revision: Revision, value: float | None, figure: str) -> dict[str, object]:
    about = {"name": inert(_words.name(revision)), "date": revision.date[:10], "subject": inert(revision.subject)}
    return {"value": value, "figure": figure, "step": "", "isLargest": False, **about}


def _table(result: LogResult, metrics: list[str]) -> Element | None:
    measured = _words.scores(result)
    columns = [
        Column("tag" if result.revisions[0].tag else "commit", "name"),
        Column("date", "number"),
        *(Column(changes.title_of(metric), "number") for metric in metrics),
        Column("change in size", "change"),
        *(Column(name, "number") for name in measured),
        Column("subject"),
    ]
    rows: list[list[Cell]] = []
    for age, (revision, earlier) in enumerate(_words.with_earlier(result)):
        step = _words.step(revision, earlier)
        growth = (_value(revision, RECORDED) or 0) - (_value(earlier, RECORDED) or 0) if earlier and step else None
        figures = ((_words.figure(revision, metric), _value(revision, metric)) for metric in metrics)
        date, subject = (revision.date[:10], -age), _words.description(revision, earlier)
        scores = ((_words.score(revision, name), revision.scores.get(name)) for name in measured)
        rows.append([_words.name(revision), date, *figures, (step, growth), *scores, subject])
    return parts.table("versions", columns, rows)
