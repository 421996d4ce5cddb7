"""This module reads an exported program's graphs from its JSON. A bad layout raises LookupError or TypeError."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Details, Graph, Op, Tensor, TensorKey
from modelgate.formats.common import aten
from modelgate.formats.common.parsing import unique_name

_DTYPES = {
    **{code + 1: name for code, name in aten.DTYPES.items() if code < 12},
    13: "bfloat16",
    **dict(enumerate("uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu".split(), 28)),
    34: "uint32",
    35: "uint64",
}


@dataclass(frozen=True, eq=False)
class SymbolicGraph(Graph):
    # Each tensor's sizes, as numbers and expressions.
    sizes: Mapping[TensorKey, tuple[int | str, ...]] = field(default_factory=dict)


def typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{str(value)[:40]} is no {kind.__name__}")
    return value


def choice(union: Any) -> tuple[str, Any]:
    """Returns the name and value of the member that is set in a serialized union.

    Early releases wrote it as `$type` and `$value`, or beside unset members.
    """
    if "$type" in typed(union, dict):
        return union["$type"], union["$value"]
    return next(((kind, value) for kind, value in union.items() if value is not None), ("as_none", None))


def dtype_of(path: str, meta: Any) -> str:
    if meta["dtype"] not in _DTYPES:
        raise ReadError(path, f"a tensor has the unknown type {str(meta['dtype'])[:20]}", UPGRADE)
    return _DTYPES[meta["dtype"]]


def size_of(stored: Any) -> int | str:
    kind, value = choice(stored)
    size: int | str = typed(value, int) if kind == "as_int" else typed(value["expr_str"], str)
    return size


def tensors_in(argument: Any) -> Iterator[str]:
    kind, value = choice(argument)
    if kind == "as_tensor":
        yield typed(value["name"] if isinstance(value, dict) else value, str)
    elif kind == "as_tensors":
        yield from (typed(tensor["name"], str) for tensor in value)
    elif kind == "as_nested_tensors":
        yield from (typed(tensor["name"], str) for row in value for tensor in row)
    elif kind in ("as_optional_tensor", "as_optional_tensors"):
        yield from (name for item in (value if kind.endswith("s") else [value]) for name in tensors_in(item))


class ProgramGraphReader:
    def __init__(self, path: str) -> None:
        self._path = path
        # A name is reserved before its graph is read, which keeps the main graph first.
        self.graphs: dict[str, SymbolicGraph | None] = {}

    def read(self, stored: Any, name: str, depth: int = 0) -> SymbolicGraph:
        limits.require_within(self._path, "levels of nesting", depth, limits.NESTING_DEPTH)
        limits.require_within(self._path, "operators", len(stored["nodes"]), limits.OPERATORS)
        self.graphs[name := unique_name(name, self.graphs)] = None
        tensors: dict[TensorKey, Tensor] = {}
        sizes: dict[TensorKey, tuple[int | str, ...]] = {}
        for key, meta in typed(stored["tensor_values"], dict).items():
            sizes[key] = tuple(map(size_of, meta["sizes"]))
            shape = tuple(size if isinstance(size, int) else None for size in sizes[key])
            tensors[key] = Tensor(key, dtype_of(self._path, meta), shape)
        ops = [self._op(node, depth) for node in stored["nodes"]]
        inputs, outputs = (
            tuple(key for argument in stored[side] for key in tensors_in(argument)) for side in ("inputs", "outputs")
        )
        self.graphs[name] = graph = SymbolicGraph(name, ops, tensors, inputs, outputs, sizes=sizes)
        return graph

    def _op(self, node: Any, depth: int) -> Op:
        kind = typed(node["target"], str).removeprefix("torch.ops.")
        outputs = tuple(key for output in node["outputs"] for key in tensors_in(output))
        name, arguments = typed(node.get("name") or next(iter(outputs), kind), str), node["inputs"]
        tokens: list[str] = []
        if kind == "higher_order.with_effects" and (wrapped := choice(arguments[1]["arg"]))[0] == "as_operator":
            # It wraps an operator between tokens that only fix the order of effects. They go last, out of its way.
            kind, tokens = typed(wrapped[1], str).removeprefix("torch.ops."), list(tensors_in(arguments[0]["arg"]))
            arguments, outputs = arguments[2:], (*outputs[1:], *outputs[:1])
        inputs, listed, attributes, calls = list[str | None](), list[str](), dict[str, Any](), []
        for place, argument in enumerate(arguments):
            (form, value), keys = choice(argument["arg"]), list(tensors_in(argument["arg"]))
            if form == "as_graph":
                calls.append(self.read(value["graph"], f"{name}/{value['name']}", depth + 1).name)
            attributes[typed(argument["name"], str) or str(place)] = _setting(form, value)
            if kind.startswith("higher_order."):
                # Its tensors are its graphs' arguments, after a branch's condition.
                inputs += keys or ([None] if not place and kind.endswith(".cond") else [])
            else:
                inputs.append(keys[0] if form == "as_tensor" else None)
                listed += [] if form == "as_tensor" else keys
        notes = {key: text for key, text in typed(node.get("metadata", {}), dict).items() if isinstance(text, str)}
        return Op(name, kind, (*inputs, *listed, *tokens), outputs, Details(attributes, notes), calls=tuple(calls))


def _setting(form: str, value: Any) -> Any:
    if form in ("as_ints", "as_floats", "as_bools", "as_strings"):
        return tuple(item for item in value if isinstance(item, int | float | str))
    return value if form != "as_none" and isinstance(value, int | float | str) else None
