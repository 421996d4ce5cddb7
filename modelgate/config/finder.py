"""Which config a path follows."""

from __future__ import annotations

import os
from functools import cached_property

from modelgate.config import config, settings
from modelgate.config.config import Config
from modelgate.core.errors import ConfigError, Location
from modelgate.sources.paths import ancestors, join, parent
from modelgate.sources.tree import Tree

NAMES = ("modelgate.yaml", "modelgate.yml", ".modelgate.yaml", ".modelgate.yml")


class Configs:
    """Each model follows the nearest config above it, unless one is given for all."""

    def __init__(self, tree: Tree, override: str | None = None) -> None:
        self._tree, self.override = tree, override
        self._nearest: dict[str, str | None] = {}
        self._spellings: dict[str, str] = {}
        self._loaded: dict[str, Config | ConfigError] = {}

    def for_path(self, path: str) -> Config:
        found = self.path_for(path)
        return self.load(found) if found else self._default

    def settings_for(self, main_path: str) -> settings.Settings:
        return settings.for_model(self.for_path(main_path), main_path)

    def path_for(self, path: str) -> str | None:
        folder = path if self._tree.kind(path) == "folder" else parent(path)
        if not self.override and folder not in self._nearest:
            self._nearest[folder] = next(filter(None, map(self.path_in, ancestors(folder))), None)
        return self.override or self._nearest[folder]

    def path_in(self, folder: str) -> str | None:
        found = [join(folder, name) for name in NAMES if self._tree.kind(join(folder, name))]
        if len(found) > 1:
            raise ConfigError(
                Location(found[0], 0), f"{found[1]} lies beside it, and only one config can apply. Merge them."
            )
        # One above the current folder can be reached by a relative path and by an absolute one.
        return self._spellings.setdefault(os.path.abspath(found[0]), found[0]) if found else None

    def load(self, path: str) -> Config:
        if path not in self._loaded:
            try:
                self._loaded[path] = config.load(self._tree, path)
            except ConfigError as error:
                self._loaded[path] = error
        loaded = self._loaded[path]
        if isinstance(loaded, ConfigError):
            raise loaded
        return loaded

    @cached_property
    def _default(self) -> Config:
        return config.default(self._tree)
