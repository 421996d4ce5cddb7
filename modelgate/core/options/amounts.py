"""Parses counts, sizes, shares and dates as people write them. Each parser raises ValueError with the remedy."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from modelgate.core import display
from modelgate.core.setup import CACHE_DTYPES
from modelgate.core.tables import renamed

if TYPE_CHECKING:
    from datetime import date

_AMOUNT = r"\+?((?:\d{1,3}(?:[, \xa0]\d{3})+|\d[\d_]{0,40}|(?=\.\d))(?:\.\d{0,40})?(?:e[-+]?\d{1,2})?)\s*([a-z]*)"
_COUNT_UNITS = {"": 1, "k": 10**3, "M": 10**6, "G": 10**9, "B": 10**9, "T": 10**12}
_BYTE_UNITS = {"": 1, "B": 1, "bytes": 1, **display.BYTES_IN}


def count(text: str) -> int:
    return _scaled(text, _COUNT_UNITS, "a count", "25000, 25k, 3.5M or 7G")


class Size(int):
    """Bytes that remember the unit that they were written in, so that a report can answer in it."""

    # Empty for plain bytes.
    unit = ""


def size(text: str) -> int:
    found = Size(_scaled(text, _BYTE_UNITS, "a size", "300 KB, 300 KiB or 1.5 GB"))
    found.unit = next((name for name in display.BYTES_IN if text.strip().lower().endswith(name.lower())), "")
    return found


def multiple_of(amount: float) -> str:
    """Returns the unit that a parsed size was written in, such as `KiB`, or an empty string."""
    return amount.unit if isinstance(amount, Size) else ""


def share(text: str) -> float:
    """Parses a fraction that is written as `5%` or `0.05`."""
    match = re.fullmatch(r"\+?(\d{1,20}(?:\.\d*)?|\.\d+)\s*(%?)", text.strip())
    if match is None or (not match[2] and float(match[1]) > 1):
        raise ValueError(f"`{text}` is not a share. Write it like 5% or 0.05")
    return float(f"{match[1]}e-2" if match[2] else match[1])


def comma_list(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(",") if part.strip())


def nearest(word: str, known: Mapping[str, object] | list[str]) -> str:
    """Returns "Did you mean ...?" with the known word closest to a misspelt one, or an empty string."""
    import difflib

    by_plain = {name.lower(): name for name in known if name}
    plain = word.lower().replace("_", "-")
    close = [name for name in (plain, f"{plain}b") if name in by_plain] or difflib.get_close_matches(
        plain, by_plain, 1, 0.7
    )
    return f" Did you mean `{by_plain[close[0]]}`?" if close else ""


def _scaled(text: str, units: Mapping[str, int], what: str, examples: str) -> int:
    match = re.fullmatch(_AMOUNT, text.strip().lower())
    if match is None or re.match(r"0\d*,", match[1]):
        raise ValueError(f"`{text}` is not {what}. Write it like {examples}")
    factor = {name.lower(): factor for name, factor in units.items()}.get(match[2])
    if factor is None:
        unit = text.strip()[-len(match[2]) :]
        raise ValueError(
            f"`{text}` is not {what}: unknown unit `{unit}`.{nearest(unit, units)} Write it like {examples}"
        )
    digits = re.sub("[,_ \xa0]", "", match[1])
    if digits.isdecimal():
        return int(digits) * factor
    from decimal import Decimal

    value = Decimal(digits) * factor
    # 25.000 is 25 to some and 25,000 to others.
    if factor == 1 and (value != int(value) or re.fullmatch(r"\d{1,3}\.\d{3}", match[1])):
        raise ValueError(f"`{text}` is not a whole number. Write it like {examples}")
    return int(value)


def positive(text: str) -> int:
    """Parses a whole number above 0. It takes no suffix, since 8k tokens are 8,192 to some and 8,000 to others."""
    if not re.fullmatch(r"[1-9]\d{0,11}", digits := re.sub(r"[_,\s]", "", text)):
        raise ValueError(f"`{text}` is not a whole number above 0. Write it in full, like 8192")
    return int(digits)


def cache_dtype(text: str) -> str:
    usual = renamed("f32=float32 fp32=float32 f16=float16 fp16=float16 half=float16 bf16=bfloat16 fp8=float8_e4m3fn")
    if (name := usual.get(text.lower(), text.lower())) not in CACHE_DTYPES:
        raise ValueError(f"`{text}` is not a type of cache. They are {', '.join(CACHE_DTYPES)}")
    return name


def day(text: str) -> "date":
    """Parses an ISO date, and no other spelling: 03/04/2027 is another day on each side of the Atlantic."""
    from datetime import date

    with suppress(ValueError):
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text.strip()):
            return date.fromisoformat(text.strip())
    raise ValueError(f"`{text}` is not an ISO date. Write it as year-month-day, like 2027-01-31")
