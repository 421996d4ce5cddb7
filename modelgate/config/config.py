"""What one config says."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from modelgate.config.path_index import PathIndex
from modelgate.config.patterns import PathPattern, spellable
from modelgate.core.errors import Location
from modelgate.core.options.document import Node
from modelgate.rules.rule import Rule
from modelgate.sources.paths import identity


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


class ModelEntry(NamedTuple):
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


class TotalEntry(NamedTuple):
    name: str
    paths: tuple[PathPattern, ...]
    rules: tuple[RuleLine, ...]
    location: Location


class WaiverEntry(NamedTuple):
    rule: str
    # A waiver with neither paths nor a total is for all the config's models.
    paths: tuple[PathPattern, ...]
    total: str | None
    until: date
    owner: str
    reason: str
    location: Location

    @property
    def scope(self) -> str:
        return f"the total {self.total}" if self.total else ", ".join(path.text for path in self.paths) or "all models"


class Config(NamedTuple):
    # None where there is no config, and the default pack applies.
    path: str | None
    folder: str
    packs: tuple[Pack, ...]
    rules: tuple[RuleLine, ...] = ()
    entries: PathIndex[ModelEntry] = PathIndex()
    exclude: tuple[PathPattern, ...] = ()
    # By `paths.identity` of a model, each digest after the model's path.
    accept: Mapping[str, Sequence[tuple[str, Node]]] = {}
    totals: PathIndex[TotalEntry] = PathIndex()
    waivers: PathIndex[WaiverEntry] = PathIndex()
    # A policy is shared by many repositories, so its paths start at this one's top, and need not match anything.
    is_policy: bool = False

    @property
    def files(self) -> set[str]:
        """The paths of the config's file and of the user's own packs that it extends."""
        used = (*self.packs, *(pack for entry in self.entries for pack in entry.packs))
        return {file for file in (self.path, *(pack.file for pack in used)) if file and not file.startswith("<")}

    def rules_for(self, entries: list[ModelEntry]) -> Iterator[RuleLine]:
        """Yields the config's and its packs' rule settings for a model that these `models` entries match.

        Later ones win.
        """
        applied = set()
        for pack in (*self.packs, *(pack for entry in entries for pack in entry.packs)):
            # A pack that two others build on must not undo the first of them.
            if pack.named or pack.file not in applied:
                yield from pack.rules
            applied.add(pack.file)
        yield from self.rules
        for entry in entries:
            yield from entry.rules

    def accepted(self, main_path: str) -> list[Node]:
        """Returns the digests that `accept` has for a model."""
        lines = self.accept.get(identity(main_path)) or self.accept.get(identity(spellable(main_path)), ())
        return [node for _, node in lines]

    def waivers_for(self, main_path: str) -> list[WaiverEntry]:
        return [*(waiver for waiver in self.waivers.pathless if not waiver.total), *self.waivers.matching(main_path)]

    def excludes(self, main_path: str) -> bool:
        """Says whether `exclude` hides a model.

        It does not if a `models` entry names it, or lies within the excluded path.
        """
        excluding = [pattern for pattern in self.exclude if pattern.matches_main_file(main_path)]
        return bool(excluding) and not any(
            (not path.glob and path.names(main_path)) or all(map(path.lies_within, excluding))
            for entry in self.entries.near(main_path)
            for path in entry.paths
            if path.matches_any_file(main_path)
        )
