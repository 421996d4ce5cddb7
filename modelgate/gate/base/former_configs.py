"""The configs as the base commit had them."""

from collections.abc import Callable
from contextlib import suppress

from modelgate.config.config import Config
from modelgate.config.finder import Configs
from modelgate.config.patterns import PathPattern
from modelgate.config.settings import Settings
from modelgate.core.errors import ConfigError
from modelgate.core.memo import Memo
from modelgate.sources.stack import Stack


class FormerConfigs:
    """The configs of the base commit.

    Only `for_path` raises ConfigError: the other methods treat a broken config as empty.
    """

    def __init__(self, now: Configs, tree: Stack, is_unchanged: Callable[[str], bool]) -> None:
        self._now, self._before, self._is_unchanged, self._known = now, now.in_tree(tree), is_unchanged, Memo()

    def for_path(self, path: str) -> Config:
        """Returns the config that applied to a path in the base commit. An unchanged one is not loaded again."""
        found = self._before.path_for(path)
        return self._known.get(found, lambda: self._load(found, path))

    def settings_for(self, old: str) -> Settings | None:
        try:
            config = self.for_path(old)
            entries = config.entries.matching(old)
            return self._now.merged(config, entries)._replace(path=old)
        except ConfigError:
            return None

    def excluded(self, main: str) -> bool:
        with suppress(ConfigError):
            return self.for_path(main).excludes(main)
        return False

    def named(self, path: str) -> bool:
        """True if an entry of the base's config named this file as a model, which it can do for any suffix."""
        return self.was_opaque(path) or any(pattern.names(path) for pattern in self._patterns(path))

    def was_opaque(self, path: str) -> bool:
        return any(pattern.takes_any_file and pattern.matches(path) for pattern in self._patterns(path))

    def opened(self, archive: str) -> bool:
        return any(pattern.opens(archive) for pattern in self._patterns(archive))

    def _load(self, found: str | None, path: str) -> Config:
        with suppress(ConfigError):
            if found and all(map(self._is_unchanged, self._now.load(found).files)):
                return self._now.load(found)
        return self._before.for_path(path)

    def _patterns(self, path: str) -> list[PathPattern]:
        with suppress(ConfigError):
            return [pattern for entry in self.for_path(path).entries for pattern in entry.paths]
        return []
