"""ONNX tensors: inline, typed, sparse or in another file."""

import math
from typing import Any, NamedTuple

from modelgate.core import dtypes
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Tensor, TensorAttribute, Undecoded, Values, Weight
from modelgate.core.tables import renamed
from modelgate.formats.common.parsing import bytes_in_file, bytes_in_memory, checked_shape, text
from modelgate.formats.common.protobuf.weightless import Payload, Weightless
from modelgate.sources.files import File
from modelgate.sources.tree import Tree

_NAMES = (
    "float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128 "
    "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz uint4 int4 float4_e2m1fn float8_e8m0fnu "
    "uint2 int2 float6_e2m3fn float6_e3m2fn"
)
DTYPES = dict(enumerate(_NAMES.split(), start=1))
_TYPED_FIELDS = renamed(
    "float32=float_data complex64=float_data float64=double_data complex128=double_data int64=int64_data "
    "uint32=uint64_data uint64=uint64_data"
)
EXTERNAL = 1


def declared(value_info: Any) -> Tensor:
    kind = value_info.type.WhichOneof("value")
    if kind not in ("tensor_type", "sparse_tensor_type"):
        return Tensor(value_info.name, kind and kind.removesuffix("_type"))
    tensor = getattr(value_info.type, kind)
    sizes = tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in tensor.shape.dim
    )
    return Tensor(value_info.name, DTYPES.get(tensor.elem_type), sizes if tensor.HasField("shape") else None)


class _Form(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    params: int
    size: int


class TensorReader:
    def __init__(self, tree: Tree, weightless: Weightless) -> None:
        self._tree, self._weightless, self._path = tree, weightless, weightless.file.path
        self.external_files: dict[str, File] = {}
        # Initializers can point at the same bytes of a data file.
        self._by_place: dict[tuple[str, int, int], Weight] = {}
        # Thousands of tensors have a few forms.
        self._forms: dict[tuple[int, ...], _Form] = {}
        self.texts: list[Undecoded] = []
        self.aliases: dict[Weight, list[str]] = {}

    def attribute(self, proto: Any, name: str) -> TensorAttribute:
        form = self._form(proto, name)
        return TensorAttribute(form.dtype, form.shape, self._values(proto, name, form)[0])

    def dense(self, proto: Any, name: str) -> Tensor:
        dtype, shape, params, size = form = self._form(proto, name)
        values, place = self._values(proto, name, form)
        if values is None:
            return Tensor(name, dtype, shape)
        weight = Weight(name, "constant", dtype, shape, params, size, values)
        if place and params and (first := self._by_place.setdefault(place, weight)) is not weight:
            self.aliases.setdefault(first, []).append(name)
            weight = first
        return Tensor(name, dtype, shape, weight)

    def sparse(self, proto: Any, name: str) -> Tensor:
        dtype, stored, values = self.attribute(proto.values, name)
        if proto.indices.data_type:
            self.attribute(proto.indices, name)
        shape = checked_shape(self._path, name, proto.dims)
        if values is None:
            return Tensor(name, dtype, shape)
        size, values = dtypes.byte_size(dtype, math.prod(stored)), values._replace(in_order=False)
        return Tensor(name, dtype, shape, Weight(name, "constant", dtype, shape, math.prod(shape), size, values))

    def constant(self, attribute: Any, name: str) -> Tensor:
        """Returns the output tensor of a Constant node.

        Only a tensor value is a weight, and not a bare number or list.
        """
        if attribute.HasField("t"):
            return self.dense(attribute.t, name)
        if attribute.HasField("sparse_tensor"):
            return self.sparse(attribute.sparse_tensor, name)
        return Tensor(name)

    def _form(self, proto: Any, name: str) -> _Form:
        key = proto.data_type, *proto.dims[:]
        if key not in self._forms:
            if proto.data_type not in DTYPES:
                raise ReadError(self._path, f"the tensor {name} has the unknown type {proto.data_type}", UPGRADE)
            dtype, shape = DTYPES[proto.data_type], checked_shape(self._path, name, proto.dims)
            params = math.prod(shape)
            self._forms[key] = _Form(dtype, shape, params, 0 if dtype == "string" else dtypes.byte_size(dtype, params))
        return self._forms[key]

    def _values(self, proto: Any, name: str, form: _Form) -> tuple[Values | None, tuple[str, int, int] | None]:
        """Returns a tensor's values, and their file, offset and length if they lie in another file."""
        dtype, shape, params, size = form
        if dtype == "string":
            self.texts.append(Undecoded("its string tensors", bytes_in_memory(proto.SerializeToString)))
            return None, None
        place, unpacked = None, False
        if proto.data_location == EXTERNAL:
            payload, place = self._external(proto, name, size)
        elif raw := self._weightless.payload(proto, "raw_data", 1):
            payload = raw
        else:
            typed = self._weightless.payload(proto, _TYPED_FIELDS.get(dtype, "int32_data"), dtypes.byte_size(dtype, 1))
            payload = typed or Payload(0, bytes_in_memory(bytes))
            unpacked = dtypes.BITS[dtype] == 6
        needed = params if unpacked else size
        if payload.size not in (None, needed):
            cause = f"the tensor {name} ({dtype} {list(shape)}) needs {needed:,} bytes, but has {payload.size:,}"
            raise ReadError(self._path, f"damaged: {cause}")
        return Values(payload.read, unpacked=unpacked), place

    def _external(self, proto: Any, name: str, size: int) -> tuple[Payload, tuple[str, int, int]]:
        entries = {text(entry.key): text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        try:
            offset, length = int(entries.get("offset") or 0), int(entries.get("length") or size)
        except ValueError as error:
            raise ReadError(self._path, f"damaged: the offset or length of {name} is not a number") from error
        if not location:
            raise ReadError(self._path, f"damaged: {name} is stored in another file, but does not say which")
        if location not in self.external_files:
            self.external_files[location] = self._tree.sibling(self._path, location)
        file = self.external_files[location]
        return Payload(length, bytes_in_file(file, offset, length, name)), (file.path, offset, length)
