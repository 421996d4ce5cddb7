"""The functions of an ML program. Arguments are named, and an operator's inputs get them in a fixed order."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from modelgate.core import dtypes, limits
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.facts import whole
from modelgate.core.model import Graph, Op, Tensor, TensorKey, Values, Weight
from modelgate.core.tables import each
from modelgate.formats.common.parsing import constant, constant_in, require_unshifted, text
from modelgate.formats.common.protobuf.lazy import Message
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.common.protobuf.weightless import Weightless
from modelgate.formats.coreml.scope import GraphBuilder
from modelgate.sources.files import File, Slice
from modelgate.sources.pages import Pages
from modelgate.sources.tree import Tree

_DTYPES = {
    **dict(enumerate(("bool", "string"), 1)),
    **dict(enumerate(("float16", "float32", "float64", "bfloat16"), 10)),
    **dict(enumerate("int8 int16 int32 int64 int4".split(), 21)),
    **dict(enumerate("uint8 uint16 uint32 uint64 uint4 uint2 uint1 uint6 uint3 float8_e4m3fn float8_e5m2".split(), 31)),
}
_RECORD, _RECORD_MARK = struct.Struct("<I4xQQ"), 0xDEADBEEF
# These arguments keep their positions, given or not. Others follow: the data first, and the rest by name.
_PLACES = {
    **each("conv conv_transpose conv_quantized linear", ("x", "weight", "bias")),
    **each("lstm gru rnn", ("x", "weight_ih", "weight_hh", "weight_ih_back", "weight_hh_back", "bias", "bias_back")),
    "matmul": ("x", "y"),
    "gather": ("x", "indices"),
    "scaled_dot_product_attention": ("query", "key", "value"),
}
_DATA = frozenset("x input data values pred state ref_tensor quantized_data nonzero_data source_val".split())


class Operation(NamedTuple):
    # Those of its arguments that are text.
    attributes: Mapping[str, Any]
    # Where each argument is among the inputs.
    places: Mapping[str, range]
    notes: Mapping[str, str] = {}


class Blobs:
    """The weights files beside an ML program. Functions that refer to the same offset share one weight."""

    def __init__(self, tree: Tree, owner: str) -> None:
        self._tree, self._owner = tree, owner
        self.files: dict[str, File] = {}
        self._pages: dict[str, Pages] = {}
        self._weights: dict[tuple[str, int], Weight] = {}
        self._ends: dict[str, int] = {}

    def weight(self, stored: Any, name: str, dtype: str, shape: Sequence[int]) -> Weight:
        if stored.file not in self.files:
            self.files[stored.file] = self._tree.sibling(self._owner, stored.file.removeprefix("@model_path/"))
            self._pages[stored.file] = Pages(self.files[stored.file])
        file = self.files[stored.file]
        mark, size, offset = _RECORD.unpack(self._pages[stored.file].read(stored.offset, _RECORD.size, name))
        if mark != _RECORD_MARK:
            raise ReadError(file.path, f"damaged, or another model's: {name} is not at byte {stored.offset:,}")
        weight = constant_in(file, offset, size, name, dtype, shape)
        if weight.bytes != size:
            raise ReadError(file.path, f"damaged, or another model's: {name} has {size:,} bytes, not {weight.bytes:,}")
        self._ends[stored.file] = max(self._ends.get(stored.file, 0), offset + size)
        return self._weights.setdefault((file.path, offset), weight)

    def require_unshifted(self) -> None:
        for name, end in self._ends.items():
            require_unshifted(self.files[name], end)


class Program:
    def __init__(self, stored: Message, blobs: Blobs) -> None:
        self._path, self._blobs = stored.file.path, blobs
        file = Slice(self._path, stored.file, stored.start, stored.end - stored.start)
        program, self._payloads = Weightless.parse(file, message_class("coreml/program", "Program"))
        self._functions = {entry.key: entry.value for entry in program.functions}
        self._texts: dict[TensorKey, str] = {}
        self._constants: dict[str, Any] = {}
        self.labels: list[object] = []

    def add(self, scope: GraphBuilder, name: str) -> None:
        """Adds a function's operations to a graph that has its inputs already."""
        function = self._functions.get(name)
        block = function and next((entry.value for entry in function.blocks if entry.key == function.opset), None)
        if function is None or block is None:
            raise ReadError(self._path, f"damaged: its program has no function {name}")
        for variable in function.inputs:
            tensor = self._tensor(variable.name, variable.type)
            if tensor.is_state:
                scope.write(tensor)
            elif not scope.prefix:
                scope.tensors[scope.read(variable.name)] = tensor
        self._operations(scope, block)

    def _operations(self, scope: GraphBuilder, block: Any) -> None:
        limits.require_within(self._path, "operators", len(scope.ops) + len(block.operations), limits.OPERATORS)
        for operation in block.operations:
            self._operation(scope, operation)

    def _body(self, outer: GraphBuilder, block: Any, name: str) -> Graph:
        scope = outer.body(name)
        inputs = [scope.write(self._tensor(variable.name, variable.type)) for variable in block.inputs]
        self._operations(scope, block)
        return scope.finish(inputs, map(scope.read, block.outputs))

    def _operation(self, scope: GraphBuilder, stored: Any) -> None:
        kind, values = stored.type, {entry.key: entry.value for entry in stored.attributes}
        results = [self._tensor(variable.name, variable.type) for variable in stored.outputs]
        own_name = _text(values.pop("name")) if "name" in values else None
        name = scope.prefix + (own_name or (results[0].name if results else kind))
        attributes = {key: found for key, value in values.items() if (found := _text(value)) is not None}
        if kind == "const" and len(results) == 1 and "val" in values:
            self._constants[results[0].name] = values["val"]
            weight = self._weight(scope.prefix + results[0].name, values["val"])
            if weight and (results[0].dtype, results[0].shape) != (weight.dtype, weight.shape):
                results[0] = self._tensor(results[0].name, values["val"].type)
            key = scope.write(results[0]._replace(weight=weight))
            self._texts.pop(key, None)
            self._texts.update({key: attributes["val"]} if "val" in attributes else {})
            scope.add(Op(name, kind, (), (key,), Operation(attributes, {})))
            return
        arguments = {key: self._held(scope, f"{name}/{key}", value) for key, value in values.items()}
        for entry in stored.inputs:
            keys = arguments[entry.key] = []
            for binding in entry.value.each:
                if (kind, entry.key) == ("classify", "classes") and not self.labels:
                    self.labels = _items(self._constants.get(binding.name, binding.value))
                keys += (
                    [scope.read(binding.name)]
                    if binding.name
                    else self._held(scope, f"{name}/{entry.key}", binding.value)
                )
                if (found := self._texts.get(keys[-1]) if binding.name else _text(binding.value)) is not None:
                    attributes[entry.key] = found
        inputs, places = _in_order(kind, arguments)
        bodies = [self._body(scope, block, f"{name}/block{at}") for at, block in enumerate(stored.blocks)]
        scope.add(Op(name, kind, inputs, tuple(map(scope.write, results)), Operation(attributes, places)), bodies)

    def _held(self, scope: GraphBuilder, name: str, value: Any) -> list[TensorKey]:
        weight = self._weight(name, value)
        return [scope.hold(weight)] if weight else []

    def _tensor(self, name: str, stored: Any) -> Tensor:
        kind = stored.WhichOneof("kind")
        if kind == "state":
            inner = self._tensor(name, stored.state.inner)
            return inner._replace(is_state=True, stored_shape=tuple(size or 0 for size in whole(inner.shape or ())))
        if kind != "tensor":
            return Tensor(name, kind)
        if stored.tensor.dtype not in _DTYPES:
            raise ReadError(self._path, f"{name} has the unknown type {stored.tensor.dtype}", UPGRADE)
        sizes = (size.constant.size if size.HasField("constant") else None for size in stored.tensor.dimensions)
        return Tensor(name, _DTYPES[stored.tensor.dtype], tuple(sizes) if stored.tensor.rank >= 0 else None)

    def _weight(self, name: str, value: Any) -> Weight | None:
        _, dtype, sizes, *_ = self._tensor(name, value.type)
        if dtype not in dtypes.BITS:
            return None
        shape = [size if isinstance(size, int) else -1 for size in sizes or ()]
        if value.HasField("blob"):
            return self._blobs.weight(value.blob, name, dtype, shape)
        weight, elements = constant(self._path, name, dtype, shape, None), value.immediate.tensor
        field = elements.WhichOneof("kind")
        numbers = getattr(elements, field if field and field != "strings" else "packed")
        payload = self._payloads.payload(numbers, "values", min(max(dtypes.BITS[dtype] // 8, 1), 8))
        if (size := payload.size if payload else 0) is not None and size < weight.bytes:
            raise ReadError(self._path, f"damaged: {name} needs {weight.bytes:,} bytes, but has {size:,}")
        return replace(weight, values=Values(payload.read if payload else lambda _: iter(())))


def _text(value: Any) -> str | None:
    strings = value.immediate.tensor.strings.values
    return text(strings[0]) if len(strings) == 1 else None


def _items(value: Any) -> list[object]:
    tensors = [item.immediate.tensor for item in (value, *value.immediate.list.values)]
    return [
        item
        for tensor in tensors
        for item in (*map(text, tensor.strings.values), *tensor.longs.values, *tensor.ints.values)
    ]


def _in_order(
    kind: str, arguments: Mapping[str, Sequence[TensorKey]]
) -> tuple[tuple[TensorKey | None, ...], dict[str, range]]:
    fixed, inputs, places = _PLACES.get(kind, ()), list[TensorKey | None](), {}
    for name in (*fixed, *sorted(arguments.keys() - fixed, key=lambda name: (name not in _DATA, name))):
        if keys := arguments.get(name):
            places[name] = range(len(inputs), len(inputs) + len(keys))
        inputs += keys or [None] * (name in fixed)
    return tuple(inputs), places
