"""A TFLite file's tensors and the buffers behind them. Numbers are the slots of the schema's fields."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

from modelgate.core import dtypes
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Quantization, Tensor, Values, Weight
from modelgate.readers.flatbuffer import Table
from modelgate.readers.reader import bytes_in_file, checked_shape
from modelgate.readers.tflite.facts import DTYPES
from modelgate.sources.tree import File, Tree

# Kinds of quantization details that keep scales and zero points in other tensors: blockwise and multi-axis.
_SCALES_IN_TENSORS = (2, 3)


class Place(NamedTuple):
    file: File
    offset: int
    length: int


class Buffers:
    """Every buffer's place, checked against its file, so that a cut anywhere in the weights is found."""

    def __init__(self, tree: Tree, file: File, root: Table) -> None:
        self.file = file
        self._inside = [self._place(index, buffer) for index, buffer in enumerate(root.tables(4))]
        self.external_files = [tree.sibling(file.path, group.string(0)) for group in root.tables(8) if group.string(0)]
        self._external = {buffer.scalar(0, "I"): self._external_place(tree, root, buffer) for buffer in root.tables(9)}

    def _place(self, index: int, buffer: Table) -> Place:
        # Past 2 GB the bytes follow the flatbuffer. An offset of 1 is the converter's placeholder.
        offset = buffer.scalar(1, "Q")
        place = Place(self.file, offset, buffer.scalar(2, "Q")) if offset > 1 else Place(self.file, *buffer.span(0))
        self.file.require(place.offset, place.length, f"buffer {index}")
        return place

    def _external_place(self, tree: Tree, root: Table, buffer: Table) -> Place:
        groups, group = root.tables(8), buffer.scalar(1, "I")
        if group >= len(groups):
            raise ReadError(self.file.path, f"damaged: an external buffer is in group {group} of {len(groups)}")
        name = groups[group].string(0)
        file = tree.sibling(self.file.path, name) if name else self.file
        return Place(file, buffer.scalar(2, "Q"), buffer.scalar(3, "Q"))

    def find(self, index: int, user: str, external_id: int = 0) -> Place:
        if external_id in self._external and external_id:
            return self._external[external_id]
        if external_id or index >= max(len(self._inside), 1):
            raise ReadError(self.file.path, f"damaged: {user} uses buffer {external_id or index}, which is not there")
        return self._inside[index] if self._inside else Place(self.file, 0, 0)


def read_tensors(subgraphs: list[Table], buffers: Buffers, compressed: bool) -> list[list[Tensor]]:
    """Each subgraph's tensors. Those that share a buffer share one weight."""
    described = [
        [_describe(table, f"tensor_{number}_{index}" if number else f"tensor_{index}", buffers, compressed)
         for index, table in enumerate(subgraph.tables(0))]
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
    return replace(largest, aliases=tuple(dict.fromkeys(each.name for each in weights if each.name != largest.name)))


def _describe(table: Table, unnamed: str, buffers: Buffers, compressed: bool) -> tuple[Tensor, tuple[str, int, int]]:
    path, name = buffers.file.path, table.string(3) or unnamed
    code, buffer = table.scalar(1, "b"), table.scalar(2, "I")
    if code not in DTYPES:
        raise ReadError(path, f"tensor {name} has the unknown type {code}", UPGRADE)
    dtype, stored = DTYPES[code], table.scalars(0, "i")
    shape = tuple(None if size < 0 else size for size in table.scalars(7, "i") or stored)
    quantization = _quantization(table.table(4))
    place = buffers.find(buffer, f"tensor {name}", table.scalar(10, "I"))
    weight = None
    if place.length and dtype not in dtypes.NOT_NUMERIC:
        sparse = table.table(6) is not None
        weight = _weight(name, dtype, checked_shape(path, name, stored), place, sparse, compressed, quantization)
    tensor = Tensor(name, dtype, shape, weight, quantization, stored, buffer, table.scalar(5, "?", False))
    return tensor, (place.file.path, place.offset, place.length)


def _weight(
    name: str,
    dtype: str,
    shape: tuple[int, ...],
    place: Place,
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
    if table.scalar(4, "B") in _SCALES_IN_TENSORS and (details := table.table(5)):
        tensors = tuple(index for index in (details.scalar(0, "i"), details.scalar(1, "i")) if index >= 0)
        return Quantization(block_size=details.scalar(2, "i"), tensors=tensors)
    scales = table.lazy_scalars(2, "f")
    return Quantization(scales, table.lazy_scalars(3, "q"), table.scalar(6, "i")) if scales else None
