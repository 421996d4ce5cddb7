"""Colour and columns for plain text, cheap enough to import for every check."""

import re
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from modelgate.core.display import inert, padded, width

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


class Terminal(NamedTuple):
    """The width and colour support of the output. The default, for files and pipes, gives the same bytes everywhere."""

    color: bool = False
    width: int = 100
    unicode: bool = True


TERMINAL: ContextVar[Terminal] = ContextVar("terminal", default=Terminal())  # noqa: B039


def paint(text: str, style: str) -> str:
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if TERMINAL.get().color and text else text


def columns(rows: Sequence[Sequence[str]], align: str, indent: str = "  ") -> list[str]:
    """Pads each column to its widest cell. `align` has `<` or `>` for each. Cells may be untrusted."""
    cells = [[inert(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(padded, row, widths, align))).rstrip() for row in cells]


def page(lines: Iterable[str]) -> str:
    """Joins lines into a page.

    A narrow terminal gets long lines wrapped, while files and logs get them whole, to be searched.
    """
    room = TERMINAL.get().width
    fitted = (_wrapped(line, room) for line in lines) if room < Terminal().width else lines
    return "\n".join(fitted).lstrip("\n") + "\n"


def _wrapped(line: str, room: int) -> str:
    if len(re.sub(r"\x1b\[\d+m", "", line)) <= room:
        return line
    import textwrap

    indent = " " * min(len(line) - len(line.lstrip(" ")), 6)
    words = re.sub(" {3,}", "  ", line.lstrip(" "))
    pieces = textwrap.wrap(words, max(room - len(indent) - 2, 20), break_long_words=False, break_on_hyphens=False)
    # A piece can start with what a CI runner would take for a command.
    return indent + f"\n{indent}  ".join(
        inert(piece[:2]) + piece[2:] if piece[:2] == "::" else piece for piece in pieces
    )
