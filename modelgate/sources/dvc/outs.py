"""The outputs that a `.dvc` file or a `dvc.lock` records."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import Location, ModelgateError, ReadError
from modelgate.core.options import yaml_parser
from modelgate.core.options.document import Node
from modelgate.sources.paths import join, normalize, parent
from modelgate.sources.tree import Tree

_MD5 = re.compile(r"[0-9a-f]{32}(\.dir)?")


class Object(NamedTuple):
    md5: str
    size: int | None


class FolderListing(NamedTuple):
    # The folder's files, by their paths inside it.
    files: Mapping[str, Object]
    folders: Mapping[str, set[str]]

    @classmethod
    def of(cls, rows: Iterable[tuple[Any, Any, Any]]) -> "FolderListing":
        """Builds a DVC folder's listing from each file's path, MD5 and size. Raises ValueError."""
        files, folders = {}, dict[str, set[str]]({"": set()})
        for path, md5, size in rows:
            if not _MD5.fullmatch(str(md5)) or {"", ".", ".."} & set((path := str(path).replace("\\", "/")).split("/")):
                raise ValueError("a file has no valid path or MD5")
            files[path] = Object(md5, size if isinstance(size, int) else None)
            while path:
                path, _, name = path.rpartition("/")
                folders.setdefault(path, set()).add(name)
        return cls(files, folders)


class Out(NamedTuple):
    path: str
    # The path of the pointer file that records this output.
    pointer: str
    md5: str
    size: int | None
    # The files of a folder in a versioned bucket, whose pointer lists them itself.
    listing: FolderListing | None = None

    @property
    def is_folder(self) -> bool:
        return self.md5.endswith(".dir")


def read(tree: Tree, pointer: str) -> list[Out]:
    """Returns the outputs that a pointer file records. Raises ReadError."""
    try:
        root = _document(tree, pointer)
        if pointer.endswith(".dvc"):
            if "outs" not in root.fields:
                raise ValueError("it has no `outs`")
            return list(_outs(root, pointer, _at(root, "wdir").text))
        stages, described = _at(root, "stages") if "schema" in root.fields else root, _stages(tree, pointer)
        found: list[Out] = []
        for name, stage in stages.fields.items():
            own = _at(described, name.partition("@")[0])
            found += _outs(stage, pointer, _at(own, "wdir").text or _at(own, "do", "wdir").text)
        return found
    except (ModelgateError, ValueError) as error:
        cause = error.cause if isinstance(error, ReadError) else error
        raise ReadError(pointer, f"this DVC file cannot be read ({cause})") from error


def _document(tree: Tree, path: str) -> Node:
    file = tree.file(path)
    limits.require_within(path, "bytes", file.size, limits.CONFIG_BYTES)
    return yaml_parser.parse(file.head(file.size), path)


def _stages(tree: Tree, lock: str) -> Node:
    """Returns the stages of the dvc.yaml beside a lock.

    Only that file has each stage's `wdir`, where the lock's paths start.
    """
    with suppress(ModelgateError):
        return _at(_document(tree, join(parent(lock), "dvc.yaml")), "stages")
    return Node(None, Location(lock, 0))


def _at(node: Node, *keys: str) -> Node:
    for key in keys:
        node = node.fields.get(key) or Node(None, node.location)
    return node


def _size(node: Node) -> int | None:
    return int(text) if re.fullmatch(r"\d{1,19}", text := _at(node, "size").text) else None


def _outs(stage: Node, pointer: str, folder: str) -> Iterator[Out]:
    for node in _at(stage, "outs").items:
        name, md5 = _at(node, "path").text.replace("\\", "/"), _at(node, "md5").text
        path = normalize(join(parent(pointer), folder, name))
        if "://" in name or _at(node, "cache").text.lower() == "false":
            continue
        if files := _at(node, "files").items:
            listing = FolderListing.of(
                (_at(file, "relpath").text, _at(file, "md5").text, _size(file)) for file in files
            )
            yield Out(path, pointer, f"{sorted(listing.files.items())}.dir", None, listing)
        elif name and _MD5.fullmatch(md5):
            yield Out(path, pointer, md5, _size(node))
        else:
            raise ValueError(f"the output {name} has no MD5")
