"""The one scope tree: where a name belongs, and what each scope adds up to."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

from modelgate.analysis.analysis import Analysis
from modelgate.core import limits
from modelgate.core.format import Format
from modelgate.core.model import Op

T = TypeVar("T")
Path = tuple[str, ...]


def path(name: str, format: Format, op_type: str | None = None) -> Path:
    """Splits a name into its scopes, outermost first, and then its last part. `op_type` is None for a weight."""
    name = format.own_name(name, op_type)
    dotted = "/" not in name and op_type is None and format.dotted_names
    # Thousands of names share the same few parts.
    return tuple(map(sys.intern, filter(None, name.split("." if dotted else "/", limits.NESTING_DEPTH)))) or (name,)


def op_path(op: Op, analysis: Analysis) -> Path:
    """Splits an operator's name into its scopes. A name with none goes under the module that the exporter recorded."""
    own = path(analysis.own_name(op.name, op.type), analysis.format, op.type)
    module = analysis.dialect.module_of(op) if len(own) == 1 else ""
    return (*path(module, analysis.format), *own) if module else own


class Amounts(dict[str, int]):
    """Amounts by the caller's own keys, with 0 for any other. A `Counter` is much slower to make and to add to."""

    __slots__ = ()

    def __missing__(self, key: str) -> int:
        return 0


def added(parts: Sequence[Amounts]) -> Amounts:
    """Returns the sum of some amounts. That of a single one is the same object, so a sum must not be changed."""
    if len(parts) == 1:
        return parts[0]
    total = Amounts()
    for part in parts:
        for key, amount in part.items():
            total[key] = total.get(key, 0) + amount
    return total


NOTHING = Amounts()


class Scope(Generic[T]):
    __slots__ = ("children", "items", "own", "part", "total")

    def __init__(self, part: str) -> None:
        # The last part of its path; empty for the root.
        self.part = part
        self.children: dict[str, Scope[T]] = {}
        # The items with exactly this path, which need not be unique.
        self.items: list[T] = []
        # The amounts of `items`, and those with all that is below.
        self.own = self.total = NOTHING


def build(entries: Iterable[tuple[Path, T, Amounts]]) -> Scope[T]:
    """Builds a tree of name scopes from (path, item, amounts), sums the amounts upwards, and returns its root."""
    scopes: list[Scope[T]] = [Scope("")]
    for parts, item, amounts in entries:
        scope = scopes[0]
        for part in parts:
            if (child := scope.children.get(part)) is None:
                scopes.append(child := Scope(part))
                scope.children[part] = child
            scope = child
        scope.own = added((scope.own, amounts)) if scope.items else amounts
        scope.items.append(item)
    # Each was made after its parent.
    for scope in reversed(scopes):
        below = [child.total for child in scope.children.values()]
        scope.total = added([scope.own, *below] if scope.items else below)
    return scopes[0]
