"""The two containers that PyTorch writes: a zip archive, and a row of pickles followed by the storages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Undecoded
from modelgate.formats.common.parsing import bytes_in_memory, is_sizes, text
from modelgate.formats.common.pickles.machine import Global, Pickles
from modelgate.formats.common.pickles.source import PickleError, Source
from modelgate.formats.pytorch.types import STORAGE_DTYPES, element_size
from modelgate.sources.archive import Archive
from modelgate.sources.files import File

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
# Gives a range of bytes, in pieces of a size.
Chunks = Callable[[int, int, int], Iterator[bytes]]


@dataclass(eq=False)
class Storage:
    dtype: str
    size: int
    # Its bytes are `chunks(offset, size, ...)`, once the container has said where they are.
    chunks: Chunks | None = None
    offset: int = 0
    big_endian: bool = False


class StorageView(NamedTuple):
    """A slice of another storage, as PyTorch before 0.4 could save."""

    storage: Storage
    first: int


class Loaded(NamedTuple):
    # By the prefix for their tensors' names.
    roots: dict[str, Any]
    metadata: dict[str, str]
    unread: tuple[str, ...] = ()
    code: tuple[Undecoded, ...] = ()


def as_bytes(content: str | bytes | bytearray) -> bytes:
    """Returns a pickled value as bytes, which protocol 2 stores as text."""
    return content.encode("latin-1", "replace") if isinstance(content, str) else bytes(content)


def chunks_in_memory(content: str | bytes | bytearray) -> Chunks:
    def chunks(offset: int, length: int, size: int) -> Iterator[bytes]:
        end = offset + length
        return (as_bytes(content[at : min(at + size, end)]) for at in range(offset, end, size))

    return chunks


class _Storages:
    """The storages that a pickle refers to, by key."""

    def __init__(self) -> None:
        self.by_key: dict[str, Storage] = {}

    def __call__(self, reference: Any) -> Any:
        match reference:
            case ("module", named, *_):
                return named
            case ("storage", Global(name=kind), str() | int() as key, _, count, *view) if is_sizes((count,)):
                dtype = STORAGE_DTYPES.get(kind.rpartition(".")[2])
                if dtype is None:
                    raise PickleError(f"it has a storage of the unknown type {kind}")
                storage = self.by_key.setdefault(str(key), Storage(dtype, count * element_size(dtype)))
                match view:
                    case [(_, first, _)] if is_sizes((first,)):
                        return StorageView(storage, first)
                return storage
        raise PickleError("it refers to something outside itself that is not a storage")


def load_archive(file: File, pickles: Pickles) -> Loaded:
    archive = Archive(file, is_deflate_only=True)
    top = next(iter(archive.entries), "").partition("/")[0]
    if f"{top}/data.pkl" not in archive.entries:
        if f"{top}/archive_format" in archive.entries or f"{top}/.data/extern_modules" in archive.entries:
            raise NotAModelError(file.path, "modelgate does not read torch.export or torch.package archives")
        ours = any(name.endswith(("/data.pkl", "/data/0", "/byteorder")) for name in archive.entries)
        raise (ReadError if ours else NotAModelError)(file.path, f"this zip archive has no {top}/data.pkl")
    records = {name: f"{top}/{name}" for name in ("byteorder", "version", ".data/version")}
    notes = {key: text(archive.read(name, 1024)).strip() for key, name in records.items() if name in archive.entries}
    # TorchScript keeps the tensors that its code uses apart from the module's own.
    holders = {f"{top}/data.pkl": "", f"{top}/constants.pkl": "constants"}
    roots, unread = {}, []
    for name in (name for name in archive.entries if name.lower().endswith((".pkl", ".pickle"))):
        member, storages = archive.member(name), _Storages()
        source = Source.of(*member)
        if name in holders:
            roots[holders[name]] = pickles.load(source, storages)
            pickles.scan(source)
        elif cause := pickles.scan(source):
            unread.append(f"the pickle {name} cannot be read in full: {cause}; save the model again")
        for key, storage in storages.by_key.items():
            data = archive.member(f"{name.removesuffix('.pkl')}/{key}")
            if data.size < storage.size:
                cause = f"damaged: the storage {key} needs {storage.size:,} bytes, but has {data.size:,}"
                raise ReadError(file.path, cause)
            storage.chunks, storage.offset = data.file.chunks, data.offset
            storage.big_endian = notes.get("byteorder") == "big"
    container = "torchscript" if "constants" in roots else "zip"
    version = notes.get("version") or notes.get(".data/version")
    metadata = {"container": container} | ({"archive_version": version} if version else {})
    sources = sorted(name for name in archive.entries if name.startswith(f"{top}/code/") and name.endswith(".py"))
    code = (Undecoded("its code", bytes_in_memory(partial(archive.read, name, limits.JSON_BYTES))) for name in sources)
    return Loaded(roots, metadata, tuple(unread), tuple(code))


def load_legacy(file: File, pickles: Pickles) -> Loaded:
    """Loads a file in PyTorch's legacy format, or a bare pickle, which `torch.load` would also run."""
    path, size, source = file.path, file.size, Source.of(file)
    first = pickles.load(source)
    if not isinstance(first, int) or first != _MAGIC_NUMBER:
        pickles.scan(source)
        return Loaded({"": first}, {"container": "pickle"})
    storages = _Storages()
    _version, _system, root, keys = (pickles.load(source, storages) for _ in range(4))
    listed = [str(key) for key in keys if isinstance(key, str | int)] if isinstance(keys, list) else []
    if len(listed) != len(storages.by_key) or set(listed) != storages.by_key.keys():
        raise ReadError(
            path, f"damaged: the {len(listed):,} storages it lists are not the {len(storages.by_key):,} used"
        )
    position = source.tell()
    for key in listed:
        storage = storages.by_key[key]
        storage.chunks, storage.offset = file.chunks, position + 8
        end = storage.offset + storage.size
        if end > size:
            where = f"the storage {key} needs bytes {position:,} to {end:,}, but the file has {size:,}"
            raise ReadError(path, f"truncated or damaged: {where}")
        stored = int.from_bytes(file.read(position, 8), "little") * element_size(storage.dtype)
        if stored != storage.size:
            raise ReadError(path, f"damaged: the storage {key} needs {storage.size:,} bytes, but declares {stored:,}")
        position = end
    pickles.scan(Source.of(file, position))
    return Loaded({"": root}, {"container": "legacy"})
