"""This module selects the models that the paths on a command line stand for."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from modelgate.config.config import Config, ModelEntry
from modelgate.config.finder import NAMES, Configs
from modelgate.config.patterns import PathPattern
from modelgate.core import display
from modelgate.core.errors import ConfigError, ModelgateError
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.gate.errors import Errors
from modelgate.gate.select.globs import GlobExpander, Likely, Match
from modelgate.sources import session
from modelgate.sources.paths import ancestors, join, normalize, parent, relative, spelled
from modelgate.sources.stack import Stack
from modelgate.sources.tree import Gap
from modelgate.sources.urls import is_url


class Selection(NamedTuple):
    tree: Stack
    configs: Configs
    # For each model's main path, whether the user or the config named it, in which case it must be readable.
    models: Mapping[str, bool]
    errors: Mapping[str, ModelgateError]
    # The folders searched, and the configs that lie wholly in them.
    folders: tuple[str, ...]
    whole_configs: frozenset[str]
    notes: tuple[str, ...]
    # The files that a commit deletes, wherever they were.
    deleted: tuple[str, ...]
    # What the searches could not look at.
    gaps: tuple[Gap, ...] = ()
    # The folders that the user named, and what each entry's path matched. Each should turn out to hold a model.
    typed_folders: tuple[str, ...] = ()
    matches: Mapping[PathPattern, Sequence[str]] = {}
    # The paths of optional entries that match no model.
    unmatched: tuple[PathPattern, ...] = ()


def select(paths: Iterable[str], configs: Configs) -> Selection:
    selector = Selector(configs)
    for path in paths:
        if not path:
            raise ModelgateError(
                "a path is empty, as an unset variable leaves it. Name a model, or `.` for this folder."
            )
        with selector.errors.guard(path := spelled(path)):
            selector.add_typed(path)
    return selector.finish()


class Selector:
    def __init__(
        self, configs: Configs, *, generated_may_be_absent: bool = False, likely: Likely | None = None
    ) -> None:
        self.tree, self.configs, self._globs = configs.tree, configs, GlobExpander(configs.tree, self.found_in, likely)
        self._generated_may_be_absent = generated_may_be_absent
        self.models: dict[str, bool] = {}
        self.errors = Errors()
        self.folders: list[str] = []
        self.whole_configs: set[str] = set()
        self.notes: list[str] = []
        self._gaps: dict[Gap, None] = {}
        self._typed_folders: list[str] = []
        self._unmatched: list[PathPattern] = []
        self._verified: set[str | None] = set()

    def finish(self, deleted: Iterable[str] = ()) -> Selection:
        models = {path: self.models[path] for path in sorted(self.models) if path not in self.errors}
        matches = {pattern: [main for main, _ in found] for pattern, found in self._globs.expanded.items()}
        return Selection(
            tree=self.tree,
            configs=self.configs,
            models=models,
            errors=self.errors,
            folders=tuple(self.folders),
            whole_configs=frozenset(self.whole_configs),
            notes=tuple(self.notes),
            deleted=tuple(deleted),
            gaps=tuple(self._gaps),
            typed_folders=tuple(self._typed_folders),
            unmatched=tuple(self._unmatched),
            matches={} if self.configs.is_policy else matches,
        )

    def add_typed(self, path: str) -> None:
        """Adds a file, which must be a model's, or a folder to search."""
        named = artifacts.locate(self.tree, path)
        if (inside := self.opened(path, named=True)) is not None:
            self._typed_folders.append(path)
            self.verify(self.configs.for_path(path))
            for model in inside:
                self.add_found(model.path, path)
            return
        if named.is_plain_folder:
            self._typed_folders.append(path)
            self.add_folder(path)
            return
        # A folder that is a model may hold others too.
        if named.path == path and self.tree.kind(path) == "folder":
            self.add_folder(path)
        for main in (model.path for model in artifacts.models_of(self.tree, path)):
            with self.errors.guard(main):
                self.verify(self.configs.for_path(main))
                self.models[main] = True

    def add_folder(self, folder: str) -> None:
        self.folders.append(folder)
        seen = list(self.tree.search(folder))
        for gap in [item for item in seen if isinstance(item, Gap) and item.why == "unlisted"]:
            if gap.path != folder and session.current().fetch and not self._is_excluded(gap, folder):
                # Asking for the folder itself fetches its listing.
                seen.remove(gap)
                seen += self.tree.search(gap.path)
        files = [item for item in seen if isinstance(item, str)]
        for gap in (item for item in seen if isinstance(item, Gap)):
            self._add_gap(gap._replace(path=normalize(gap.path)), folder)
        nested = [normalize(path) for path in files if posixpath.basename(path) in NAMES and parent(path) != folder]
        nested = [] if is_url(folder) else nested
        for place in (folder, *(() if self.configs.override else nested)):
            with self.errors.guard(place):
                if place == folder or not self.configs.excludes(place, parent(parent(place)), folder):
                    self._add_entries(self.configs.for_path(place), folder)
        for path in files:
            with self.errors.guard(path):
                for found in self.found_in(path):
                    self.add_found(normalize(found.path), folder)

    def found_in(self, path: str, named: bool = False) -> list[artifacts.Artifact]:
        found = artifacts.found_in(self.tree, path, named)
        is_inside = found and path in self.tree.containers(found[0].path)
        return [artifacts.at(self.tree, path)] if is_inside and self._is_opaque(path) else found

    def opened(self, path: str, named: bool) -> list[artifacts.Artifact] | None:
        """Returns the models inside an archive or a C source, or None if the file is neither.

        As with a folder, models that were deleted from it are then reported.
        """
        inside = artifacts.held_by(self.tree, path, named)
        if inside is None or self._is_opaque(path):
            return None
        self.folders.append(path)
        return inside

    def _is_opaque(self, path: str) -> bool:
        with self.errors.guard(path):
            return bool(self.configs.settings_for(path).read_options.opaque)
        return False

    def add_found(self, main: str, searched: str = ".", must_read: bool = False) -> None:
        with self.errors.guard(main):
            if not self.configs.excludes(main, main, searched):
                self.models[main] = must_read or self.models.get(main, False)

    def _add_gap(self, gap: Gap, searched: str) -> None:
        if gap.why == "sparse" and not has_model_name(gap.path):
            return
        if not self._is_excluded(gap, searched):
            self._gaps[gap] = None

    def _is_excluded(self, gap: Gap, searched: str) -> bool:
        with self.errors.guard(gap.path):
            # `vendor/**` excludes what is in the folder, and not the folder. By name: a look inside may fetch.
            paths = (gap.path, *(() if gap.why == "sparse" else [join(gap.path, "*")]))
            configs = (
                self.configs.for_path(folder) for folder in ancestors(parent(gap.path)) if relative(folder, searched)
            )
            patterns = (pattern for config in (*configs, self.configs.for_path(searched)) for pattern in config.exclude)
            if gap.why == "unlisted":
                return any(pattern.matches(path) for pattern in patterns for path in paths)
            return any(self.configs.excludes(path, parent(gap.path), searched) for path in paths)
        return True

    def matches(self, entry: ModelEntry) -> Iterator[tuple[str, bool]]:
        return (match for pattern in entry.paths for match in self.expand(pattern))

    def namings(self, entry: ModelEntry, main: str, thorough: bool) -> list[bool]:
        """Returns a flag for each match of a config entry on a model: whether it declares the file to be a model."""
        near = () if thorough else (match for pattern in entry.paths for match in self._globs.near(pattern, main))
        found = [named for matched, named in near if matched == main]
        return found or [named for matched, named in self.matches(entry) if matched == main]

    def verify(self, config: Config) -> None:
        """Records an error for each entry that matches nothing, since its model would go unchecked."""
        if config.path in self._verified or config.is_policy:
            return
        self._verified.add(config.path)
        for entry in config.entries:
            # A URL is only looked at in a run over the whole config.
            for pattern in (path for path in entry.paths if not is_url(path.base)):
                if not entry.is_generated and self.tree.is_unlisted(pattern.base):
                    continue
                matches = [] if entry.is_generated else [main for main, _ in self._globs.some(pattern)]
                if matches or entry.is_generated or entry.may_be_absent or self.configs.are_all_optional:
                    with self.errors.guard(config.folder):
                        self._verify_reach(config, pattern, matches)
                    if not (matches or entry.is_generated):
                        self._unmatched.append(pattern)
                else:
                    self._report(
                        pattern,
                        "matches no model. Correct it, or set `generated: true` if CI builds it, or `optional: true`. "
                        "After a rename or a removal, `modelgate accept` updates it.",
                    )

    def _verify_reach(self, config: Config, pattern: PathPattern, matches: list[str]) -> None:
        """Records an error if a pattern matches only models that follow another config.

        A model follows only the nearest config, whatever the entries of another say about it.
        """
        strays = [main for main in dict.fromkeys(matches) if self.configs.path_for(main) != config.path]
        other = self.configs.path_for(pattern.base)
        if other != config.path and set(strays) == set(matches):
            where = f"follow {other}. Move the entry there" if other else "lie outside its folder. Put a config there"
            problem = f"applies to nothing: its models {where}, or pass `--config {config.path}`"
            raise ConfigError(pattern.location, f"the path {pattern.text} {problem}.")
        if strays := [main for main in strays if not config.excludes(main)]:
            what = f"the path {pattern.text} does not apply to what follows another config"
            self.notes.append(f"{pattern.location}: {what}: {display.listing(strays)}")

    def _add_entries(self, config: Config, folder: str) -> None:
        self.verify(config)
        if config.path and not config.is_policy and relative(config.folder, folder) is not None:
            self.whole_configs.add(config.path)
        for entry in config.entries:
            for pattern in entry.paths:
                inside = config.path in self.whole_configs or relative(pattern.base, folder) is not None
                matches = []
                with self.errors.guard(pattern.base):
                    matches = self.expand(pattern) if inside or relative(folder, pattern.base) else []
                    if is_url(pattern.base) and inside and not (matches or entry.may_be_absent or entry.is_generated):
                        self._report(pattern, "matches no model. Correct it, or set `optional: true`.")
                is_due = entry.is_generated and not (entry.may_be_absent or self._generated_may_be_absent)
                if inside and not matches and is_due:
                    self._report(pattern, "matches no model. Build it before the check.")
                for main, must_read in matches:
                    # Written as the search writes it, so that it is checked once.
                    if (inner := relative(main, folder)) is not None:
                        self.add_found(normalize(join(folder, inner)), folder, must_read)
                    elif is_url(main) and inside:
                        self.add_found(main, must_read=must_read)

    def expand(self, pattern: PathPattern) -> list[Match]:
        return self._globs.every(pattern)

    def _report(self, pattern: PathPattern, problem: str) -> None:
        self.errors.update([entry_error(pattern, problem)])


def with_models_of(own: Selection, policy: Selection) -> Selection:
    """Adds to the `--policy`'s models those that only the repository's config finds, such as git-ignored ones."""
    more = {
        path: False for path in own.models if path not in policy.models and not policy.configs.excludes_from_here(path)
    }
    return policy._replace(models=dict(sorted({**more, **policy.models}.items())), typed_folders=())


def entry_error(pattern: PathPattern, problem: str) -> tuple[str, ModelgateError]:
    """Returns the path to list an entry's error under, and the error."""
    message = f"{pattern.location}: the path {pattern.text} {problem}"
    return posixpath.join(*pattern.where).removeprefix("./"), ModelgateError(message)
