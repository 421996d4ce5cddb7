"""Which config a path follows."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING

from modelgate.config import packs
from modelgate.core.errors import ConfigError, Location, ModelgateError
from modelgate.core.memo import Memo
from modelgate.rules.catalog import Catalog
from modelgate.sources.paths import ancestors, checkout, given, join, parent, relative
from modelgate.sources.stack import Stack
from modelgate.sources.urls import is_url, without_secrets

# A commit without a model must not wait for the rules to be imported.
if TYPE_CHECKING:
    from modelgate.config.config import Config, ModelEntry
    from modelgate.config.documents import Documents
    from modelgate.config.settings import Settings

NAMES = ("modelgate.yaml", "modelgate.yml", ".modelgate.yaml", ".modelgate.yml")


class Configs:
    """The configs of a tree. Each model follows the nearest one above it, unless one is given for all."""

    def __init__(
        self, tree: Stack, override: str | None = None, catalog: Catalog | None = None, is_policy: bool = False
    ) -> None:
        self.tree, self.override, self.catalog, self.is_policy = tree, override, catalog or Catalog(), is_policy
        # By a renamed model's new path, the entries that still have its old one.
        self.inherited: dict[str, list[ModelEntry]] = {}
        # Whether every entry counts as `optional`, so that a run can see where the model of an entry went.
        self.are_all_optional = False
        self._nearest: dict[str, str | None] = {}
        self._spellings: dict[str, str] = {}
        self._in_folder: dict[str, str | None] = {}
        self._in_and_above: dict[str, list[str | None]] = {}
        self._loaded, self._merged = Memo(), Memo()

    def in_tree(self, tree: Stack) -> Configs:
        return Configs(tree, self.override, self.catalog, self.is_policy)

    def policy(self, name: str) -> Configs:
        """Loads a `--policy`, which is one config for all models.

        An installed pack of that name wins over a local file.
        """
        is_named = re.fullmatch(r"[\w-]+", name) and packs.exists(name)
        if not is_named and self.tree.kind(name and given(name)) is None:
            raise ModelgateError(
                f"the policy {without_secrets(name)} is neither a file nor an installed pack.{packs.hint(name)}"
            )
        return Configs(self.tree, f"<{name}>" if is_named else given(name), self.catalog, is_policy=True)

    def for_path(self, path: str) -> Config:
        found = self.path_for(path)
        return self.load(found) if found else self.default

    def settings_for(self, main_path: str) -> Settings:
        config, inherited = self.for_path(main_path), self.inherited.get(main_path, ())
        entries = config.entries.matching(main_path)
        if inherited:
            entries = sorted((*entries, *inherited), key=config.entries.items.index)
        return self.merged(config, entries)._replace(path=main_path, plugin_score=self.catalog.score)

    def merged(self, config: Config, entries: list[ModelEntry]) -> Settings:
        """Merges a config's packs, top-level rules and these `models` entries, later ones winning, with a cache."""
        from modelgate.config import settings

        return self._merged.get((id(config), *map(id, entries)), lambda: settings.merge(config, entries))

    def may_name(self, path: str) -> bool:
        """Says, without loading any rule, whether a file's config could name it. A broken config names nothing."""
        try:
            found = self.path_for(path)
            return bool(found and self._documents.may_name(found, path))
        except ModelgateError:
            return False

    def with_totals(self, path: str) -> list[Config]:
        """Returns the configs in and above a path's folder that set `totals`: budgets on a sum over models.

        Unlike rules, those apply below a nested config too.
        """
        found = [self.path_for(path)]
        if not (self.override or is_url(path)):
            found += self._above(parent(path))
        return [
            self.load(file) for file in dict.fromkeys(found) if file and "totals" in self._documents.parse(file).fields
        ]

    def _above(self, folder: str) -> list[str | None]:
        if folder not in self._in_and_above:
            self._in_and_above[folder] = [
                self.path_in(above) for above in ancestors(folder) if relative(above, self._top)
            ]
        return self._in_and_above[folder]

    @cached_property
    def _top(self) -> str:
        return checkout() or "."

    @cached_property
    def _documents(self) -> Documents:
        from modelgate.config.documents import Documents

        return Documents(self.tree)

    def excludes(self, path: str, start: str, searched: str) -> bool:
        """Says whether `exclude` hides a path in any config from the folder `searched` down to `start`."""
        if self.override or is_url(path):
            return self.for_path(path).excludes(path)
        first = start if self.tree.kind(start) == "folder" else parent(start)
        inner = [folder for folder in ancestors(first) if relative(folder, searched) is not None]
        # Outermost first: what it excludes may hold configs that are broken on purpose.
        return any(self.for_path(folder).excludes(path) for folder in reversed(inner or [first]))

    def excludes_from_here(self, path: str) -> bool:
        """Says whether `exclude` hides a path in any config from the current folder down to the path's parent."""
        return path != "." and self.excludes(path, parent(path), ".")

    def path_for(self, path: str) -> str | None:
        if is_url(path):
            # A config at a URL is not the user's, so a URL follows the config that names it, or this folder's.
            paths = ((config, pattern) for config in self._valid for entry in config.entries for pattern in entry.paths)
            return next((config.path for config, it in paths if relative(path, it.base)), None) or self.path_for(".")
        folder = path if self.tree.kind(path) == "folder" else parent(path)
        if not self.override and folder not in self._nearest:
            self._nearest[folder] = next(filter(None, map(self.path_in, ancestors(folder))), None)
        return self.override or self._nearest[folder]

    def path_in(self, folder: str) -> str | None:
        if folder not in self._in_folder:
            self._in_folder[folder] = self._look_in(folder)
        return self._in_folder[folder]

    def _look_in(self, folder: str) -> str | None:
        if self.tree.containers(f"{folder}/"):
            return None
        found = [join(folder, name) for name in NAMES if self.tree.kind(join(folder, name))]
        if len(found) > 1:
            raise ConfigError(
                Location(found[0], 0), f"{found[1]} lies beside it, and only one config can apply. Merge them."
            )
        # One above the current folder can be reached by a relative path and by an absolute one.
        return self._spellings.setdefault(os.path.abspath(found[0]), found[0]) if found else None

    def load(self, path: str) -> Config:
        from modelgate.config import loading

        return self._loaded.get(path, lambda: loading.load(self._documents, path, self.catalog, self.is_policy))

    @property
    def files(self) -> set[str]:
        """The paths of the configs loaded so far, and of their packs."""
        return {file for config in self._valid for file in config.files}

    @property
    def entries(self) -> list[ModelEntry]:
        """The `models` entries of the configs loaded so far."""
        return [entry for config in self._valid for entry in config.entries]

    @property
    def errors(self) -> list[ConfigError]:
        """The error of each config that has failed to load so far."""
        return [error for error in self._loaded.errors.values() if isinstance(error, ConfigError)]

    @property
    def _valid(self) -> list[Config]:
        return list(self._loaded.values.values())

    @cached_property
    def default(self) -> Config:
        from modelgate.config import loading

        return loading.default(self._documents, self.catalog)
