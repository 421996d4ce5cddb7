"""The tensors of an archive: raw members that a JSON file lists, or `torch.save` files."""

import posixpath
from collections.abc import Iterator
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.model import PickleContents
from modelgate.formats.common.parsing import checked_shape, is_sizes, json_object
from modelgate.formats.common.pickles.machine import Pickles
from modelgate.formats.common.pickles.source import PickleError, Source
from modelgate.formats.pytorch import storages
from modelgate.formats.pytorch.storages import Storage
from modelgate.formats.pytorch.tensors import TensorView
from modelgate.formats.pytorch.walk import find_tensors
from modelgate.formats.torch_export.graph import dtype_of, size_of, typed
from modelgate.sources.archive import Archive


def views(archive: Archive, top: str, program: str) -> Iterator[tuple[str, TensorView | None]]:
    """Yields the name and the view of each tensor in the archive. A meta or a fake tensor has no view.

    `top` is the archive's folder with its slash, or empty in the earliest layout.
    """
    for kind, earliest in (("weights", "state_dict"), ("constants", "constants")):
        folder = f"{top}data/{kind}/"
        if (config := f"{folder}{program}_{kind}_config.json") in archive.entries:
            yield from _listed(archive, config)
        for name in (f"{folder}{program}.pt", f"serialized_{earliest}.pt", f"serialized_{earliest}.json"):
            if name in archive.entries:
                yield from _saved(archive, name, "")


def _listed(archive: Archive, config: str) -> Iterator[tuple[str, TensorView | None]]:
    path, by_member = archive.file.path, dict[str, Storage]()
    for name, entry in json_object(path, config, archive.read(config, limits.JSON_BYTES))["config"].items():
        member, meta = posixpath.join(posixpath.dirname(config), typed(entry["path_name"], str)), entry["tensor_meta"]
        if entry["use_pickle"]:
            yield from _saved(archive, member, name) if meta else ()
            continue
        dtype, stored = dtype_of(path, meta), archive.member(member)
        shape, strides, first = (
            [*map(size_of, sizes)] for sizes in (meta["sizes"], meta["strides"], [meta["storage_offset"]])
        )
        if not (is_sizes(shape) and is_sizes(strides) and is_sizes(first) and len(shape) == len(strides)):
            raise ReadError(path, f"damaged: {name} has an impossible shape")
        if not stored.size and all(shape):
            yield name, None
            continue
        storage = by_member.setdefault(member, Storage(dtype, stored.size, stored.file.chunks, stored.offset))
        yield name, TensorView(storage, dtype, first[0], checked_shape(path, name, shape), tuple(strides))


def _saved(archive: Archive, member: str, prefix: str) -> Iterator[tuple[str, TensorView | None]]:
    file = archive.as_file(member, archive.file.path)
    try:
        root: Any = storages.load_archive(file, Pickles(file.size)).roots[""] if file.size else {}
        found = list(find_tensors([(prefix, root)], lambda content: None))
    except PickleError as error:
        raise ReadError(file.path, f"the pickle in {member} cannot be read: {error}") from error
    return ((tensor.name, tensor.view) for tensor in found)


def pickles(archive: Archive) -> PickleContents | None:
    """Returns what the archive's pickles import.

    Loading unpickles the sample inputs, and whatever is not a plain tensor.
    """
    found, unread, count = Pickles(archive.file.size), None, 0
    for name in archive.entries:
        is_object = posixpath.basename(name).startswith(("custom_obj_", "opaque_obj_"))
        try:
            file = archive.as_file(name, archive.file.path)
            if file.head(4) == b"PK\3\4":
                count += 1
                storages.load_archive(file, found)
            elif is_object:
                count += 1
                found.scan(Source.of(file))
        except (PickleError, ReadError) as error:
            unread = f"{name}: {error.cause if isinstance(error, ReadError) else error}; save the program again"
    return found.contents(unread=unread) if count or unread else None
