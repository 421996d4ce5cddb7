"""The parts of a GGUF model, as one `Model`."""

import math
import posixpath
from collections import Counter
from collections.abc import Iterator

from modelgate.core import dtypes
from modelgate.core.description import Description
from modelgate.core.errors import ReadError
from modelgate.core.model import Model, Values, Weight
from modelgate.formats.common.parsing import bytes_in_file, checked_shape, require_unshifted
from modelgate.formats.gguf.header import Header, TensorInfo, read_header
from modelgate.formats.shards.layout import Numbered
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

# By ggml's number; a dash is one that was withdrawn.
_TYPES = (
    "float32 float16 q4_0 q4_1 - - q5_0 q5_1 q8_0 q8_1 q2_k q3_k q4_k q5_k q6_k q8_k iq2_xxs iq2_xs iq3_xxs iq1_s "
    "iq4_nl iq3_s iq2_s iq4_xs int8 int16 int32 int64 float64 iq1_m bfloat16 - - - tq1_0 tq2_0 - - - mxfp4 nvfp4 "
    "q1_0 q2_0"
).split()


def read(tree: Tree, file: File) -> Model:
    first = read_header(file)
    parts = list(_parts(tree, file, first))
    weights = tuple(weight for part, header in parts for weight in _weights(part, header))
    declared = first.keys.get("split.tensors.count", len(weights))
    if len(parts) > 1 and declared != len(weights):
        raise ReadError(file.path, f"it declares {declared} tensors, but its {len(parts)} parts hold {len(weights)}")
    for name, count in Counter(weight.name for weight in weights).most_common(1):
        if count > 1:
            raise ReadError(file.path, f"damaged: {count} tensors are called {name}")
    metadata = {key: _as_text(value) for key, value in first.keys.items()}
    if params := sum(weight.params for weight in weights):
        metadata["bits_per_weight"] = f"{8 * sum(weight.bytes for weight in weights) / params:.2f}"
    files = {part.path: part.size for part, _ in parts}

    def describe(model: Model) -> Description:
        from modelgate.formats.gguf.description import Keys

        return Keys(file, first, model)

    return Model(
        file.path, "gguf", files, weights, format_version=first.version, metadata=metadata, descriptions=(describe,)
    )


def _parts(tree: Tree, file: File, first: Header) -> Iterator[tuple[File, Header]]:
    """Yields each part of a split model with its header. Raises ReadError if the names and the headers disagree."""
    numbered = Numbered.of(file.path)
    total = numbered.total if numbered else 1
    names = [posixpath.basename(numbered.path(number)) for number in range(2, total + 1)] if numbered else []
    others = tree.siblings(file.path, names)
    headers = [first, *tree.each(read_header, others, file.path)]
    for number, (part, header) in enumerate(zip([file, *others], headers, strict=True), 1):
        # A merged file keeps the keys, with a count of 0.
        index, count = header.keys.get("split.no", 0), header.keys.get("split.count") or 1
        if (index, count) != (number - 1, total):
            stored = index + 1 if isinstance(index, int) else index
            cause = f"its header says that it is part {stored} of {count}, and its name part {number} of {total}"
            raise ReadError(part.path, cause, "Keep all the parts together, named NAME-00001-of-0000N.gguf and so on.")
        yield part, header


def _weights(file: File, header: Header) -> Iterator[Weight]:
    alignment = header.keys.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment < 1:
        raise ReadError(file.path, f"damaged: its general.alignment is {alignment}")
    start = -(-header.end // alignment) * alignment
    reached = 0
    for entry in sorted(header.entries, key=lambda entry: entry.offset):
        dtype, shape = _dtype(file, entry), checked_shape(file.path, entry.name, reversed(entry.sizes))
        params = math.prod(shape)
        size = dtypes.byte_size(dtype, params)
        if entry.offset % alignment or (size and entry.offset < reached):
            cause = f"{entry.name} starts at byte {entry.offset:,} of the data, but what precedes it ends at"
            raise ReadError(file.path, f"damaged: {cause} {reached:,} and the alignment is {alignment:,}")
        reached = max(reached, entry.offset + size)
        read = bytes_in_file(file, start + entry.offset if size else 0, size, entry.name)
        yield Weight(entry.name, "variable", dtype, shape, params, size, Values(read, big_endian=header.big_endian))
    end, padded = start + reached, start + -(-reached // alignment) * alignment
    # A writer pads the last tensor in full, or not at all. Lost bytes may have been anywhere among the values.
    if end < file.size < padded:
        file.require(0, padded, "its last tensor, with its padding,")
    require_unshifted(file, padded)


def _dtype(file: File, entry: TensorInfo) -> str:
    dtype = _TYPES[entry.type] if entry.type < len(_TYPES) else "-"
    if dtype == "-":
        remedy = "If the file is sound, upgrade modelgate, or quantize the model to one of llama.cpp's current types."
        raise ReadError(file.path, f"{entry.name} has the unknown ggml type {entry.type:,}", remedy)
    per_block, row = dtypes.BLOCKS.get(dtype, (1, 0))[0], entry.sizes[0] if entry.sizes else 1
    if row % per_block:
        cause = f"{entry.name} has rows of {row:,} elements, but {dtype} comes in blocks of {per_block}"
        raise ReadError(file.path, f"damaged: {cause}")
    return dtype


def _as_text(value: str | int | float) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.7g}" if isinstance(value, float) else str(value)
