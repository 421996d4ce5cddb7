"""Tables and paragraphs that fit the terminal."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby

from modelgate import display
from modelgate.analysis.shapes.facts import ALLOW
from modelgate.reporters.terminal import TERMINAL, columns, paint

SHORTEST_NAME = 20
_WORD = re.compile(r"[^/.]*[/.]|[^/.]+")
_MOST_WORDS = 40


def room(rows: Sequence[Sequence[str]], indent: str = "  ") -> int:
    """The width that the other columns leave to the first."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)][1:]
    return TERMINAL.get().width - len(indent) - sum(width + 2 for width in widths if width)


def fitted(rows: Sequence[Sequence[str]], align: str, indent: str = "  ") -> list[str]:
    """As `columns`, without empty ones, and with the names in the first shortened to fit. They keep their indent."""
    cells = [[display.inert(cell) for cell in row] for row in rows]
    width = max(room(cells, indent), SHORTEST_NAME)
    names = [row[0].lstrip(" ") for row in cells]
    uses = Counter(word for name in names if len(name) > width // 2 for word in set(_WORD.findall(name)))
    for row in cells:
        name = row[0].lstrip(" ")
        margin = min(len(row[0]) - len(name), width // 2)
        row[0] = " " * margin + _abridged(name, width - margin, uses)
    used = [place for place, column in enumerate(zip(*cells, strict=True)) if any(column)]
    return columns([[row[place] for place in used] for row in cells], "".join(align[place] for place in used), indent)


def _abridged(name: str, width: int, uses: Mapping[str, int]) -> str:
    """The scopes that most rows share go first, which leaves what tells this row from the others."""
    words = _WORD.findall(name) if len(name) > width else []
    shared = [at for at, word in enumerate(words) if uses[word] > 1] if len(words) <= _MOST_WORDS else []
    for at in sorted(shared, key=lambda at: -uses[words[at]])[: len(words) - 1]:
        words[at] = ""
        name = "".join("".join(run) if kept else "..." for kept, run in groupby(words, bool))
        name = re.sub(r"[./]\.\.\.", "...", name)
        if len(name) <= width:
            break
    return display.shorten(name, width)


def wrapped(text: str, indent: str = "  ", hanging: str = "  ") -> list[str]:
    width = max(TERMINAL.get().width, 40)
    lines = textwrap.wrap(
        display.inert(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )
    # A break can bring any word to the start of a line, where a CI runner looks for commands.
    return [display.inert(line) for line in lines]


def heading(path: str, facts: Sequence[str]) -> list[str]:
    """A model's path and a few facts, on one line if they fit."""
    title, rest = display.inert(path), display.inert(", ".join(facts))
    if len(title) + 2 + len(rest) <= TERMINAL.get().width:
        return [f"{paint(title, 'bold')}  {rest}"]
    return [paint(title, "bold"), *wrapped(rest, hanging="")]


def for_flags(cause: str) -> str:
    """A cause's remedy names the settings of a config. Outside the gate there are flags, and nothing to allow."""
    cause = cause.removesuffix(f"; {ALLOW}").removesuffix(f", or {ALLOW}")
    return cause.replace("set input-shapes", "set --input-shape").replace("check input-shapes", "check --input-shape")


def duration(micros: int) -> str:
    if micros < 1000:
        return f"{micros} us"
    return f"{micros / 1000:.3g} ms" if micros < 999_500 else f"{micros / 1e6:,.2f} s"


def count(value: int) -> str:
    """Exact while that is short."""
    for suffix, unit in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if value >= unit:
            return f"{value / unit:,.2f}{suffix}"
    return f"{value:,}"
