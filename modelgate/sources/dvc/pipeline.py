"""This module finds each stage's `wdir` in a dvc.yaml, since the paths in a lock start there."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from modelgate.core import limits
from modelgate.core.errors import Location, ModelgateError
from modelgate.core.options.document import Node
from modelgate.sources.dvc.documents import at, load
from modelgate.sources.paths import join, suffix
from modelgate.sources.tree import Tree

Variables = Mapping[str, Node]
_VARIABLE = re.compile(r"(?<!\\)\$\{(.*?)\}")


class Pipeline:
    def __init__(self, tree: Tree, folder: str) -> None:
        self._tree, self._folder = tree, folder
        self._root = Node(None, Location(join(folder, "dvc.yaml"), 0))
        with suppress(ModelgateError):
            self._root = load(tree, self._root.location.file)
        self._members: dict[str, dict[str, Variables]] = {}

    def wdir(self, name: str) -> str | None:
        """Returns the folder of a stage that a lock names, or None for one that its group no longer has.

        Raises ValueError for a variable without a value.
        """
        group, is_member, key = name.partition("@")
        stage = at(self._root, "stages", group)
        template = at(stage, "wdir").text or at(stage, "do", "wdir").text
        if not _VARIABLE.search(template):
            return template
        if is_member and group not in self._members:
            self._members[group] = dict(itertools.islice(self._generate(stage), limits.CONFIG_NODES))
        own = self._members[group].get(key) if is_member else {}
        return None if own is None else _text(_resolved(Node(template, stage.location), {**self._variables, **own}))

    def _generate(self, stage: Node) -> Iterator[tuple[str, Variables]]:
        """Yields the key and the variables of each stage that a `foreach` or a `matrix` makes."""
        over = _resolved(at(stage, "foreach"), self._variables)
        for key, item in over.fields.items():
            yield key, {"key": Node(key, item.location, quoted=True), "item": item}
        if isinstance(over.value, list):
            is_numbered = any(map(_is_collection, over.items))
            for index, item in enumerate(over.items):
                yield str(index) if is_numbered else _text(item), {"item": item}
        if axes := _resolved(at(stage, "matrix"), self._variables).fields:
            for chosen in itertools.product(*(enumerate(axis.items) for axis in axes.values())):
                named = list(zip(axes, chosen, strict=True))
                key = "-".join(f"{axis}{at}" if _is_collection(item) else _text(item) for axis, (at, item) in named)
                values = Node({axis: item for axis, (_, item) in named}, stage.location)
                yield key, {"key": Node(key, stage.location, quoted=True), "item": values}

    @cached_property
    def _variables(self) -> Variables:
        """Returns the values of params.yaml and of `vars`, which lists mappings, and files with optional keys."""
        found = Node({}, self._root.location)
        for source in (Node("params.yaml", found.location), *at(self._root, "vars").items):
            name, _, keys = source.text.partition(":")
            if name and suffix(name) not in (".py", ".toml") and self._tree.is_file(path := join(self._folder, name)):
                whole = load(self._tree, path)
                source = whole._replace(value={key: at(whole, key) for key in keys.split(",")}) if keys else whole
            found = _merged(found, source) if source.fields else found
        return found.fields


def _merged(one: Node, other: Node) -> Node:
    both = {key: _merged(one.fields[key], other.fields[key]) for key in one.fields.keys() & other.fields.keys()}
    return other._replace(value=one.fields | other.fields | both) if other.fields else other


def _resolved(node: Node, variables: Variables) -> Node:
    """Returns a value with each `${...}` filled in. One that is nothing else may stand for a list or a mapping."""
    if isinstance(node.value, list):
        return node._replace(value=[_resolved(item, variables) for item in node.value])
    if isinstance(node.value, dict):
        return node._replace(value={key: _resolved(item, variables) for key, item in node.value.items()})
    if not (first := _VARIABLE.search(node.text)):
        return node
    if first[0] == node.text:
        return _selected(first[1], variables)
    return Node(_VARIABLE.sub(lambda found: _text(_selected(found[1], variables)), node.text), node.location, True)


def _selected(expression: str, variables: Variables) -> Node:
    first, *keys = expression.strip().replace("[", ".").replace("]", "").split(".")
    try:
        node = variables[first]
        for key in keys:
            node = node.value[int(key)] if isinstance(node.value, list) else node.fields[key]
    except (LookupError, ValueError):
        raise ValueError(f"a `wdir` needs ${{{expression}}}, which no YAML or JSON file of variables has") from None
    return node


def _is_collection(node: Node) -> bool:
    return isinstance(node.value, list | dict)


def _text(node: Node) -> str:
    """Returns a scalar as DVC writes it, which is from its value: `1e-3` gives `0.001`."""
    if _is_collection(node):
        raise ValueError("a `wdir` holds a list or a mapping")
    if isinstance(value := node.data(), float):
        return str(int(node.text) if node.text.lstrip("+-").isdigit() else value)
    return str(value).lower() if isinstance(value, bool) else str(value)
