"""Which config a path follows."""

from __future__ import annotations

import os
import re
from functools import cached_property
from typing import TYPE_CHECKING

from modelgate.config import packs
from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location, ModelgateError
from modelgate.rules.catalog import Catalog
from modelgate.sources.paths import ancestors, checkout, given, join, parent, relative, suffix
from modelgate.sources.stack import Stack
from modelgate.sources.urls import is_url, without_secrets

# A commit without a model must not wait for YAML and the rules to be imported.
if TYPE_CHECKING:
    from modelgate.config.config import Config, Entry
    from modelgate.config.settings import Settings

NAMES = ("modelgate.yaml", "modelgate.yml", ".modelgate.yaml", ".modelgate.yml")


class Configs:
    """Each model follows the nearest config above it, unless one is given for all."""

    def __init__(
        self, tree: Stack, override: str | None = None, catalog: Catalog | None = None, is_policy: bool = False
    ) -> None:
        self.tree, self.override, self.catalog, self.is_policy = tree, override, catalog or Catalog(), is_policy
        # By a renamed model's new path, the entries that still have its old one.
        self.inherited: dict[str, list[Entry]] = {}
        self._nearest: dict[str, str | None] = {}
        self._spellings: dict[str, str] = {}
        self._texts: dict[str, bytes] = {}
        self._in_folder: dict[str, str | None] = {}
        self._loaded: dict[str, Config | ConfigError] = {}

    def in_tree(self, tree: Stack) -> Configs:
        return Configs(tree, self.override, self.catalog, self.is_policy)

    def policy(self, name: str) -> Configs:
        """Returns a policy as the config of every model. No file can take the place of one that has a name."""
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
        from modelgate.config.settings import for_model

        return for_model(self.for_path(main_path), main_path, self.inherited.get(main_path, ()))

    def may_name(self, path: str) -> bool:
        """Says without parsing it whether a file's config can name the file: that takes its suffix, or `opaque`."""
        try:
            found = self.path_for(path)
        except ModelgateError:
            return False
        text = self._text(found) if found else b""
        return os.fsencode(suffix(path)) in text or b"opaque" in text

    def with_totals(self, path: str) -> list[Config]:
        """Returns the configs whose totals may cover a path. A total does not stop at a nested config."""
        found = [self.path_for(path)]
        if not (self.override or is_url(path)):
            found += (self.path_in(each) for each in ancestors(parent(path)) if relative(each, self._top))
        return [
            self.load(each)
            for each in dict.fromkeys(found)
            if each and (self.override or b"totals" in self._text(each))
        ]

    @cached_property
    def _top(self) -> str:
        return checkout() or "."

    def _text(self, path: str) -> bytes:
        if path not in self._texts:
            try:
                content = packs.content_of(path) or self.tree.file(path).head(limits.CONFIG_BYTES)
            except ModelgateError:
                content = b""
            # Without the zeros of UTF-16.
            self._texts[path] = content.replace(b"\0", b"").lower()
        return self._texts[path]

    def excludes(self, path: str, start: str, searched: str) -> bool:
        """Asks each config from that of the folder searched down to the one that `start` follows."""
        if self.override or is_url(path):
            return self.for_path(path).excludes(path)
        first = start if self.tree.kind(start) == "folder" else parent(start)
        inner = [folder for folder in ancestors(first) if relative(folder, searched) is not None]
        # Outermost first: what it excludes may hold configs that are broken on purpose.
        return any(self.for_path(folder).excludes(path) for folder in reversed(inner or [first]))

    def excludes_from_here(self, path: str) -> bool:
        """Asks the configs in the current folder and below it, other than one in `path` itself."""
        return path != "." and self.excludes(path, parent(path), ".")

    def path_for(self, path: str) -> str | None:
        if is_url(path):
            # What lies there is not the user's, so a URL follows the config that names it, or this folder's.
            paths = ((each, it) for each in self._valid for entry in each.entries for it in entry.paths)
            return next((each.path for each, it in paths if relative(path, it.base)), None) or self.path_for(".")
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
        if path not in self._loaded:
            from modelgate.config import loading

            try:
                self._loaded[path] = loading.load(self.tree, path, self.catalog, self.is_policy)
            except ConfigError as error:
                self._loaded[path] = error
        loaded = self._loaded[path]
        if isinstance(loaded, ConfigError):
            raise loaded
        return loaded

    @property
    def files(self) -> set[str]:
        """Those that were loaded so far, with their packs."""
        return {file for each in self._valid for file in each.files}

    @property
    def entries(self) -> list[Entry]:
        """Of those that were loaded so far."""
        return [entry for each in self._valid for entry in each.entries]

    @property
    def errors(self) -> list[ConfigError]:
        """Why each config that could not be loaded so far was not."""
        return [each for each in self._loaded.values() if isinstance(each, ConfigError)]

    @property
    def _valid(self) -> list[Config]:
        return [each for each in self._loaded.values() if not isinstance(each, ConfigError)]

    @cached_property
    def default(self) -> Config:
        from modelgate.config import loading

        return loading.default(self.tree, self.catalog)
