"""From a config's file, and the packs that it extends, to a `Config`."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from modelgate.analysis.metrics import METRICS
from modelgate.config import model_options, packs
from modelgate.config.config import Config, ModelEntry, Pack, RuleLine, TotalEntry, WaiverEntry
from modelgate.config.documents import Documents
from modelgate.config.model_options import MODEL_OPTIONS
from modelgate.config.path_index import PathIndex
from modelgate.config.patterns import PathPattern
from modelgate.config.schema import COMMON_OPTIONS, SEVERITIES, WAIVER_OPTIONS
from modelgate.config.validation import SHOWN, raise_together, rule_names, unknown_rule, validate
from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location
from modelgate.core.options.amounts import nearest
from modelgate.core.options.document import Node
from modelgate.core.options.kinds import as_arguments, parse_options
from modelgate.formats.registry import READERS
from modelgate.rules.catalog import Catalog
from modelgate.rules.registry import RULES
from modelgate.rules.rule import FORMATS, Rule
from modelgate.sources.config_paths import path_in
from modelgate.sources.paths import checkout, identity, join, normalize, parent
from modelgate.sources.urls import is_url

T = TypeVar("T")
_ALMOST_A_SEVERITY = re.compile(r"warn|warnings?|err|errors?|off|on|disabled?|enabled?", re.IGNORECASE)


def default(documents: Documents, catalog: Catalog) -> Config:
    return Config(None, ".", tuple(_Loader(documents, catalog).pack(Node(packs.DEFAULT, Location("", 0)), ".", ())))


def load(documents: Documents, path: str, catalog: Catalog, is_policy: bool = False) -> Config:
    loader, tree = _Loader(documents, catalog), documents.tree
    folder = (checkout() or ".") if is_policy else parent(path)
    root = loader.document(path, pack=False)
    absent = Node(None, root.location)
    top = {key: node for key, node in root.fields.items() if node.value is not None}
    totals_by_name = {node.fields["name"].text: node for node in reversed(top.get("totals", absent).items)}

    def patterns(node: Node, takes_any_file: bool = False) -> tuple[PathPattern, ...]:
        items = (item for item in node.items if item.text)
        return loader.each(lambda item: PathPattern(tree, folder, item, takes_any_file), items)

    def entry(node: Node) -> ModelEntry:
        options = parse_options([row.option for row in MODEL_OPTIONS], node.fields)
        options |= {name: path_in(parent(path), node.fields[name]) for name in model_options.dependencies(options)}
        _require(node, "a `models` entry", "path")
        paths, extends = node.fields["path"], node.fields.get("extends", absent)
        return ModelEntry(
            patterns(paths, bool(options.get("opaque"))),
            loader.packs(extends, path),
            loader.rule_lines(node),
            options,
        )

    def total(node: Node) -> TotalEntry:
        _require(node, "a total", "name", "path")
        name, lines = node.fields["name"].text, loader.rule_lines(node)
        if not node.fields.get("rules", absent).fields:
            raise node.error("a total needs `rules`.")
        if totals_by_name[name] is not node:
            raise node.error(f"two totals are called `{name}`. Rename one.")
        loader.each(_require_summed, lines)
        return TotalEntry(name, patterns(node.fields["path"]), lines, node.location)

    def waiver(node: Node) -> WaiverEntry:
        _require(node, "a waiver", "rule", "until", "owner", "reason")
        values = parse_options(WAIVER_OPTIONS, node.fields)
        loader.require_rule(node.fields["rule"])
        if "total" in values and values["total"] not in totals_by_name:
            hint = nearest(values["total"], totals_by_name)
            raise node.error(f"there is no total `{values['total']}` in this file.{hint}")
        if "total" in values and "path" in values:
            raise node.error("a waiver takes `path` or `total`, not both.")
        covered = patterns(node.fields.get("path", absent)), values.get("total")
        return WaiverEntry(values["rule"], *covered, values["until"], values["owner"], values["reason"], node.location)

    loaded = Config(
        path=path,
        folder=folder,
        packs=loader.packs(top.get("extends", absent if is_policy else Node(packs.DEFAULT, root.location)), path),
        rules=loader.rule_lines(root),
        entries=PathIndex(loader.each(entry, top.get("models", absent).items)),
        exclude=patterns(top.get("exclude", absent)),
        accept=_accepted(folder, top.get("accept", absent)),
        totals=PathIndex(loader.each(total, top.get("totals", absent).items)),
        waivers=PathIndex(loader.each(waiver, top.get("waivers", absent).items)),
        is_policy=is_policy,
    )
    raise_together(loader.mistakes)
    return loaded


def _accepted(folder: str, lines: Node) -> dict[str, list[tuple[str, Node]]]:
    found: dict[str, list[tuple[str, Node]]] = {}
    for key, digests in lines.fields.items():
        # Nothing is read from there, so a URL needs no permission.
        path = normalize(key if is_url(key) else join(folder, key.replace("\\", "/")))
        found.setdefault(identity(path), []).extend((path, digest) for digest in digests.items)
    return found


def _require(node: Node, what: str, *keys: str) -> None:
    for key in keys:
        if not node.fields[key].items or not all(item.text.strip() for item in node.fields[key].items):
            raise node.error(f"{what} needs `{key}`.")


def _require_summed(line: RuleLine) -> None:
    given = as_arguments(line.rule.options, line.values)
    limited = [METRICS[limit.metric] for limit in line.rule.total_limits(**given)] if line.rule.total_limits else None
    lacking = [line.rule.name] if limited is None else [f"max-{metric.key}" for metric in limited if not metric.has_sum]
    if lacking:
        unsummed = {f"max-{metric.key}" for metric in METRICS.values() if not metric.has_sum}
        names = ", ".join(name for name, rule in RULES.items() if rule.total_limits and name not in unsummed)
        raise ConfigError(line.location, f"{lacking[0]} has no sum. A total takes {names}.")
    for key in {"ignore", "formats"} & line.values.keys():
        raise ConfigError(line.location, f"a total's rule takes no `{key}`. Narrow the total's `path`.")


class _Loader:
    def __init__(self, documents: Documents, catalog: Catalog) -> None:
        self._documents, self._tree, self._catalog = documents, documents.tree, catalog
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
        known = self._catalog.covering(rules)
        return self.each(lambda name: _rule_line(known[name], rules[name]), rules)

    def require_rule(self, name: Node) -> None:
        if name.text not in (known := self._catalog.covering([name.text])):
            raise name.error(unknown_rule(name.text, list(known)))

    def document(self, path: str, pack: bool) -> Node:
        root = self._documents.parse(path)
        # Our own packs are validated by our tests.
        if not (packs.content_of(path) and path.strip("<>") in packs.names()):
            known = self._catalog.covering(names := rule_names(root))
            if self._catalog.failures and (unknown := sorted(names - known.keys())):
                message = f"unknown rule `{unknown[0]}`, and {self._catalog.failures[0]}"
                raise ConfigError(Location(path, 0), message)
            validate(root, known, pack)
        return root

    def packs(self, extends: Node, owner: str) -> tuple[Pack, ...]:
        chains = self.each(lambda name: list(self.pack(name, owner, ())), extends.items)
        return tuple(pack for chain in chains for pack in chain)

    def pack(self, name: Node, owner: str, chain: tuple[str, ...]) -> Iterator[Pack]:
        """Yields the pack, after those that it extends."""
        beside = path_in(parent(owner), name)
        # A pack that is installed has no folder, and the current one is not its author's.
        is_file = (
            name.text not in packs.names() and owner[:1] != "<" and self._tree.kind(beside) not in (None, "folder")
        )
        file = beside if is_file else f"<{name.text}>"
        if file in chain or len(chain) > limits.CONFIG_DEPTH:
            raise name.error(f"`extends` goes round in a cycle, or too deep: {' -> '.join((*chain, file))}.")
        if not is_file and not packs.exists(name.text):
            if name.text in self._catalog.given:
                raise name.error(f"`{name.text}` is a rule, not a pack. Put `{name.text}: error` under `rules:`.")
            raise name.error(f"`{name.text}` is neither a pack nor a file.{packs.hint(name.text)}")
        if file not in self._flattened:
            root = self.document(file, pack=True)
            extends = root.fields["extends"].items if "extends" in root.fields else []
            below = {pack.file: pack for item in extends for pack in self.pack(item, file, (*chain, file))}
            own = Pack(file, self.rule_lines(root), named=True)
            self._flattened[file] = [*(pack._replace(named=False) for pack in below.values()), own]
        yield from self._flattened[file]


def _rule_line(rule: Rule, node: Node) -> RuleLine:
    # `true` turns a rule on, as a key with nothing after it does.
    if node.value is None or isinstance(node.value, dict) or node.data() is True:
        given = node.fields
        if rule.main_option and (entries := {key: given[key] for key in given if re.match(rule.entry_key, key)}):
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
    for option in (*rule.options, *COMMON_OPTIONS):
        if option.kind.schema is FORMATS.schema and option.name in values:
            _require_formats(given[option.name])
    return RuleLine(rule, values, {key: given[key] for key in values}, node.location)


def _require_formats(node: Node) -> None:
    """Raises ConfigError for an unknown name under `formats`, which would otherwise turn its rule off."""
    known = sorted({listed.name for reader in READERS for listed in reader.formats})
    for item in node.items:
        if item.text.lower() not in known:
            raise item.error(f"`{item.text}` is not a format.{nearest(item.text, known)} They are {', '.join(known)}.")
