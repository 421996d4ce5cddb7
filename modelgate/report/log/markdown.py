"""A model's history as Markdown, for release notes or an issue."""

from modelgate.core.results.log import LogResult
from modelgate.report.log import _words
from modelgate.report.markdown_text import code, prose, table


def render(result: LogResult) -> str:
    headings, rows = _words.rows(result)
    cells = [[code(name), *map(prose, others)] for name, *others in rows]
    blocks = [
        f"### {code(result.path)}: {_words.count(result)}",
        "\n".join(f"- {prose(trend)}" for trend in _words.trends(result)),
        table(list(map(prose, headings)), "<<" + ">" * (len(headings) - 3) + "<", cells),
        "\n".join(f"- Note: {prose(note)}" for note in _words.notes(result)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
