"""The one scope tree: where a name belongs, and what each scope adds up to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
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
    return tuple(filter(None, name.split("." if dotted else "/", limits.NESTING_DEPTH))) or (name,)


def op_path(op: Op, analysis: Analysis) -> Path:
    """Splits an operator's name into its scopes. A name with none goes under the module that the exporter recorded."""
    own = path(analysis.own_name(op.name, op.type), analysis.format, op.type)
    module = analysis.dialect.module_of(op) if len(own) == 1 else ""
    return (*path(module, analysis.format), *own) if module else own


class Scope(Generic[T]):
    def __init__(self, part: str, parent: Scope[T] | None = None) -> None:
        # The last part of its path; empty for the root.
        self.part, self.parent = part, parent
        self.children: dict[str, Scope[T]] = {}
        # The items with exactly this path, which need not be unique.
        self.items: list[T] = []
        # By the caller's own keys: the amounts of `items`, and those with all that is below.
        self.own, self.total = Counter[str](), Counter[str]()

    @property
    def path(self) -> Path:
        parts, scope = [], self
        while scope.parent:
            parts.append(scope.part)
            scope = scope.parent
        return tuple(reversed(parts))

    @property
    def name(self) -> str:
        return "/".join(self.path)

    def walk(self) -> Iterator[Scope[T]]:
        """Yields this scope and all below it, parents first, in the order of arrival."""
        pending = [self]
        while pending:
            scope = pending.pop()
            yield scope
            pending += reversed(scope.children.values())


def build(entries: Iterable[tuple[Path, T, Mapping[str, int]]]) -> Scope[T]:
    """Builds a tree of name scopes from (path, item, amounts), sums the amounts upwards, and returns its root."""
    root: Scope[T] = Scope("")
    for parts, item, amounts in entries:
        scope = root
        for part in parts:
            if part not in scope.children:
                scope.children[part] = Scope(part, scope)
            scope = scope.children[part]
        scope.items.append(item)
        if amounts:
            scope.own.update(amounts)
    for scope in reversed(list(root.walk())):
        if scope.own:
            scope.total.update(scope.own)
        if scope.parent and scope.total:
            scope.parent.total.update(scope.total)
    return root
