"""This module reads a TFLite file's tensors and the buffers behind them."""

import math
from dataclasses import replace
from typing import NamedTuple

from modelgate.core import dtypes
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Quantization, Tensor, Values, Weight
from modelgate.formats.common.flatbuffer import Table
from modelgate.formats.common.parsing import bytes_in_file, checked_shape, require_unshifted
from modelgate.formats.tflite.facts import DTYPES
from modelgate.formats.tflite.slots import (
    BLOCKWISE,
    BUFFER,
    EXTERNAL_BUFFER,
    EXTERNAL_GROUP,
    MODEL,
    QUANTIZATION,
    TENSOR,
)
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

# Kinds of quantization details that keep scales and zero points in other tensors: blockwise and multi-axis.
_SCALES_IN_TENSORS = (2, 3)


class BufferRange(NamedTuple):
    file: File
    offset: int
    length: int
    # Whether the data lies in the flatbuffer itself, and not after it.
    is_inline: bool = False


class Buffers:
    """The location of every buffer, checked against the file's size so that a cut anywhere in the weights is found."""

    def __init__(self, tree: Tree, file: File, root: Table) -> None:
        self.file = file
        self.inside = [self._place(index, buffer) for index, buffer in enumerate(root.tables(MODEL.buffers))]
        self._groups = [group.string(EXTERNAL_GROUP.name) for group in root.tables(MODEL.external_groups)]
        self.external_files = [tree.sibling(file.path, name) for name in self._groups if name]
        self._external = {
            table.scalar(EXTERNAL_BUFFER.id, "I"): self._external_place(tree, table)
            for table in root.tables(MODEL.external_buffers)
        }
        ends: dict[str, int] = {}
        for place in self._external.values():
            place.file.require(place.offset, place.length, "an external buffer")
            ends[place.file.path] = max(ends.get(place.file.path, 0), place.offset + place.length)
        for external in self.external_files:
            require_unshifted(external, ends.get(external.path, external.size))

    def _place(self, index: int, buffer: Table) -> BufferRange:
        # Past 2 GB the bytes follow the flatbuffer. An offset of 1 is the converter's placeholder.
        offset, size = buffer.scalar(BUFFER.offset, "Q"), buffer.scalar(BUFFER.size, "Q")
        place = (
            BufferRange(self.file, offset, size)
            if offset > 1
            else BufferRange(self.file, *buffer.span(BUFFER.data), True)
        )
        self.file.require(place.offset, place.length, f"buffer {index}")
        return place

    def _external_place(self, tree: Tree, buffer: Table) -> BufferRange:
        groups, group = self._groups, buffer.scalar(EXTERNAL_BUFFER.group, "I")
        if group >= len(groups):
            raise ReadError(self.file.path, f"damaged: an external buffer is in group {group} of {len(groups)}")
        file = tree.sibling(self.file.path, groups[group]) if groups[group] else self.file
        return BufferRange(file, buffer.scalar(EXTERNAL_BUFFER.offset, "Q"), buffer.scalar(EXTERNAL_BUFFER.length, "Q"))

    def find(self, index: int, user: str, external_id: int = 0) -> BufferRange:
        if external_id in self._external and external_id:
            return self._external[external_id]
        if external_id or index >= max(len(self.inside), 1):
            raise ReadError(self.file.path, f"damaged: {user} uses buffer {external_id or index}, which is not there")
        return self.inside[index] if self.inside else BufferRange(self.file, 0, 0)


def read_tensors(subgraphs: list[list[Table]], buffers: Buffers, compressed: bool) -> list[list[Tensor]]:
    """Returns each subgraph's tensors. Those that share a buffer share one weight."""
    described = [
        [_describe(table, f"tensor_{number}_{index}" if number else f"tensor_{index}", buffers, compressed)
         for index, table in enumerate(subgraph)]
        for number, subgraph in enumerate(subgraphs)
    ]  # fmt: skip
    sharers: dict[tuple[str, int, int], list[Weight]] = {}
    for tensors in described:
        for tensor, storage in tensors:
            if tensor.weight:
                sharers.setdefault(storage, []).append(tensor.weight)
    merged = {storage: _merge(weights) for storage, weights in sharers.items()}
    return [
        [tensor._replace(weight=merged[storage]) if tensor.weight else tensor for tensor, storage in tensors]
        for tensors in described
    ]


def _merge(weights: list[Weight]) -> Weight:
    if len(weights) == 1:
        return weights[0]
    largest = max(weights, key=lambda weight: weight.params)
    return replace(
        largest, aliases=tuple(dict.fromkeys(weight.name for weight in weights if weight.name != largest.name))
    )


def _describe(table: Table, unnamed: str, buffers: Buffers, compressed: bool) -> tuple[Tensor, tuple[str, int, int]]:
    path, name = buffers.file.path, table.string(TENSOR.name) or unnamed
    code, buffer = table.scalar(TENSOR.type, "b"), table.scalar(TENSOR.buffer, "I")
    if code not in DTYPES:
        raise ReadError(path, f"tensor {name} has the unknown type {code}", UPGRADE)
    dtype, stored = DTYPES[code], table.scalars(TENSOR.shape, "i")
    shape = tuple(None if size < 0 else size for size in table.scalars(TENSOR.shape_signature, "i") or stored)
    quantization = _quantization(table.table(TENSOR.quantization))
    place = buffers.find(buffer, f"tensor {name}", table.scalar(TENSOR.external_buffer, "I"))
    weight = None
    if place.length and dtype not in dtypes.NOT_NUMERIC:
        sparse = table.table(TENSOR.sparsity) is not None
        weight = _weight(name, dtype, checked_shape(path, name, stored), place, sparse, compressed, quantization)
    tensor = Tensor(
        name,
        dtype=dtype,
        shape=shape,
        weight=weight,
        quantization=quantization,
        stored_shape=stored,
        is_state=table.scalar(TENSOR.is_variable, "?", False),
        may_be_unranked=not shape and not table.scalar(TENSOR.has_rank, "?", False),
    )
    return tensor, (place.file.path, place.offset, place.length)


def _weight(
    name: str,
    dtype: str,
    shape: tuple[int, ...],
    place: BufferRange,
    sparse: bool,
    compressed: bool,
    quantization: Quantization | None,
) -> Weight:
    params = math.prod(shape)
    dense = dtypes.byte_size(dtype, params)
    short = place.length < dense and not sparse
    if short and not compressed:
        raise ReadError(place.file.path, f"damaged: {name} needs {dense:,} bytes, but its buffer has {place.length:,}")
    size = min(dense, place.length)
    values = Values(bytes_in_file(place.file, place.offset, size, name), in_order=not sparse)
    # TFLite Micro's compression stores indices into a table, which are not the values.
    return Weight(name, "constant", dtype, shape, params, size, None if short else values, quantization=quantization)


def _quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    if table.scalar(QUANTIZATION.details_type, "B") in _SCALES_IN_TENSORS and (
        details := table.table(QUANTIZATION.details)
    ):
        tensors = tuple(
            at for slot in (BLOCKWISE.scales, BLOCKWISE.zero_points) if (at := details.scalar(slot, "i")) >= 0
        )
        return Quantization(block_size=details.scalar(BLOCKWISE.block_size, "i"), tensors=tensors)
    scales, axis = table.lazy_scalars(QUANTIZATION.scales, "f"), table.scalar(QUANTIZATION.axis, "i")
    return Quantization(scales, table.lazy_scalars(QUANTIZATION.zero_points, "q"), axis) if scales else None
