"""This module finds the models that a commit's files affect."""

import contextlib
import os
import posixpath
from collections.abc import Iterator, Sequence

from modelgate.config import dependencies, model_options
from modelgate.config.config import Config
from modelgate.config.finder import NAMES, Configs
from modelgate.core.errors import ConfigError
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.gate.hook.staged import PACK_SUFFIXES, may_be_named
from modelgate.gate.select.selection import Selection, Selector
from modelgate.sources import containers, git
from modelgate.sources.paths import join, parent, relative, suffix


def select(
    configs: Configs, touched: list[str], deleted: list[str], index: git.Index, near: Sequence[str] = ()
) -> Selection:
    """Selects the models that the touched or deleted files affect.

    The configs of the paths in `near` are consulted too, whether or not git tracks them.
    """
    selector = Selector(configs, generated_may_be_absent=True, likely=lambda text: (*touched, *index.containing(text)))
    _select(selector, touched, index, near)
    _add_linked(selector, touched, index)
    for path in touched:
        # This raises for a pointer file that is damaged.
        with selector.errors.guard(path):
            selector.tree.outputs_of(path)
    return selector.finish(path for path in deleted if path in touched)


def _add_linked(selector: Selector, touched: list[str], index: git.Index) -> None:
    """Adds the models that the commit changes under other names, through links to its files or folders."""
    links = index.links() if touched else []
    real = {path: join(os.path.realpath(parent(path)), posixpath.basename(path)) for path in touched if links}
    for link in links:
        target = os.path.realpath(link)
        if not os.path.isdir(link):
            # Any link on the way may be what changed.
            if link not in touched and any(target == file or _passes(link, file) for file in real.values()):
                _select(selector, [link], index)
            continue
        inner = (relative(file, target) for file in real.values())
        paths = selector.tree.walk(link) if link in touched else (join(link, rest) for rest in inner if rest)
        for path in paths:
            with selector.errors.guard(path):
                # A search does not follow the link, so only an entry reaches these.
                _add_file(selector, artifacts.locate(selector.tree, path), by_entry_only=True)
        if link in touched:
            with selector.errors.guard(link):
                selector.verify(selector.configs.for_path(parent(link)))


def _passes(link: str, other: str) -> bool:
    """True if the direct target of `link` is the path `other`, or lies under it."""
    return os.path.islink(link) and relative(join(os.path.realpath(parent(link)), os.readlink(link)), other) is not None


def _select(selector: Selector, touched: list[str], index: git.Index, near: Sequence[str] = ()) -> None:
    tree, configs = selector.tree, selector.configs
    for config in _configs_near(selector, touched, index, near):
        if not config.files.isdisjoint(touched):
            selector.add_folder("." if configs.override else config.folder)
        with selector.errors.guard(config.folder):
            _add_dependents(selector, config, touched)
    # A config that is deleted or broken has no files to match.
    if not configs.override:
        for folder in (parent(path) for path in touched if posixpath.basename(path) in NAMES):
            with selector.errors.guard(folder):
                if (
                    folder not in selector.folders
                    and tree.kind(folder) == "folder"
                    and not configs.excludes_from_here(folder)
                ):
                    selector.add_folder(folder)
    for path in touched:
        with selector.errors.guard(path):
            for model in _models_of(selector, path):
                _add_file(selector, model)
            for model in (*artifacts.possible_owners(tree, path), *artifacts.described_by(tree, path)):
                selector.add_found(model.path)
            # A submodule is one entry of the commit, whatever changed in it.
            if tree.kind(path) == "folder" and not os.path.islink(path) and not configs.excludes_from_here(path):
                selector.add_folder(path)
    for owner in artifacts.data_owners(tree, touched):
        selector.add_found(owner.path)
    for main in list(selector.models):
        with selector.errors.guard(main):
            selector.verify(configs.for_path(main))


def _models_of(selector: Selector, path: str) -> list[artifacts.Artifact]:
    tree, configs = selector.tree, selector.configs
    if suffix(path) in containers.SUFFIXES and not configs.excludes_from_here(path):
        patterns = [pattern for entry in configs.for_path(path).entries for pattern in entry.paths]
        is_named = any(pattern.opens(path) for pattern in patterns)
        if (inside := selector.opened(path, is_named)) is not None:
            return inside
    return artifacts.models_of(tree, path) if has_model_name(path) else [artifacts.locate(tree, path)]


def _configs_near(selector: Selector, touched: list[str], index: git.Index, near: Sequence[str]) -> Iterator[Config]:
    """Yields the configs that may extend or read any of these files."""
    configs, seen = selector.configs, set[str | None]()
    if configs.override:
        is_needed = configs.override in touched or any(map(may_be_named, touched))
        try:
            yield configs.load(configs.override)
        except ConfigError:
            if is_needed:
                raise
        return
    # A pack or a file of samples can be named from anywhere in the repository, so each config is asked.
    everywhere = index.containing("modelgate.y") if any(map(may_be_named, touched)) else []
    listed = [path for path in everywhere if posixpath.basename(path) in NAMES]
    may_be_pack = any(suffix(path) in PACK_SUFFIXES for path in touched)
    for folder in dict.fromkeys((*map(parent, (*filter(selector.tree.is_file, listed), *touched)), *near)):
        # A broken config only matters to the commits that touch its models, or what may be its packs.
        with selector.errors.guard(folder) if may_be_pack else contextlib.suppress(ConfigError):
            if not configs.excludes_from_here(folder) and (config := configs.for_path(folder)).path not in seen:
                seen.add(config.path)
                yield config


def _add_file(selector: Selector, model: artifacts.Artifact, by_entry_only: bool = False) -> None:
    if selector.configs.excludes_from_here(model.path):
        return
    if model.is_candidate and not by_entry_only:
        selector.add_found(model.path)
    # An entry can name a model of any suffix, and must still match something once its model is deleted.
    config = selector.configs.for_path(model.path)
    for entry in config.entries.matching(model.path):
        selector.verify(config)
        for must_read in selector.namings(entry, model.path, thorough=by_entry_only):
            selector.add_found(model.path, must_read=must_read)


def _add_dependents(selector: Selector, config: Config, touched: list[str]) -> None:
    """Adds the models whose check reads one of the touched files, such as their samples or labels."""
    candidates: dict[str, bool] = {}
    for entry in config.entries:
        named = model_options.dependencies(entry.options).values()
        is_touched = any(dependencies.includes(selector.tree, it, path) for it in named for path in touched)
        if is_touched or any(line.rule.dependencies for line in config.rules_for([entry])):
            candidates.update(selector.matches(entry))
    if any(line.rule.dependencies for line in config.rules_for([])):
        # A top-level rule is for every model of the config, wherever the file that it reads lies.
        everything = Selector(selector.configs, generated_may_be_absent=True)
        everything.add_folder("." if selector.configs.override else config.folder)
        candidates = everything.models | candidates
    for main, must_read in candidates.items():
        with selector.errors.guard(main):
            settings = selector.configs.settings_for(main)
            if any(dependencies.is_named(selector.tree, settings, path) for path in touched):
                selector.add_found(main, must_read=must_read)
