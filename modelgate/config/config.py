"""One config file, with the packs that it extends."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from modelgate.config import packs
from modelgate.config.model_options import MODEL_OPTIONS
from modelgate.config.patterns import PathPattern, resolve
from modelgate.config.schema import COMMON_OPTIONS, ENTRY_KEY, SEVERITIES
from modelgate.config.validation import SHOWN, raise_together, validate
from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location, ReadError
from modelgate.core.options import document
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import parse_options
from modelgate.core.options.units import nearest
from modelgate.rules.rule import Rule
from modelgate.sources.files import MemoryFile
from modelgate.sources.paths import parent
from modelgate.sources.tree import Tree

T = TypeVar("T")
_ALMOST_A_SEVERITY = re.compile(r"warn|warnings?|err|errors?|off|on|disabled?|enabled?", re.IGNORECASE)


class Inline(str):
    """Stands where a config's path does, for one that a program gave as a mapping. Its paths start here."""

    content: bytes

    @classmethod
    def of(cls, mapping: Mapping[str, Any]) -> "Inline":
        self = cls("(config)")
        try:
            plain = json.dumps(dict(mapping), indent=1, ensure_ascii=False, default=_as_json)
        except (TypeError, ValueError) as error:
            raise ConfigError(Location(str(self), 0), f"it holds what no config file could ({error}).") from error
        self.content = plain.encode("utf-8", "replace")
        return self


def _as_json(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else os.fspath(value)


class RuleLine(NamedTuple):
    """What one place in a file says about one rule."""

    rule: Rule
    values: Mapping[str, Any]
    # What each value was read from.
    nodes: Mapping[str, Node]
    location: Location


class Pack(NamedTuple):
    # A path, or `<name>`.
    file: str
    rules: tuple[RuleLine, ...]
    # Whether a config names it, or only another pack does.
    named: bool


class Entry(NamedTuple):
    paths: tuple[PathPattern, ...]
    packs: tuple[Pack, ...]
    rules: tuple[RuleLine, ...]
    # By the names in MODEL_OPTIONS, with paths resolved.
    options: Mapping[str, Any]

    @property
    def is_generated(self) -> bool:
        return bool(self.options.get("generated"))

    @property
    def where(self) -> set[tuple[str, ...]]:
        return {path.where for path in self.paths}


class Config(NamedTuple):
    # None where there is no config, and the default pack applies.
    path: str | None
    folder: str
    packs: tuple[Pack, ...]
    rules: tuple[RuleLine, ...] = ()
    entries: tuple[Entry, ...] = ()
    exclude: tuple[PathPattern, ...] = ()
    # Digests by model path.
    accept: Mapping[str, tuple[Node, ...]] = {}

    @property
    def files(self) -> set[str]:
        """The config and the user's own packs."""
        used = (*self.packs, *(pack for entry in self.entries for pack in entry.packs))
        return {file for file in (self.path, *(pack.file for pack in used)) if file and not file.startswith("<")}

    def rules_for(self, entries: list[Entry]) -> Iterator[RuleLine]:
        """Yields the lines that apply to a model with these entries. Later ones win."""
        applied = set()
        for pack in (*self.packs, *(pack for entry in entries for pack in entry.packs)):
            # A pack that two others build on must not undo the first of them.
            if pack.named or pack.file not in applied:
                yield from pack.rules
            applied.add(pack.file)
        yield from self.rules
        for entry in entries:
            yield from entry.rules

    def entries_for(self, main_path: str) -> list[Entry]:
        return [each for each in self.entries if any(path.matches_any_file(main_path) for path in each.paths)]

    def excludes(self, main_path: str) -> bool:
        """The narrower path wins: an entry that names the model, or that is only about what is excluded, keeps it."""
        excluding = [pattern for pattern in self.exclude if pattern.matches_main_file(main_path)]
        return bool(excluding) and not any(
            (not path.glob and path.names(main_path)) or all(map(path.lies_within, excluding))
            for entry in self.entries
            for path in entry.paths
            if path.matches_any_file(main_path)
        )


def default(tree: Tree, rules: Mapping[str, Rule]) -> Config:
    return Config(None, ".", tuple(_Loader(tree, rules).pack(Node(packs.DEFAULT, Location("", 0)), ".", ())))


def load(tree: Tree, path: str, rules: Mapping[str, Rule]) -> Config:
    loader, folder = _Loader(tree, rules), parent(path)
    root = loader.document(path, pack=False)
    absent = Node(None, root.location)
    top = {key: node for key, node in root.fields.items() if node.value is not None}

    def patterns(node: Node, takes_any_file: bool = False) -> tuple[PathPattern, ...]:
        items = (item for item in node.items if item.text)
        return loader.each(lambda item: PathPattern(tree, folder, item, takes_any_file), items)

    def entry(node: Node) -> Entry:
        options = parse_options([row.option for row in MODEL_OPTIONS], node.fields)
        files = [
            row.option.name
            for row in MODEL_OPTIONS
            if row.reads and row.is_path(options.get(row.option.name, "")) and row.option.name in options
        ]
        options |= {name: resolve(folder, options[name]) for name in files}
        paths, extends = node.fields["path"], node.fields.get("extends", absent)
        if not paths.items or not all(each.text for each in paths.items):
            raise node.error("a `models` entry needs `path`.")
        return Entry(
            patterns(paths, bool(options.get("opaque"))),
            loader.packs(extends, folder),
            loader.rule_lines(node),
            options,
        )

    loaded = Config(
        path=path,
        folder=folder,
        packs=loader.packs(top.get("extends", Node(packs.DEFAULT, root.location)), folder),
        rules=loader.rule_lines(root),
        entries=loader.each(entry, top.get("models", absent).items),
        exclude=patterns(top.get("exclude", absent)),
        accept={resolve(folder, key): tuple(node.items) for key, node in top.get("accept", absent).fields.items()},
    )
    raise_together(loader.mistakes)
    return loaded


class _Loader:
    def __init__(self, tree: Tree, rules: Mapping[str, Rule]) -> None:
        self._tree, self._rules = tree, rules
        self._flattened: dict[str, list[Pack]] = {}
        self.mistakes: list[ConfigError] = []

    def each(self, parse: Callable[[Any], T], items: Iterable[Any]) -> tuple[T, ...]:
        """Parses each item. A wrong one is noted and left out, so that one mistake does not hide the next."""
        parsed = []
        for item in items:
            try:
                parsed.append(parse(item))
            except ConfigError as error:
                self.mistakes.append(error)
                if len(self.mistakes) >= SHOWN:
                    raise_together(self.mistakes)
        return tuple(parsed)

    def rule_lines(self, owner: Node) -> tuple[RuleLine, ...]:
        rules = owner.fields["rules"].fields if "rules" in owner.fields else {}
        return self.each(lambda name: _rule_line(self._rules[name], rules[name]), rules)

    def document(self, path: str, pack: bool) -> Node:
        try:
            file = MemoryFile(path, path.content) if isinstance(path, Inline) else self._tree.file(path)
            if file.size > limits.CONFIG_BYTES:
                raise ConfigError(
                    Location(path, 0), f"at {file.size:,} bytes it is over the limit of {limits.CONFIG_BYTES:,}."
                )
            root = document.parse(file.head(file.size), path[:])
        except ReadError as error:
            raise ConfigError(Location(error.path, 0), f"{error.cause}. {error.remedy}") from error
        validate(root, self._rules, pack)
        return root

    def packs(self, extends: Node, folder: str) -> tuple[Pack, ...]:
        chains = self.each(lambda name: list(self.pack(name, folder, ())), extends.items)
        return tuple(pack for chain in chains for pack in chain)

    def pack(self, name: Node, folder: str, chain: tuple[str, ...]) -> Iterator[Pack]:
        """Yields the pack, after those that it extends."""
        shipped = name.text in packs.names()
        file = f"<{name.text}>" if shipped else resolve(folder, name.text)
        if file in chain or len(chain) > limits.CONFIG_DEPTH:
            raise name.error(f"`extends` goes round in a cycle, or too deep: {' -> '.join((*chain, file))}.")
        if not shipped and self._tree.kind(file) in (None, "folder"):
            hint = nearest(name.text, packs.names()) or f" The packs are: {', '.join(packs.names())}."
            raise name.error(f"`{name.text}` is neither a pack nor a file.{hint}")
        if file not in self._flattened:
            # Our own packs are validated by our tests.
            root = document.parse(packs.content(name.text), file) if shipped else self.document(file, pack=True)
            extends = root.fields["extends"].items if "extends" in root.fields else []
            below = {each.file: each for item in extends for each in self.pack(item, parent(file), (*chain, file))}
            own = Pack(file, self.rule_lines(root), named=True)
            self._flattened[file] = [*(each._replace(named=False) for each in below.values()), own]
        yield from self._flattened[file]


def _rule_line(rule: Rule, node: Node) -> RuleLine:
    # `true` turns a rule on, as a key with nothing after it does.
    if node.value is None or isinstance(node.value, dict) or node.data() is True:
        given = node.fields
        if rule.main_option and (entries := {key: given[key] for key in given if re.match(ENTRY_KEY, key)}):
            listed = given[rule.main_option.name].fields if rule.main_option.name in given else {}
            given = given | {rule.main_option.name: Node(listed | entries, node.location)}
    elif node.text in SEVERITIES or node.data() is False or rule.main_option is None:
        given = {"severity": node}
    elif not node.quoted and _ALMOST_A_SEVERITY.fullmatch(node.text):
        # Read as an operator or a name, it would quietly check something else.
        hint = nearest(node.text, list(SEVERITIES))
        raise node.error(f"`{node.text}` is not a severity: they are error, warning and off.{hint}")
    else:
        given = {rule.main_option.name: node}
    values = parse_options((*rule.options, *COMMON_OPTIONS), given)
    return RuleLine(rule, values, {key: given[key] for key in values}, node.location)
