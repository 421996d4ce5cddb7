"""The service that runs h5py. The HDF5 library can loop or crash on a damaged file, so it has a process of its own."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py

from modelgate.core import limits
from modelgate.core.child import RefusedError, limit_memory
from modelgate.sources.files import Window

_KERAS_ATTRIBUTES = ("model_config", "layer_names", "layer_names0", "keras_version", "nb_layers")
_TEXT_ATTRIBUTES = ("model_config", "keras_version", "backend")


@contextmanager
def _open(place: tuple[str, int, int]) -> Iterator[Any]:
    path, offset, size = place
    try:
        # Given no path, HDF5 has no neighbours to open.
        with open(path, "rb") as stream, h5py.File(Window(stream, offset, size), "r") as file:
            yield file
    # All that h5py turns the library's errors into.
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, MemoryError, OverflowError) as error:
        raise RefusedError(str(error) or type(error).__name__) from error


def _text(value: Any) -> str | None:
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value if isinstance(value, str) else None


class Worker:
    def __init__(self) -> None:
        limit_memory(limits.HDF5_MEMORY_BYTES)

    def contents(self, place: tuple[str, int, int], certain: bool) -> dict[str, Any] | None:
        """Lists the data sets and attributes of an HDF5 file, or returns None if Keras did not write it."""
        with _open(place) as file:
            marked = any(name in file.attrs for name in _KERAS_ATTRIBUTES)
            if not (certain or marked or any(file.id.links.exists(name) for name in (b"vars", b"model_weights"))):
                return None
            attributes = {name: text for name in _TEXT_ATTRIBUTES if (text := _text(file.attrs.get(name)))}
            found: dict[str, Any] = {"attributes": attributes, "datasets": [], "texts": [], "names": {}, "layers": []}
            _walk(file, found)
            return found

    def values(self, place: tuple[str, int, int], path: str, index: Any) -> bytes:
        with _open(place) as file:
            return bytes(file[path][index].tobytes())


def _walk(file: Any, found: dict[str, Any]) -> None:
    pending, seen = [("", file["/"], 0)], set()
    while pending:
        path, item, depth = pending.pop()
        if item.id in seen:
            continue
        seen.add(item.id)
        if len(seen) > limits.TENSORS or depth > limits.NESTING_DEPTH:
            raise ValueError("it has more groups, or deeper ones, than modelgate follows")
        if isinstance(item, h5py.Dataset):
            _describe(path, item, found)
        elif isinstance(item, h5py.Group):
            if path.endswith("vars"):
                found["names"][path] = _text(item.attrs.get("name")) or ""
            if "weight_names" in item.attrs or "weight_names0" in item.attrs:
                found["layers"].append(path)
                _require_listed_weights(path, item)
            for key in reversed(list(item)):
                inner = f"{path}/{_text(key)}".lstrip("/")
                if not isinstance(item.get(key, getlink=True), h5py.HardLink):
                    raise ValueError(f"{inner} is a link, which Keras never writes and modelgate does not follow")
                pending.append((inner, item[key], depth + 1))


def _require_listed_weights(path: str, group: Any) -> None:
    for name in map(_text, group.attrs.get("weight_names", ())):
        parts = (name or "").strip("/").split("/")
        # A step at a time, so that no link is followed on the way.
        for depth in range(1, len(parts) + 1):
            if not isinstance(group.get("/".join(parts[:depth]), getlink=True), h5py.HardLink):
                raise ValueError(f"the layer {path} lists the weight {name}, which is not there")


def _describe(path: str, dataset: Any, found: dict[str, Any]) -> None:
    if dataset.is_virtual or dataset.external:
        raise ValueError(f"{path} keeps its values in another file, which modelgate does not follow")
    dtype = dataset.dtype
    if dtype.kind in "OSU" or dataset.shape is None:
        found["texts"].append(path)
        return
    # NumPy has no bfloat16, so Keras stores opaque bytes and names the type beside them.
    name = dtype.name if dtype.kind != "V" else _text(dataset.attrs.get("dtype")) or {2: "bfloat16"}.get(dtype.itemsize)
    if math.prod(dataset.shape) and not dataset.id.get_storage_size():
        raise ValueError(f"{path} has a shape and no values")
    # Other layouts, and types that HDF5 would convert, are read through the library.
    plain = dataset.chunks is None and dataset.id.get_type().get_size() == dtype.itemsize
    offset = dataset.id.get_offset() if plain else None
    found["datasets"].append([path, name or str(dtype), dataset.shape, dtype.itemsize, dtype.str[0] == ">", offset])
