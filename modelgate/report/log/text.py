"""A model's history for the terminal."""

from modelgate.core.display import inert
from modelgate.core.results.log import LogResult
from modelgate.report.log import _words
from modelgate.report.terminal import columns, page, paint


def render(result: LogResult) -> str:
    headings, rows = _words.rows(result)
    head, *table = columns([headings, *rows], "<<" + ">" * (len(headings) - 3) + "<")
    return page(
        [
            f"{paint(inert(result.path), 'bold')}  {_words.count(result)}",
            *(inert(f"  {trend}") for trend in _words.trends(result)),
            *("", paint(head, "dim"), *table),
            *(paint(inert(f"note: {note}"), "dim") for note in _words.notes(result)),
        ]
    )
