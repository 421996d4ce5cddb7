"""The graph inside a blob of the XNNPACK backend."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Details, Graph, Numbers, Op, Quantization, Scaling, Tensor, TensorKey, Values
from modelgate.formats.common.flatbuffer import FlatBuffer, Table, slots
from modelgate.formats.common.parsing import checked_shape, constant_in, item, require_connected
from modelgate.formats.executorch.storage import DataRange, Segments
from modelgate.sources.files import Slice

BACKEND = "XnnpackBackend"
_GRAPH = slots("version nodes values _ input_ids output_ids buffers _ constant_data")
_VALUE = slots("datatype _ dims buffer external_id _ id")
_DTYPES = dict(
    enumerate("float32 float16 int8 uint8 int32 int8 int32 int4 int8 int4 int8 int32 float32 bfloat16".split(), 1)
)
_ABSENT = 2**32 - 1
# A 4-bit value is stored with 8 added.
_SIGNED = bytes(byte ^ 0x88 for byte in range(256))
_PADS = "padding_top padding_right padding_bottom padding_left"
_STEPS = "stride_height stride_width dilation_height dilation_width"
_CONVOLUTION = f"{_PADS} kernel_height kernel_width {_STEPS} _ _ groups _ _ < < < >"
_POOLING = f"{_PADS} pooling_height pooling_width {_STEPS} < >"
_ONE, _TWO, _CONCATENATION = "< >", "< < >", "axis < < < < > _ <"


class _Node(NamedTuple):
    name: str
    # By slot: `<` is an input, `>` an output, and a word is a setting.
    fields: str = _ONE


# In the order of their tags.
_NODES = [
    _Node("Add", _TWO), _Node("FullyConnected", "< < < >"), _Node("Softmax"), _Node("Sigmoid"),
    _Node("StaticTranspose", "_ _ < >"), _Node("Clamp"), _Node("Conv2d", _CONVOLUTION), _Node("Div", _TWO),
    _Node("StaticResizeBilinear2D", "height width < >"), _Node("StaticConstantPad", "_ _ _ < >"),
    _Node("AvgPooling2d", _POOLING), _Node("Minimum", _TWO), _Node("DepthwiseConv2d", _CONVOLUTION),
    _Node("MaxPooling2d", _POOLING), _Node("Multiply", _TWO), _Node("Subtract", _TWO), _Node("Floor"), _Node("Convert"),
    _Node("GlobalAvgPooling2d"), _Node("StaticReshape", "_ _ < >"),
    _Node("ArgMaxPooling2d", f"{_PADS} pooling_height pooling_width < > >"), _Node("SquareRoot"), _Node("Ceiling"),
    _Node("Hardswish"), _Node("LeakyReLU", "_ < >"), _Node("Maximum", _TWO), _Node("Negate"), _Node("Square"),
    _Node("ELU", "_ < >"), _Node("Abs"), _Node("PReLU", _TWO), _Node("Concatenate2", _CONCATENATION),
    _Node("Concatenate3", _CONCATENATION), _Node("Concatenate4", _CONCATENATION), _Node("StaticSlice", "_ _ _ < >"),
    _Node("ScaledDotProductAttention", "< < < < < >"), _Node("BatchMatrixMultiply", _TWO),
    _Node("Concatenate5", _CONCATENATION), _Node("ConvTranspose2d", _CONVOLUTION), _Node("ReciprocalSquareRoot"),
    _Node("Log"), _Node("Gelu"), _Node("Tanh"), _Node("Exp"), _Node("Sin"), _Node("Copy"), _Node("Cos"),
]  # fmt: skip


def read(storage: Segments, blob: DataRange, name: str) -> Graph:
    header = FlatBuffer(Slice(storage.path, *blob))
    graph, data = blob, blob.inside(0, 0)
    # The earliest blobs are a bare flatbuffer.
    if header.read(4, 2) == b"XH":
        graph = blob.inside(header.scalar(10, "I"), header.scalar(14, "I"))
        data = blob.inside(header.scalar(18, "I"), header.scalar(22, "Q"))
    root = FlatBuffer(Slice(storage.path, *graph)).root()
    values = _Values(storage, root, graph, data)
    ops = [_op(storage.path, node, f"{name}/{at}") for at, node in enumerate(root.tables(_GRAPH.nodes))]
    users = {key: (op, place) for op in reversed(ops) for place, key in enumerate(op.inputs)}
    tensors, external = dict[TensorKey, Tensor](), dict[int, int]()
    for table in root.tables(_GRAPH.values):
        outer, is_quantized = table.required(1, "a value"), table.scalar(0, "B") == 2
        stored = outer.required(0, "a quantized value") if is_quantized else outer
        external[key := stored.scalar(_VALUE.id, "I")] = stored.scalar(_VALUE.external_id, "I")
        label = f"{name}/value_{key}"
        if stored.scalar(_VALUE.buffer, "I") and key in users:
            op, place = users[key]
            has_kernel = re.search("Conv2d|ConvTranspose|FullyConnected", op.type)
            label = f"{op.name}/{('input', 'weight', 'bias')[place] if has_kernel else f'constant_{place}'}"
        tensors[key] = values.tensor(label, stored, outer if is_quantized else None)
    # The runtime passes its arguments in the order of their external ids.
    inputs, outputs = (
        tuple(sorted(root.scalars(slot, "I"), key=lambda key: external.get(key, 0)))
        for slot in (_GRAPH.input_ids, _GRAPH.output_ids)
    )
    require_connected(storage.path, found := Graph(name, ops, tensors, inputs, outputs))
    return found


def _op(path: str, stored: Table, name: str) -> Op:
    if not 0 < (tag := stored.scalar(0, "B")) <= len(_NODES):
        raise ReadError(path, f"an XNNPACK node is of the unknown kind {tag}", UPGRADE)
    (kind, fields), node = _NODES[tag - 1], stored.required(1, "an XNNPACK node")
    numbers = [(field, node.scalar(slot, "I")) for slot, field in enumerate(fields.split()) if field != "_"]
    inputs, outputs = ([None if key == _ABSENT else key for field, key in numbers if field == side] for side in "<>")
    attributes: dict[str, Any] = {field: number for field, number in numbers if field not in "<>"}
    if bounds := stored.table(3):
        attributes["output_range"] = bounds.scalar(0, "f"), bounds.scalar(1, "f")
    given = inputs[: int(kind[-1])] if fields == _CONCATENATION else inputs
    return Op(f"{name}_{kind}", f"XNN{kind}", tuple(given), tuple(outputs), Details(attributes))


class _Values:
    def __init__(self, storage: Segments, root: Table, graph: DataRange, data: DataRange) -> None:
        self._storage, self._graph, self._data = storage, graph, data
        self._constants, self._buffers = root.tables(_GRAPH.constant_data), root.tables(_GRAPH.buffers)

    def tensor(self, name: str, stored: Table, quantized: Table | None) -> Tensor:
        storage, code = self._storage, stored.scalar(_VALUE.datatype, "h")
        if code not in _DTYPES:
            raise ReadError(storage.path, f"an XNNPACK value has the unknown type {code}", UPGRADE)
        dtype, shape = _DTYPES[code], checked_shape(storage.path, name, stored.scalars(_VALUE.dims, "I"))
        kind, settings = (quantized.scalar(1, "B"), quantized.table(2)) if quantized else (0, None)
        whole = Quantization((settings.scalar(0, "f"),), (settings.scalar(1, "i"),)) if settings and kind == 2 else None
        if not (index := stored.scalar(_VALUE.buffer, "I")):
            return Tensor(name, dtype, shape, quantization=whole)
        weight = storage.weight(place := self._place(index), name, dtype, shape)
        if weight.name == name and weight.values and settings:
            values = Values(partial(_signed, weight.values)) if dtype == "int4" else weight.values
            scaling = self._scaling(name, settings, kind == 4) if kind in (1, 4) else None
            weight = storage.replace(weight, replace(weight, values=values, quantization=whole, scaling=scaling), place)
        return Tensor(name, dtype, shape, weight, whole)

    def _scaling(self, name: str, settings: Table, in_groups: bool) -> Scaling:
        index, count = (settings.scalar(slot + 2 * in_groups, "I") for slot in (2, 3))
        scales: Numbers = settings.lazy_scalars(0, "f")
        if index:
            scales = constant_in(
                *self._place(index), f"{name}/scales", "bfloat16" if in_groups else "float32", (count,)
            )
        return (
            Scaling(scales, (), -1, settings.scalar(2, "i"))
            if in_groups
            else Scaling(scales, (), settings.scalar(1, "i"))
        )

    def _place(self, index: int) -> DataRange:
        path = self._storage.path
        if not self._constants:
            return self._graph.inside(*item(path, "constant", self._buffers, index).span(0))
        entry = item(path, "constant", self._constants, index)
        key = entry.string(2)
        return self._storage.named(key) if key else self._data.inside(entry.scalar(0, "Q"), entry.scalar(1, "Q"))


def _signed(values: Values, chunk_size: int) -> Iterator[bytes]:
    return (chunk.translate(_SIGNED) for chunk in values.read(chunk_size))
