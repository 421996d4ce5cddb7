"""The one scope tree: where a name belongs, and what each scope adds up to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from modelgate.core import limits
from modelgate.core.model import Op

T = TypeVar("T")
Path = tuple[str, ...]

_NO_DOTTED_NAMES = frozenset({"graphdef", "metagraph", "savedmodel", "checkpoint", "tflite"})
# The converter ends a fused name with the operator that survived, or with a layer that only shares its zero bias.
_SURVIVOR_BY_TYPE = {"DEPTHWISE_CONV_2D": re.compile(r"/depthwise\d*$")}


def meaningful_part(name: str, op_type: str = "") -> str:
    """Of the names that TFLite's converter joined with `;`, the one of the layer that does the work."""
    parts = [part for part in name.split(";") if part and not part.isdecimal()] or [name]
    # An operator's name also has those of the weights that were folded into it.
    parts = [part for part in parts if not (op_type and "/ReadVariableOp" in part)] or parts
    survivor = _SURVIVOR_BY_TYPE.get(op_type)
    return next(filter(survivor.search, parts), parts[-1]) if survivor else parts[-1]


def path(name: str, model_format: str, op_type: str = "") -> Path:
    """A name's scopes, outermost first, then its own part. Give `op_type` for an operator, and none for a weight."""
    if model_format == "tflite":
        name = meaningful_part(name, op_type)
    dotted = "/" not in name and not op_type and model_format not in _NO_DOTTED_NAMES
    return tuple(filter(None, name.split("." if dotted else "/", limits.NESTING_DEPTH))) or (name,)


def op_path(op: Op, model_format: str) -> Path:
    """As `path`, but PyTorch's newer exporter gives flat names, and keeps the modules in the node's metadata."""
    own = path(op.name, model_format, op.type)
    if model_format != "onnx" or len(own) > 1:
        return own
    modules = re.findall(r"'([^']*)'", op.details.notes.get("pkg.torch.onnx.name_scopes", ""))[:-1]
    return (*path(modules[-1], model_format), *own) if modules and modules[-1] else own


@dataclass(eq=False, repr=False)
class Scope(Generic[T]):
    # The last part of its path; empty for the root.
    part: str
    parent: Scope[T] | None = None
    children: dict[str, Scope[T]] = field(default_factory=dict)
    # What has exactly this path. Paths need not be unique.
    items: list[T] = field(default_factory=list)
    # By the caller's own keys: the amounts of `items`, and those with all that is below.
    own: Counter[str] = field(default_factory=Counter)
    total: Counter[str] = field(default_factory=Counter)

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
        """Itself and all below it, parents first, in the order of arrival."""
        pending = [self]
        while pending:
            scope = pending.pop()
            yield scope
            pending += reversed(scope.children.values())


def build(entries: Iterable[tuple[Path, T, Mapping[str, int]]]) -> Scope[T]:
    """The root of the tree of (path, item, amounts). Amounts may be negative."""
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
