"""The outputs that a `.dvc` file or a `dvc.lock` records."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from modelgate.core.errors import ModelgateError, ReadError
from modelgate.core.options.document import Node
from modelgate.sources.dvc.documents import at, load
from modelgate.sources.dvc.pipeline import Pipeline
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
        root = load(tree, pointer)
        if pointer.endswith(".dvc"):
            if "outs" not in root.fields:
                raise ValueError("it has no `outs`")
            return list(_outs(root, pointer, at(root, "wdir").text))
        stages, pipeline = at(root, "stages") if "schema" in root.fields else root, Pipeline(tree, parent(pointer))
        found: list[Out] = []
        for name, stage in stages.fields.items():
            if "outs" in stage.fields and (folder := pipeline.wdir(name)) is not None:
                found += _outs(stage, pointer, folder)
        return found
    except (ModelgateError, ValueError) as error:
        cause = error.cause if isinstance(error, ReadError) else error
        raise ReadError(pointer, f"this DVC file cannot be read ({cause})") from error


def _size(node: Node) -> int | None:
    return int(text) if re.fullmatch(r"\d{1,19}", text := at(node, "size").text) else None


def _outs(stage: Node, pointer: str, folder: str) -> Iterator[Out]:
    for node in at(stage, "outs").items:
        name, md5 = at(node, "path").text.replace("\\", "/"), at(node, "md5").text
        path = normalize(join(parent(pointer), folder, name))
        if "://" in name or at(node, "cache").text.lower() == "false":
            continue
        # What was imported with `--no-download`, or added with `--no-exec`, has no hash and no object.
        if files := [file for file in at(node, "files").items if "md5" in file.fields]:
            listing = FolderListing.of((at(file, "relpath").text, at(file, "md5").text, _size(file)) for file in files)
            yield Out(path, pointer, f"{sorted(listing.files.items())}.dir", None, listing)
        elif name and _MD5.fullmatch(md5):
            yield Out(path, pointer, md5, _size(node))
        elif md5 or not name:
            raise ValueError(f"the output {name} has no valid path or MD5")
