"""This module escapes untrusted text for Markdown.

Only a code span keeps GitHub from making markup, links and mentions of a text.
"""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby

from modelgate.core.display import inert, shorten

# Words and figures that mean nothing to Markdown.
_PLAIN = re.compile(r"[^\W_]+(?:['-][^\W_]+)*|[+-]?\d+(?:[.,]\d+)*(?:%|[a-zA-Z]{0,3})|[\d?]*(?:x[\d?]+)*")
# What GitHub links all the same: a commit's id, and references such as GH-12.
_LINKED = re.compile(r"(?=\d*[a-f])[0-9a-f]{7}|[a-z]-\d", re.IGNORECASE)
# A list or a mapping as a config spells it, three deep: `[{name: x, shape: [1, 4]}]`.
_BRACKETED = reduce(lambda inner, _: rf"[\[{{](?:[^\[\]{{}}]|{inner})*[\]}}]", range(3), "(?!)")
# A text in double quotes as JSON spells it, perhaps cut at either end.
_QUOTED = r'(?:\.\.\.)?"(?:[^"\\]|\\.){1,300}"(?:\.\.\.)?'
# A command that a message quotes, a quoted text, or else a word with all that it has in brackets. The punctuation
# around each stays outside a span.
_WORD = re.compile(rf"(\(?)(`[\w-](?:[\w .:=/-]*[\w.])?`|{_QUOTED}|(?:{_BRACKETED}|[^ ])+?)([).,;:?]{{0,2}})(?: |$)| ")
_ALIGNMENTS = {"<": ":--", ">": "--:"}


def code(name: str, width: int = 80) -> str:
    """Returns a name as a code span, exactly as it is spelt."""
    return _span(shorten(inert(name), width)) if name.strip() else "*(no name)*"


def prose(text: str, width: int = 600, name: str | None = None) -> str:
    """Escapes a sentence that may hold names.

    Ordinary words stay as they are, and any other goes in a code span. So does `name`, however ordinary. The result
    must not start a block, where `1. ` would open a list.
    """
    pieces: list[tuple[bool, str]] = []
    for match in _WORD.finditer(shorten(inert(text), width).strip()):
        before, word, after = (part or "" for part in match.groups())
        if word.count("(") > word.count(")") and after.startswith(")"):
            word, after = word + ")", after[1:]
        if re.fullmatch(r"`[\w .:=/-]+`", word):
            pieces += [(False, before), (True, word[1:-1])]
        elif word == "->":
            pieces.append((False, f"{before}→"))
        else:
            pieces += [(False, before), (bool(word) and not _is_plain(word), word)]
        pieces.append((False, after + " " * match[0].endswith(" ")))
    # A first word may only spell the name, as in "output output added".
    found = [index for index, piece in enumerate(pieces) if piece[1] == name]
    for index in [index for index in found if index > 1][:1] or found:
        pieces[index] = (True, pieces[index][1])
    runs = groupby((piece for piece in pieces if piece[1]), key=lambda piece: piece[0])
    return "".join((_span if literal else str)("".join(text for _, text in run)) for literal, run in runs)


def block(lines: Iterable[str], language: str) -> str:
    text = "\n".join(shorten(inert(line), 500) for line in lines)
    fence = "`" * max(_longest_backticks(text) + 1, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(head: Sequence[str], align: str, rows: Iterable[Sequence[str]]) -> str:
    """Returns a table of cells that are Markdown already. It escapes pipes, which split a cell even inside a span."""
    lines = [head, [_ALIGNMENTS[side] for side in align], *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def folded(title: str, blocks: Sequence[str]) -> list[str]:
    """Returns blocks inside a collapsed `<details>`.

    The title must be trusted text, since a code span means nothing there.
    """
    return [f"<details><summary>{title}</summary>", *blocks, "</details>"] if blocks else []


def _is_plain(word: str) -> bool:
    return bool(_PLAIN.fullmatch(word)) and not _LINKED.search(word)


def _span(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " if len(fence) > 1 or text != text.strip(" ") else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
