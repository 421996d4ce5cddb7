"""This module decides which models share an entry, and which paths name them."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from modelgate.config.patterns import PathPattern
from modelgate.core.errors import Location
from modelgate.core.model import Port
from modelgate.core.options.document import Node
from modelgate.gate.select.selection import Selection, Selector
from modelgate.sources.paths import join, parent, relative
from modelgate.tools.init.survey import SurveyedModel

# Beyond these, a config that can be read is worth more than a pin of each size and scale.
_MOST_VARIANTS, _MOST_ENTRIES = 4, 30
# How many times larger than another a model may be, and share its budget.
_ALIKE, _ROUGHLY_ALIKE = 1.25, 2.0


class Group(NamedTuple):
    models: Sequence[SurveyedModel]
    paths: list[str]


def groups(models: Sequence[SurveyedModel], selection: Selection) -> list[Group]:
    found = []
    for kind in _by(models, _kind):
        own = []
        for family in _by(kind, _ports(lambda port: (port.names[0], port.dtype))):
            variants = _by(family, _ports(lambda port: (port.shape, port.scale, port.zero_point)))
            exact = [band for variant in variants for band in _bands(variant, _ALIKE)]
            own += exact if len(exact) <= _MOST_VARIANTS else _bands(family, _ROUGHLY_ALIKE)
        found += own if len(own) <= _MOST_ENTRIES else _bands(kind, _ROUGHLY_ALIKE)
    naming = _Naming(models, selection)
    return sorted((Group(members, naming.paths(members)) for members in found), key=lambda group: group.paths)


def _kind(model: SurveyedModel) -> Hashable:
    rules = frozenset(rule for rule, _ in model.findings)
    return model.format, model.settings, model.behaviour, rules, tuple(model.figures)


def _ports(key: Callable[[Port], Hashable]) -> Callable[[SurveyedModel], Hashable]:
    return lambda it: tuple(None if ports is None else tuple(map(key, ports)) for ports in (it.inputs, it.outputs))


def _by(models: Sequence[SurveyedModel], key: Callable[[SurveyedModel], Hashable]) -> list[list[SurveyedModel]]:
    found = defaultdict[Hashable, list[SurveyedModel]](list)
    for model in models:
        found[key(model)].append(model)
    return list(found.values())


def _bands(models: Sequence[SurveyedModel], ratio: float) -> list[list[SurveyedModel]]:
    bands: list[list[SurveyedModel]] = []
    for model in sorted(models, key=lambda model: model.figures["file_bytes"]):
        if not bands or model.figures["file_bytes"] > ratio * bands[-1][0].figures["file_bytes"]:
            bands.append([])
        bands[-1].append(model)
    return bands


class _Naming:
    def __init__(self, models: Sequence[SurveyedModel], selection: Selection) -> None:
        self._all, self._selector = {model.path for model in models}, Selector(selection.configs)

    def paths(self, group: Sequence[SurveyedModel]) -> list[str]:
        for parts in ([group], _by(group, lambda model: posixpath.dirname(model.path))):
            globs = [next(filter(self._fits(part), self._candidates(part)), None) for part in parts]
            if all(globs) or parts[1:]:
                break
        named = (
            [glob] if glob else [next(filter(self._fits([it]), self._candidates([it])), it.path) for it in part]
            for glob, part in zip(globs, parts, strict=True)
        )
        return sorted(path for paths_of_model in named for path in paths_of_model)

    def _fits(self, group: Sequence[SurveyedModel]) -> Callable[[str], bool]:
        wanted = {model.path for model in group}

        def fits(text: str) -> bool:
            pattern = PathPattern(self._selector.tree, ".", Node(text, Location("", 0)))
            found = {main for main, named in self._selector.expand(pattern) if named or main in self._all}
            return found == wanted and not any(map(pattern.matches_any_file, self._all - wanted))

        return fits

    def _candidates(self, group: Sequence[SurveyedModel]) -> Iterator[str]:
        paths = [model.path for model in group]
        # An opaque entry makes a model of whatever else its glob matches.
        if group[0].format == "opaque" or any(re.search(r"[*?[]", path) or not relative(path, ".") for path in paths):
            return
        if all(model.may_be_resharded for model in group):
            folders = [path if self._selector.tree.kind(path) == "folder" else parent(path) for path in paths]
            if "." not in folders:
                yield from (f"{folder}/" for folder in folders[:1] if not paths[1:])
                yield from (f"{common}/" for common in [posixpath.commonpath(folders)] if common)
            if not paths[1:] and (shard := re.fullmatch(r"(.+?)(?:-\d+-of-\d+)?(\.\w+)(?:\.index\.json)?", paths[0])):
                yield from [f"{shard[1]}*{shard[2]}"] if shard[1] + shard[2] != paths[0] else []
        if paths[1:]:
            yield from _globs(paths)


def _globs(paths: Sequence[str]) -> Iterator[str]:
    """Yields globs that match all the paths, the widest first."""
    folders, names = zip(*map(posixpath.split, paths), strict=True)
    top, endings = posixpath.commonpath(folders), {posixpath.splitext(name)[1] for name in names}
    ending = endings.pop() if len(endings) == 1 else ""
    start = os.path.commonprefix([name.removesuffix(ending) for name in names]).rstrip("0123456789")  # noqa: RUF071
    between = "" if len(set(folders)) == 1 else "**"
    for name in (f"*{ending}", f"{start}*{ending}", *(names[:1] if len(set(names)) == 1 else ())):
        yield join(top, between, name)
