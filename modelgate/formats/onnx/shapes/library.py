"""The `onnx` package's inference, for one operator at a time. It sees shapes and small values, never a weight."""

from functools import cache
from typing import Any

import onnx
from onnx import helper

from modelgate.core.facts import Fact, Step, UnknownOperatorError
from modelgate.core.model import TensorAttribute

_NAMES = {code: helper.tensor_dtype_to_np_dtype(code).name for code in helper.get_all_tensor_dtypes()}
_NAMES[onnx.TensorProto.STRING] = "string"
_CODES = {name: code for code, name in _NAMES.items()}
_CONTAINERS = {"sequence": helper.make_sequence_type_proto, "optional": helper.make_optional_type_proto}


def infer(step: Step) -> list[Fact] | None:
    op = step.op
    domain, _, kind = op.type.rpartition("::")
    if (schema := _schema(kind, step.version, domain)) is None:
        raise UnknownOperatorError
    inputs = {f"in{at}": fact for at, fact in enumerate(step.inputs) if fact is not None}
    types = {name: _type(fact) for name, fact in inputs.items()}
    if None in types.values():
        return []
    names = [f"in{at}" if step.has(at) else "" for at in range(len(step.inputs))]
    node = helper.make_node(kind, names, [f"out{at}" for at in range(len(op.outputs))], domain=domain)
    for name in schema.attributes:
        value = step.attr(name)
        if value not in (None, ()) and not isinstance(value, TensorAttribute):
            node.attribute.append(helper.make_attribute(name, value))
    values = {
        name: helper.make_tensor(name, _CODES[fact.dtype or ""], [size or 0 for size in fact.shape or ()], fact.value)
        for name, fact in inputs.items()
        if fact.value is not None and None not in fact.value
    }
    try:
        imports = [helper.make_opsetid(domain, schema.since_version)]
        found = onnx.shape_inference.infer_node_outputs(schema, node, types, values, opset_imports=imports)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError):
        return None
    return [_fact(found[name]) if name in found else Fact() for name in node.output]


@cache
def _schema(kind: str, opset: int, domain: str) -> Any:
    try:
        return onnx.defs.get_schema(kind, min(max(opset, 1), 2**30), domain)
    except (onnx.defs.SchemaError, TypeError):
        return None


def _type(fact: Fact) -> Any:
    if fact.dtype in _CONTAINERS:
        inner = fact.content and _type(fact.content)
        return inner and _CONTAINERS[fact.dtype](inner)
    return helper.make_tensor_type_proto(_CODES[fact.dtype], fact.shape) if fact.dtype in _CODES else None


def _fact(proto: Any) -> Fact:
    kind = (proto.WhichOneof("value") or "").removesuffix("_type")
    if kind in _CONTAINERS:
        return Fact(dtype=kind, content=_fact(getattr(proto, f"{kind}_type").elem_type))
    if kind != "tensor":
        return Fact(dtype=kind or None)
    tensor = proto.tensor_type
    shape = tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim)
    return Fact(shape if tensor.HasField("shape") else None, dtype=_NAMES.get(tensor.elem_type))
