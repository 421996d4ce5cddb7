"""Tables and paragraphs that fit the terminal."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from modelgate.core import display
from modelgate.core.causes import for_flags
from modelgate.report.terminal import TERMINAL, columns, paint

SHORTEST_NAME = 20
_WORD = re.compile(r"[^/.]*[/.]|[^/.]+")
_MOST_WORDS = 40


def room(rows: Sequence[Sequence[str]], indent: str = "  ") -> int:
    """Returns the width that the other columns leave to the first."""
    widths = [max(map(display.width, column)) for column in zip(*rows, strict=True)][1:]
    return TERMINAL.get().width - len(indent) - sum(width + 2 for width in widths if width)


def fitted(rows: Sequence[Sequence[str]], align: str, indent: str = "  ", shortest: int = SHORTEST_NAME) -> list[str]:
    """Returns a table as `columns` does, but drops empty columns, and shortens the names in the first to fit."""
    cells = [[display.inert(cell) for cell in row] for row in rows]
    width, names = max(room(cells, indent), shortest), [row[0] for row in cells]
    for row, name in zip(cells, shortened(names, width), strict=True):
        row[0] = name
    used = [place for place, column in enumerate(zip(*cells, strict=True)) if any(column)]
    return columns([[row[place] for place in used] for row in cells], "".join(align[place] for place in used), indent)


def shortened(indented: Sequence[str], width: int) -> list[str]:
    names = [name.lstrip(" ") for name in indented]
    uses = Counter(word for name in names if len(name) > width // 2 for word in set(_WORD.findall(name)))
    margins = (min(len(whole) - len(name), width // 2) for whole, name in zip(indented, names, strict=True))
    return [" " * margin + _abridged(name, width - margin, uses) for name, margin in zip(names, margins, strict=True)]


def _abridged(name: str, width: int, uses: Mapping[str, int]) -> str:
    """Shortens a name to a width by dropping the scopes that most rows share, which keeps what sets this row apart."""
    words = _WORD.findall(name) if display.width(name) > width else []
    shared = [at for at, word in enumerate(words[:-1]) if uses[word] > 1] if len(words) <= _MOST_WORDS else []
    for at in sorted(shared, key=lambda at: -uses[words[at]]):
        words[at] = ""
        shorter = "".join("".join(run) if kept else "..." for kept, run in groupby(words, bool))
        shorter = re.sub(r"[./]\.\.\.", "...", shorter)
        if display.width(shorter) <= width:
            return shorter
    cuts = (display.shorten(name, length) for length in range(width, width // 2, -1))
    return next((cut for cut in cuts if display.width(cut) <= width), display.shorten(name, width // 2))


def line_width() -> int:
    return max(TERMINAL.get().width, 40)


def wrapped(text: str, indent: str = "  ", hanging: str = "  ") -> list[str]:
    lines = textwrap.wrap(
        display.inert(text),
        line_width(),
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A break can bring any word to the start of a line, where a CI runner looks for commands.
    return [display.inert(line) for line in lines]


def heading(path: str, facts: Sequence[str]) -> list[str]:
    """Shows a model's path and a few facts, on one line if they fit."""
    title, rest = display.inert(path), display.inert(", ".join(facts))
    if display.width(f"{title}  {rest}") <= TERMINAL.get().width:
        return [f"{paint(title, 'bold')}  {rest}"]
    return [paint(title, "bold"), *wrapped(rest, hanging="")]


def caveat_lines(causes: Iterable[str], assumptions: Iterable[str]) -> list[str]:
    """Returns the lines that say why figures are incomplete and what they assume, with remedies given as flags."""
    incomplete = [f"incomplete: {for_flags(cause)}" for cause in dict.fromkeys(causes)]
    return incomplete + [f"assumed: {assumption}" for assumption in assumptions]


def caveats(causes: Iterable[str], assumptions: Iterable[str], indent: str = "  ") -> list[str]:
    return [paint(line, "yellow") for text in caveat_lines(causes, assumptions) for line in wrapped(text, indent)]


def duration(micros: int) -> str:
    if micros < 1000:
        return f"{micros} us"
    return f"{micros / 1000:.3g} ms" if micros < 999_500 else f"{micros / 1e6:,.2f} s"


def count(value: int) -> str:
    """Formats a count, exactly if that is short and rounded otherwise."""
    for suffix, unit in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if value >= unit:
            return f"{value / unit:,.2f}{suffix}"
    return f"{value:,}"
