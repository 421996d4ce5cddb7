"""This module sorts models into families, which share an entry, and finds the paths that name each.

A family is one kind of model with its versions: models that differ only in a version number, or that have one
architecture and about one size.
"""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from modelgate.config.patterns import PathPattern, spellable
from modelgate.core.errors import Location
from modelgate.core.options.document import Node
from modelgate.gate.select.selection import Selection, Selector
from modelgate.sources.paths import join, parent, relative
from modelgate.tools.init.survey import SurveyedModel

T = TypeVar("T")
Models = Sequence[SurveyedModel]
# How many times larger than another a model may be, and share its budget. A number in a name can be a depth or a
# width, so even versions have a bound, unless a model server numbers them.
_ALIKE, _VERSIONS = 1.25, 4.0
# The number in `kws_v7`, `net-1.3`, `2027-01-31/` or `3/`, and not in `resnet18`, `int8` or `llama-7b`.
_VERSION = re.compile(r"(?i)(?:(?<![a-z\d])|(?<=(?<![a-z])v))\d+(?:[._-]\d+)*(?![a-z\d])")
# Each glob is tried against every model. With more families than this, one of a single model is just named.
_MOST_GLOBS = 100


class Family(NamedTuple):
    models: Models
    paths: list[str]


def families(models: Models, selection: Selection, others: Sequence[str] = ()) -> list[Family]:
    """Returns the families of some models. No family's paths match another's models, nor any of `others`."""
    found: list[Models] = []
    for kind in _by(models, lambda model: (model.format, model.pack, model.settings, model.behaviour)):
        lines = [line for versions in _by(kind, _without_version) for line in _lines_of_versions(versions)]
        for alike in _by(lines, lambda line: line[-1].served_versions or line[-1].architecture):
            found += ([model for line in band for model in line] for band in _bands(alike, _ALIKE))
    naming = _Naming([*(model.path for model in models), *others], selection, len(found) <= _MOST_GLOBS)
    return sorted((Family(members, naming.paths(members)) for members in found), key=lambda family: family.paths)


def _without_version(model: SurveyedModel) -> str:
    return model.served_versions or _VERSION.sub("*", model.path)


def _lines_of_versions(versions: Models) -> list[Models]:
    """Splits models whose paths differ only in numbers into those that can be versions of one, smallest first."""
    ratio = float("inf") if versions[0].served_versions else _VERSIONS
    return [[model for (model,) in band] for band in _bands([[model] for model in versions], ratio)]


def _by(items: Sequence[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    found = defaultdict[Hashable, list[T]](list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def _bands(lines: Sequence[Models], ratio: float) -> list[list[Models]]:
    """Groups lists of models, each of which ends in its largest, so that those differ by at most a ratio."""
    bands: list[list[Models]] = []
    for line in sorted(lines, key=lambda line: line[-1].size):
        if not bands or line[-1].size > ratio * bands[-1][0][-1].size:
            bands.append([])
        bands[-1].append(line)
    return bands


class _Naming:
    def __init__(self, paths: Sequence[str], selection: Selection, globs_single_models: bool) -> None:
        self._all, self._selector = set(paths), Selector(selection.configs)
        self._globs_single_models = globs_single_models

    def paths(self, group: Models) -> list[str]:
        for parts in ([group], _by(group, lambda model: posixpath.dirname(model.path))):
            globs = [next(filter(self._fits(part), self._candidates(part)), None) for part in parts]
            if all(globs) or parts[1:]:
                break
        named = (
            [glob] if glob else [next(filter(self._fits([it]), self._candidates([it])), it.path) for it in part]
            for glob, part in zip(globs, parts, strict=True)
        )
        return sorted(path for paths_of_model in named for path in paths_of_model)

    def _fits(self, group: Models) -> Callable[[str], bool]:
        wanted = {model.path for model in group}

        def fits(text: str) -> bool:
            pattern = PathPattern(self._selector.tree, ".", Node(spellable(text), Location("", 0)))
            found = {main for main, named in self._selector.expand(pattern) if named or main in self._all}
            return found == wanted and not any(map(pattern.matches_any_file, self._all - wanted))

        return fits

    def _candidates(self, group: Models) -> Iterator[str]:
        paths = [model.path for model in group]
        if any(re.search(r"[*?[]", path) or not relative(path, ".") for path in paths):
            return
        if not (paths[1:] or self._globs_single_models):
            return
        if group[0].served_versions:
            yield group[0].served_versions
        if all(model.may_be_resharded for model in group):
            folders = [path if self._selector.tree.kind(path) == "folder" else parent(path) for path in paths]
            if "." not in folders:
                yield from (f"{folder}/" for folder in folders[:1] if not paths[1:])
                yield from (f"{common}/" for common in [posixpath.commonpath(folders)] if common)
            if not paths[1:] and (shard := re.fullmatch(r"(.+?)(?:-\d+-of-\d+)?(\.\w+)(?:\.index\.json)?", paths[0])):
                yield from [f"{shard[1]}*{shard[2]}"] if shard[1] + shard[2] != paths[0] else []
        if (versions := _without_version(group[0])) != paths[0]:
            yield versions
        if paths[1:]:
            yield from _globs(paths)


def _globs(paths: Sequence[str]) -> Iterator[str]:
    """Yields globs that match all the paths, the widest first."""
    folders, names = zip(*map(posixpath.split, paths), strict=True)
    top, endings = posixpath.commonpath(folders), {posixpath.splitext(name)[1] for name in names}
    ending = endings.pop() if len(endings) == 1 else ""
    start = os.path.commonprefix([name.removesuffix(ending) for name in names]).rstrip("0123456789")  # noqa: RUF071
    between = "" if len(set(folders)) == 1 else "**"
    shared_end = os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    end = re.sub(r"^[^-_.]*", "", shared_end)
    for name in (f"*{ending}", f"{start}*{ending}", f"*{end or ending}", *(names[:1] if len(set(names)) == 1 else ())):
        yield join(top, between, name)
