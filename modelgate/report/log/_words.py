"""The wording that the reports of a history share. The text can hold names and commit subjects, and is not escaped."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from modelgate.analysis.metrics import METRICS, RECORDED
from modelgate.core import display
from modelgate.core.causes import for_flags
from modelgate.core.results.log import LogResult, Revision
from modelgate.core.results.metrics import Side
from modelgate.report import changes


def metrics(result: LogResult) -> list[str]:
    """Returns the metrics to show: the headline ones and those with a budget, if some revision has them."""
    wanted = (name for name in METRICS if name in changes.HEADLINE_METRICS or name in result.budgets)
    return [
        name
        for name in wanted
        if any(changes.shown(side(revision), name).says_something for revision in result.revisions)
    ]


def scores(result: LogResult) -> list[str]:
    return list(dict.fromkeys(score for revision in result.revisions for score in revision.scores))


def score(revision: Revision, name: str) -> str:
    return display.score(revision.scores[name], False) if name in revision.scores else "unknown"


def side(revision: Revision) -> Side:
    return Side(revision.path, revision.metrics, revision.format, revision.incomplete)


def name(revision: Revision) -> str:
    return revision.tag or revision.commit[:8]


def with_earlier(result: LogResult) -> Iterator[tuple[Revision, Revision | None]]:
    """Yields each revision, newest first, with the one before it."""
    return zip_longest(result.revisions, result.revisions[1:])


def figure(revision: Revision, metric: str) -> str:
    return changes.shown(side(revision), metric).text or ("unknown" if revision.error else "")


def step(revision: Revision, earlier: Revision | None, metric: str = RECORDED) -> str:
    rows = changes.metric_changes(side(earlier), side(revision), [metric]) if earlier else []
    return rows[0].growth if rows else ""


def description(revision: Revision, earlier: Revision | None) -> str:
    moved = f" (was {earlier.path})" if earlier and earlier.path != revision.path else ""
    return textwrap.shorten(revision.subject, 72, placeholder="...") + moved


def trends(result: LogResult) -> Iterator[str]:
    """Yields a sentence for the size, and for each other shown metric that moved or has a budget."""
    for metric in metrics(result):
        if metric == RECORDED or metric in result.budgets or metric in result.largest_steps:
            yield trend(result, metric)


def trend(result: LogResult, metric: str) -> str:
    known = [revision for revision in result.revisions if changes.shown(side(revision), metric).says_something]
    unit, (row,) = changes.unit_of(metric), changes.metric_changes(side(known[-1]), side(known[0]), [metric])
    course = f"{row.old.text} -> {row.new.text}" if row.moved else row.new.text
    facts = [f"{row.title} {course}{f', {row.growth}' if row.growth else ''}"]
    if (largest := result.largest_steps.get(metric)) and known[2:]:
        at = next(revision for revision in result.revisions if revision.commit == largest.commit)
        facts.append(f"the largest step is {unit.signed(largest.amount)} at {name(at)}")
    if (limit := result.budgets.get(metric)) is not None:
        used = f"{display.percent(known[0].metrics[metric] or 0, limit)} of " if limit else ""
        facts.append(f"{used}its budget of {unit.show(limit)}")
    return "; ".join(facts)


def notes(result: LogResult) -> Sequence[str]:
    errors = Counter(revision.error for revision in result.revisions if revision.error)
    found = [f"{display.plural(count, 'version')} not read: {error}" for error, count in errors.items()]
    shown = [metric for metric in changes.HEADLINE_METRICS if metric in result.revisions[0].incomplete]
    causes = dict.fromkeys(for_flags(result.revisions[0].incomplete[metric]) for metric in shown)
    return [*found, *(f"incomplete: {cause}" for cause in causes), *result.notes]


def rows(result: LogResult) -> tuple[list[str], list[list[str]]]:
    """Returns a table's headings and rows: the commit, its date, the size and its step, other figures, the subject."""
    others = [metric for metric in metrics(result) if metric != RECORDED]
    first = "tag" if result.revisions[0].tag else "commit"
    measured = scores(result)
    headings = [
        first,
        "date",
        changes.title_of(RECORDED),
        "change",
        *map(changes.title_of, others),
        *measured,
        "subject",
    ]
    return headings, [
        [
            *(name(revision), revision.date[:10], figure(revision, RECORDED), step(revision, earlier)),
            *(figure(revision, metric) for metric in others),
            *(score(revision, key) for key in measured),
            description(revision, earlier),
        ]
        for revision, earlier in with_earlier(result)
    ]


def count(result: LogResult) -> str:
    return display.plural(len(result.revisions), "tag" if result.revisions[0].tag else "version")
