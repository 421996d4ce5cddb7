"""This module finds the index file that a shard belongs to."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.formats.reader import Layout
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

KERAS_INDEX = ".weights.json"
_SHARD_SUFFIXES = (".safetensors", ".bin", ".pt", ".pth", ".h5")
# A variant such as `fp16` stands before or after `index`.
_HUB_INDEX = r"([^/]+)\.(safetensors|bin|pt|pth|h5)(\.[^./]+)?\.index(\.[^./]+)?\.json"
_KERAS_SHARD = r"(.+)_\d{5}\.weights\.h5"
_NUMBERED = r"(.*)-(\d{5})-of-(\d{5,6})((?:\.\w+){1,2})"


class Numbered(NamedTuple):
    """A shard's path with its number and the shard count, as in model-00001-of-00003.safetensors."""

    stem: str
    total_digits: str
    ending: str

    @staticmethod
    def of(path: str) -> Numbered | None:
        match = re.fullmatch(_NUMBERED, path)
        return Numbered(match[1], match[3], match[4]) if match and int(match[2]) <= int(match[3]) > 0 else None

    @property
    def total(self) -> int:
        return int(self.total_digits)

    def path(self, number: int) -> str:
        return f"{self.stem}-{number:05}-of-{self.total_digits}{self.ending}"


class _Folder(NamedTuple):
    # The path of the index that lists each shard, by the shard's path.
    listed: dict[str, str]
    unreadable: set[str]
    # The shards that no index lists, grouped by the index path that their names imply.
    orphans: dict[str, list[str]]


def is_hub_index(path: str) -> bool:
    return path.endswith(".json") and re.fullmatch(_HUB_INDEX, posixpath.basename(path)) is not None


class Shards(Layout):
    def is_certain(self, tree: Tree, path: str) -> bool:
        first_shard = path.removesuffix(KERAS_INDEX) + "_00000.weights.h5"
        return is_hub_index(path) or (path.endswith(KERAS_INDEX) and tree.kind(first_shard) is not None)

    def owner(self, tree: Tree, path: str) -> str | None:
        """Returns the index that a shard belongs to.

        Shards whose index is missing belong to the first shard, so that the loss is reported once.
        """
        if path.endswith(_SHARD_SUFFIXES):
            folder, index = tree.once(_folder, parent(path)), _index_by_name(path)
            if path in folder.listed:
                return folder.listed[path]
            if index in folder.unreadable:
                return index
            return folder.orphans[index][0] if index in folder.orphans else None
        if not self.is_certain(tree, path):
            return None
        if tree.kind(path) or path.endswith(KERAS_INDEX):
            return path
        return next(iter(tree.once(_folder, parent(path)).orphans.get(path, ())), None)

    def require_whole(self, tree: Tree, path: str) -> None:
        """Raises an error if the path is one shard of a larger model, which must not be checked as the whole."""
        index = _index_by_name(path)
        if index is not None and path in tree.once(_folder, parent(path)).orphans.get(index, ()):
            state = "does not list it" if tree.kind(index) else "is missing"
            remedy = "Restore the index, or delete the shard if it is left over from an earlier save."
            raise ReadError(path, f"this is one shard of a model, and its index {index} {state}", remedy)


def read_index(file: File) -> dict[str, list[str]]:
    """Returns the names that each shard should hold. The index's own totals are often wrong, and are not read."""
    from modelgate.formats.common.parsing import json_object

    limits.require_within(file.path, "bytes of index", file.size, limits.JSON_BYTES)
    weight_map = json_object(file.path, "the index", file.head(file.size)).get("weight_map")
    if not isinstance(weight_map, dict) or not weight_map:
        raise ReadError(file.path, "damaged: the index has no weight_map, or an empty one")
    shards: dict[str, list[str]] = {}
    for name, places in weight_map.items():
        # Keras lists a layer, which can span shards.
        for place in places if isinstance(places, list) and places else [places]:
            if not isinstance(place, str):
                raise ReadError(file.path, f"damaged: the index names no file for {name}")
            shards.setdefault(posixpath.normpath(place), []).append(name)
    return dict(sorted(shards.items()))


def _index_by_name(path: str) -> str | None:
    if match := re.fullmatch(_KERAS_SHARD, path):
        return match[1] + KERAS_INDEX
    shard = Numbered.of(path)
    if shard is None or shard.total == 1 or not path.endswith(_SHARD_SUFFIXES):
        return None
    name, ending = posixpath.splitext(posixpath.basename(shard.stem) + shard.ending)
    name, variant = posixpath.splitext(name.removesuffix(ending))
    return join(parent(path), f"{name}{ending}.index{variant}.json")


def _folder(tree: Tree, folder: str) -> _Folder:
    found = _Folder({}, set(), {})
    paths = [join(folder, name) for name in tree.names(folder) if name.endswith((".json", *_SHARD_SUFFIXES))]
    for index in (path for path in paths if is_hub_index(path) or path.endswith(KERAS_INDEX)):
        try:
            for shard in read_index(tree.file(index)):
                found.listed.setdefault(join(folder, shard), index)
        except ReadError:
            # The error is reported later, when the model is read.
            found.unreadable.add(index)
    for path in paths:
        # A training run numbers whole Keras checkpoints as shards are numbered, so only their content tells.
        if path not in found.listed and (lost := _index_by_name(path)) and not lost.endswith(KERAS_INDEX):
            found.orphans.setdefault(lost, []).append(path)
    return found
