"""Wording and grouping that several rules share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from modelgate.core import display
from modelgate.core.model import Op, Weight
from modelgate.core.options import globs
from modelgate.rules.rule import Problem

_FEW = 10


def per_type(ops: Iterable[Op], verdict: str, *advice: str) -> Iterator[Problem]:
    """One problem for each operator type, with where it is used."""
    users: dict[str, list[str]] = {}
    for op in ops:
        users.setdefault(op.type, []).append(op.name)
    for kind, names in sorted(users.items()):
        uses = display.plural(len(names), "use")
        yield Problem(f"{kind} {verdict} ({uses})", kind, (f"at: {display.listing(names)}", *advice), len(names))


def few(problems: Sequence[Problem]) -> Iterator[Problem]:
    """When there are many, those whose subjects differ only in their numbers become one, such as `layer.*.bias`."""
    if len(problems) <= _FEW:
        yield from problems
        return
    groups: dict[str, list[Problem]] = {}
    for problem in problems:
        groups.setdefault(re.sub(r"\d+", "*", problem.subject or ""), []).append(problem)
    for pattern, (first, *others) in groups.items():
        # A bare `*`, once ignored, would hide every later finding.
        subject = pattern if pattern.strip("*") else "numbered"
        more = f"and {len(others):,} more like it, together the subject {display.shorten(subject)}"
        yield first._replace(subject=subject, details=(more, *first.details)) if others else first


def described(weight: Weight) -> str:
    return f"{display.shorten(weight.name)} ({display.tensor(weight.dtype, weight.shape)})"


def subject_of(weight: Weight) -> str:
    return weight.name or "unnamed"


def type_matches(kind: str, glob: str) -> bool:
    """A glob without capitals ignores case: `conv_2d` would otherwise match no operator, and pass unnoticed."""
    return globs.matches(kind.lower() if glob.islower() else kind, glob)
