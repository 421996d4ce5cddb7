"""The units that metrics have: how an amount is read from a config, and shown in a report."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.options import amounts

# The share that `init` and `accept` leave between a figure and its limit.
HEADROOM = 0.1


class Unit(NamedTuple):
    # As a sentence names a value: `a size`.
    title: str
    # A likely limit and a likely growth, for messages and docs.
    examples: tuple[str, str]
    # Raises ValueError with the remedy.
    parse: Callable[[str], float]
    # `show` may round. `exact` is for amounts that rounding would make look equal.
    show: Callable[[float], str]
    exact: Callable[[float], str]
    # The suffixes that `init` writes for 1, 1,000, 1,000,000 and so on.
    suffixes: tuple[str, ...]
    # By name, the multiples in which a report answers a limit that was written in one of them.
    multiples: Mapping[str, int] = {}
    is_whole: bool = True

    def in_multiple(self, value: float, written_in: str, digits: int = 3) -> str:
        """Formats an amount in the unit that its limit was written in, such as KiB."""
        if written_in not in self.multiples:
            return self.show(value)
        family = [name for name in self.multiples if len(name) == len(written_in)]
        # An amount far below the limit keeps its digits in a smaller multiple of the same family.
        fitting = [name for name in family[: family.index(written_in) + 1] if 10 * value >= self.multiples[name]]
        if not fitting:
            return self.show(value)
        scaled = min(value, display.HUGE) / self.multiples[fitting[-1]]
        return f"{scaled:,.0f} {fitting[-1]}" if scaled >= 10**digits - 1 else f"{scaled:,.{digits}g} {fitting[-1]}"

    def show_limit(self, value: float, written_in: str) -> str:
        return self.in_multiple(value, written_in, digits=6)

    def limit_for(self, value: float, headroom: float = HEADROOM, like: str | None = None) -> str:
        """Returns a limit as a config spells it: the value plus headroom, rounded up to three significant digits.

        It is exact where no headroom is wanted, and has the unit of the limit `like` if one is given.
        """
        from decimal import ROUND_CEILING, Context, Decimal

        limit = Decimal(str(value)) * (1 + Decimal(str(headroom)))
        if self.is_whole:
            limit = limit.to_integral_value(ROUND_CEILING)
        if like is not None:
            suffix = re.sub(r".*[\d.]", "", like.strip())
            scaled = limit / Decimal(str(self.parse(f"1{suffix}")))
        else:
            power = min(max(limit.adjusted(), 0) // 3, len(self.suffixes) - 1) if headroom else 0
            suffix, scaled = self.suffixes[power], limit / 1000**power
        if headroom:
            scaled = Context(prec=3, rounding=ROUND_CEILING).plus(scaled)
        digits = f"{scaled.normalize():,f}"
        # Inside YAML's brackets a comma would end the value.
        return digits.replace(",", "_" if like and re.search(r"\d[_, ]\d", like) else "") + suffix

    def signed(self, difference: float) -> str:
        return f"{'+' if difference > 0 else '-' if difference else ''}{self.show(abs(difference))}"

    def largest(self, parts: Iterable[tuple[str, float]], most: int = 3) -> str:
        """Lists the largest of some named amounts, as in `conv 12 KB; head 3 KB`."""
        import heapq

        top = heapq.nlargest(most, parts, key=lambda part: part[1])
        return "; ".join(f"{display.shorten(name)} {self.show(value)}" for name, value in top if value)


COUNT = Unit("a count", ("25k", "2k"), amounts.count, "{:,}".format, "{:,}".format, ("", "k", "M", "G", "T"))
BYTES = Unit(
    "a size",
    ("300 KB", "2 KB"),
    amounts.size,
    display.size,
    "{:,} B".format,
    (" B", " KB", " MB", " GB", " TB"),
    display.BYTES_IN,
)
