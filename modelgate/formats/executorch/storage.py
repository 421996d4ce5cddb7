"""Where a program's bytes lie: in its own segments, or by name in the data files beside it."""

from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Weight
from modelgate.formats.common import aten
from modelgate.formats.common.flatbuffer import FlatBuffer, Table, slots
from modelgate.formats.common.parsing import constant_in, item, require_unshifted
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent, suffix
from modelgate.sources.tree import Tree

PROGRAM = slots("version plans buffers delegate_data segments constant_segment mutable_segments named_data")
_DATA_FILE = slots("version segments named_data")


class DataRange(NamedTuple):
    file: File
    offset: int
    size: int

    def inside(self, offset: int, size: int | None = None) -> "DataRange":
        if offset + (size or 0) > self.size:
            raise ReadError(self.file.path, f"damaged: data at byte {offset:,} lies outside its segment")
        return DataRange(self.file, self.offset + offset, self.size - offset if size is None else size)


def dtype_of(path: str, code: int) -> str:
    if code not in aten.DTYPES:
        raise ReadError(path, f"a tensor has the unknown type {code}", UPGRADE)
    return aten.DTYPES[code]


def _segments(file: File, base: int, stored: Iterable[Table]) -> list[DataRange]:
    places = [DataRange(file, base + table.scalar(0, "Q"), table.scalar(1, "Q")) for table in stored]
    for place in (place for place in places if place.size):
        file.require(place.offset, place.size, "a segment")
    if ends := [place.offset + place.size for place in places if place.size]:
        require_unshifted(file, max(ends))
    return places


def named_in_data_file(file: File) -> dict[str, tuple[DataRange, Table | None]]:
    """Returns the range of each entry of a data file, and its type and sizes if it is a tensor."""
    buffer = FlatBuffer(file)
    if file.head(10)[4:] != b"FT01FH":
        raise ReadError(file.path, "damaged: this is not an ExecuTorch data file")
    root = buffer.root()
    segments = _segments(file, buffer.scalar(32, "Q"), root.tables(_DATA_FILE.segments))
    return {
        table.string(0): (item(file.path, "segment", segments, table.scalar(1, "I")), table.table(2))
        for table in root.tables(_DATA_FILE.named_data)
    }


class Segments:
    def __init__(self, tree: Tree, file: File) -> None:
        self.file, self.path, self._tree = file, file.path, tree
        buffer, has_header = FlatBuffer(file), file.head(10)[8:] == b"eh"
        self.root = root = buffer.root()
        if has_header:
            file.require(0, buffer.scalar(16, "Q"), "the program")
        self._segments = _segments(file, buffer.scalar(24, "Q") if has_header else 0, root.tables(PROGRAM.segments))
        self._named = {table.string(0): self.segment(table.scalar(1, "I")) for table in root.tables(PROGRAM.named_data)}
        self._buffers, self._blobs = root.tables(PROGRAM.buffers), root.tables(PROGRAM.delegate_data)
        self._mutable = root.tables(PROGRAM.mutable_segments)
        self.files = {file.path: file.size}
        self._weights: dict[Hashable, Weight] = {}

    def segment(self, index: int) -> DataRange:
        return item(self.path, "segment", self._segments, index)

    def blob(self, reference: Table) -> DataRange:
        index = reference.scalar(1, "I")
        if reference.scalar(0, "b"):
            return self.segment(index)
        return DataRange(self.file, *item(self.path, "delegate data", self._blobs, index).span(0))

    def numbered(self, index: int, mutable_segment: int | None) -> DataRange:
        offsets = self.root.table(PROGRAM.constant_segment)
        if mutable_segment is not None:
            offsets = item(self.path, "mutable segment", self._mutable, mutable_segment)
        elif offsets is None or not offsets.span(1, 8)[1]:
            return DataRange(self.file, *item(self.path, "buffer", self._buffers, index).span(0))
        start = item(self.path, "buffer", offsets.lazy_scalars(1, "Q"), index)
        return self.segment(offsets.scalar(0, "I")).inside(start)

    def named(self, key: str) -> DataRange:
        place = self._named.get(key) or self._beside.get(key)
        if place is None:
            remedy = "Put the .ptd file that was exported with it in its folder."
            raise ReadError(self.path, f"its weight {key} is in no .ptd file beside it", remedy)
        self.files[place.file.path] = place.file.size
        return place

    def weight(self, place: DataRange, name: str, dtype: str, sizes: Iterable[int]) -> Weight:
        """Returns the weight at a range of bytes. Tensors at the same range share one."""
        weight = constant_in(*place, name, dtype, sizes)
        return self._weights.setdefault((place.file.path, place.offset, weight.bytes), weight)

    def replace(self, old: Weight, new: Weight, place: DataRange) -> Weight:
        self._weights[place.file.path, place.offset, old.bytes] = new
        return new

    @cached_property
    def _beside(self) -> Mapping[str, DataRange]:
        """The entries of the data files beside the program, by key. A file with the program's own name wins."""
        folder, stem = parent(self.path), self.path.rpartition(".")[0]
        paths = [join(folder, name) for name in self._tree.names(folder) if suffix(name) == ".ptd"]
        files = map(self._tree.file, sorted(paths, key=lambda path: path.rpartition(".")[0] == stem))
        return {key: place for file in files for key, (place, _) in named_in_data_file(file).items()}
