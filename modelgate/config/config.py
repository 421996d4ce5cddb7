"""What one config says."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple

from modelgate.config.entry_index import EntryIndex
from modelgate.config.patterns import PathPattern
from modelgate.core.errors import ConfigError, Location
from modelgate.core.options.document import Node
from modelgate.rules.rule import Rule
from modelgate.sources.urls import is_url


class Inline(str):
    """Stands where a config's path does, for one that a program gave as a mapping. Its paths start here."""

    content: bytes

    @classmethod
    def of(cls, mapping: Mapping[str, Any]) -> "Inline":
        import json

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
    def may_be_absent(self) -> bool:
        return bool(self.options.get("optional"))

    @property
    def where(self) -> set[tuple[str, ...]]:
        return {path.where for path in self.paths}


class Entries(tuple[Entry, ...]):
    @cached_property
    def _index(self) -> EntryIndex:
        return EntryIndex(each.paths for each in self)

    def near(self, main_path: str) -> Sequence[Entry]:
        """Returns those that may match a model. To index a URL would take a request."""
        return self if is_url(main_path) else [self[at] for at in self._index.near(main_path)]


class TotalEntry(NamedTuple):
    name: str
    paths: tuple[PathPattern, ...]
    rules: tuple[RuleLine, ...]
    location: Location

    def covers(self, main_path: str) -> bool:
        return any(each.matches_any_file(main_path) for each in self.paths)


class WaiverEntry(NamedTuple):
    rule: str
    # With neither of these, it is for all the config's models.
    paths: tuple[PathPattern, ...]
    total: str | None
    until: date
    owner: str
    reason: str
    location: Location

    @property
    def scope(self) -> str:
        return f"the total {self.total}" if self.total else ", ".join(each.text for each in self.paths) or "all models"

    def covers(self, main_path: str) -> bool:
        return not self.total and (not self.paths or any(each.matches_any_file(main_path) for each in self.paths))


class Config(NamedTuple):
    # None where there is no config, and the default pack applies.
    path: str | None
    folder: str
    packs: tuple[Pack, ...]
    rules: tuple[RuleLine, ...] = ()
    entries: Entries = Entries()
    exclude: tuple[PathPattern, ...] = ()
    # Digests by model path.
    accept: Mapping[str, tuple[Node, ...]] = {}
    totals: tuple[TotalEntry, ...] = ()
    waivers: tuple[WaiverEntry, ...] = ()
    # It is shared by many repositories, so its paths start at this one's top, and need not match anything.
    is_policy: bool = False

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
        return [
            each
            for each in self.entries.near(main_path)
            if any(path.matches_any_file(main_path) for path in each.paths)
        ]

    def excludes(self, main_path: str) -> bool:
        """The narrower path wins: an entry that names the model, or that is only about what is excluded, keeps it."""
        excluding = [pattern for pattern in self.exclude if pattern.matches_main_file(main_path)]
        return bool(excluding) and not any(
            (not path.glob and path.names(main_path)) or all(map(path.lies_within, excluding))
            for entry in self.entries.near(main_path)
            for path in entry.paths
            if path.matches_any_file(main_path)
        )
