"""Which config a path follows."""

import os
from collections.abc import Mapping
from functools import cached_property

from modelgate.config import config, settings
from modelgate.config.config import Config
from modelgate.core import limits
from modelgate.core.errors import ConfigError, Location, ModelgateError
from modelgate.rules.rule import Rule
from modelgate.sources.paths import ancestors, join, parent, relative, suffix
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
        return self.load(found) if found else self.default

    def settings_for(self, main_path: str) -> settings.Settings:
        return settings.for_model(self.for_path(main_path), main_path)

    def may_name(self, path: str) -> bool:
        """Says without parsing it whether a file's config can name the file: that takes its suffix, or `opaque`."""
        try:
            found = self.path_for(path)
            # Without the zeros of UTF-16.
            text = self._tree.file(found).head(limits.CONFIG_BYTES).replace(b"\0", b"").lower() if found else b""
        except ModelgateError:
            return False
        return os.fsencode(suffix(path)) in text or b"opaque" in text

    def excludes(self, path: str, start: str, searched: str) -> bool:
        """Asks each config from that of the folder searched down to the one that `start` follows."""
        if self.override:
            return self.for_path(path).excludes(path)
        first = start if self._tree.kind(start) == "folder" else parent(start)
        inner = [folder for folder in ancestors(first) if relative(folder, searched) is not None]
        # Outermost first: what it excludes may hold configs that are broken on purpose.
        return any(self.for_path(folder).excludes(path) for folder in reversed(inner or [first]))

    def excludes_from_here(self, path: str) -> bool:
        """Asks the configs in the current folder and below it, other than one in `path` itself."""
        return path != "." and self.excludes(path, parent(path), ".")

    def path_for(self, path: str) -> str | None:
        folder = path if self._tree.kind(path) == "folder" else parent(path)
        if not self.override and folder not in self._nearest:
            self._nearest[folder] = next(filter(None, map(self.path_in, ancestors(folder))), None)
        return self.override or self._nearest[folder]

    def path_in(self, folder: str) -> str | None:
        if self._tree.containers(f"{folder}/"):
            return None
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
                self._loaded[path] = config.load(self._tree, path, self._rules)
            except ConfigError as error:
                self._loaded[path] = error
        loaded = self._loaded[path]
        if isinstance(loaded, ConfigError):
            raise loaded
        return loaded

    @cached_property
    def default(self) -> Config:
        return config.default(self._tree, self._rules)

    @cached_property
    def _rules(self) -> Mapping[str, Rule]:
        # Most commits touch no model, and need no rule.
        from modelgate.rules.registry import RULES

        return RULES
