"""Numbers, shapes and untrusted names as a person reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelgate.core.model import Dim

# A damaged file can declare more than a float holds.
HUGE = 10**300
_BYTE_UNITS = ("B", "KB", "MB", "GB", "TB", "PB")
BYTES_IN = {
    f"{prefix}{i}B": base ** (power + 1) for i, base in (("", 1000), ("i", 1024)) for power, prefix in enumerate("KMGT")
}
_NUMBER = re.compile(r"(\d+)")
# Control and bidirectional characters, line separators and lone surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def size(count: float) -> str:
    """Shows a number of bytes with three significant digits, in decimal units: 61.2 KB."""
    value = float(max(min(count, HUGE), -HUGE))
    for unit in _BYTE_UNITS:
        if abs(value) < 999.5 or unit == _BYTE_UNITS[-1]:
            break
        value /= 1000
    return f"{value:.3g} {unit}"


def percent(part: float, whole: float) -> str:
    share = 100 * max(min(part, HUGE), -HUGE) / min(whole, HUGE)
    return "<0.1%" if 0 < share < 0.05 else f"{share:,.1f}%"


def share(value: float) -> str:
    """Shows a small share with two digits, and a large one whole: 0.039%, 3.1%, 120%."""
    return (
        f"{100 * value:,.0f}%"
        if value >= 0.0995
        else f"{100 * value:.2g}%"
        if value >= 1e-6 or not value
        else "<0.0001%"
    )


def exact_share(value: float) -> str:
    """Shows a share as a config would spell it, such as `2.5%`."""
    return f"{100 * value:g}%"


def score(value: float, is_share: bool) -> str:
    return f"{value:.1%}" if is_share else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shape(sizes: Sequence[Dim] | None) -> str:
    if sizes is None:
        return "unknown rank"
    if not sizes:
        return "scalar"
    return (" x " if str in map(type, sizes) else "x").join(["?" if dim is None else str(dim) for dim in sizes])


def tensor(dtype: str | None, sizes: Sequence[Dim] | None) -> str:
    return f"{dtype or 'unknown dtype'} {shape(sizes)}"


def shorten(name: str, width: int = 60) -> str:
    """Shortens a name by cutting out its middle, since both ends of a long name tell it from others."""
    return name if len(name) <= width else f"{name[: width // 2 - 1]}...{name[-(width - width // 2 - 2) :]}"


def natural_order(name: str) -> str:
    """Returns a sort key under which `layers.2` comes before `layers.10`."""
    pieces = _NUMBER.split(name)
    pieces[1::2] = map(_by_length, pieces[1::2])
    return "".join(pieces)


@lru_cache(1024)
def _by_length(number: str) -> str:
    return f"\0{chr(min(len(number), 2**15))}{number}"


def listing(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(shorten(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def inert(text: str) -> str:
    """Returns text that can neither steer a terminal, nor break a line, nor give a CI runner a command."""
    visible = text if text.isprintable() else re.sub(_UNSAFE, lambda it: it[0].encode("unicode_escape").decode(), text)
    if "::" not in visible and "##" not in visible:
        return visible
    return re.sub(r"^(\s*):(?=:)", r"\1\\x3a", visible).replace("##[", "#\\x23[").replace("##vso[", "#\\x23vso[")


def width(text: str) -> int:
    """Returns the columns that inert text takes on a terminal, where a wide character takes two."""
    if text.isascii():
        return len(text)
    import unicodedata

    spacing = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def padded(text: str, columns: int, side: str = "<") -> str:
    gap = " " * (columns - width(text))
    return text + gap if side == "<" else gap + text
