"""Each ONNX operator against its definition: its number of operands, their types, and its attributes.

`scripts/update_onnx_opsets.py` writes signatures.json, which spares a check the import of `onnx`.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from modelgate.core import display, dtypes, package
from modelgate.core.dialect import Fault
from modelgate.core.model import Graph, Model, Op, TensorAttribute, TensorKey
from modelgate.formats.onnx import opsets
from modelgate.formats.onnx.tensors import DTYPES

Dtypes = tuple[str | None, ...]
_TABLE = package.table("formats/onnx/signatures.json")
# Stands for an operand that is left out, where None is one whose type is not known.
_ABSENT = ""
_MANY_OF_ONE_TYPE, _MANY_OF_ANY_TYPE = "*", "+"
# By operator type, the attribute that states the type of its output.
_TYPED_BY = {"Cast": "to", "Constant": "value", "ConstantOfShape": "value"}


class Operand(NamedTuple):
    name: str
    # Operands with the same parameter, such as `T`, must have the same type.
    parameter: str
    # Empty if it is needed, `?` if it is optional, or a mark for many.
    mark: str


class Definition(NamedTuple):
    """One version of an operator."""

    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    # The fewest inputs, and the fewest outputs.
    least: Sequence[int]
    # The dtypes that each parameter can stand for. One that is not listed can be any.
    allowed: Mapping[str, Sequence[str]]
    required: Sequence[str]
    # None if it accepts any.
    attributes: Sequence[str] | None


class _Verdict(NamedTuple):
    misuse: str | None
    outputs: Dtypes = ()


@cache
def definition(op_type: str, opset: int) -> Definition | None:
    rows = [row for row in _TABLE["operators"].get(op_type, ()) if row[0] <= opset]
    if not rows:
        return None
    _, inputs, outputs, least, type_sets, required, attributes = rows[-1]
    return Definition(
        [Operand(*text.split(":")) for text in inputs.split()],
        [Operand(*text.split(":")) for text in outputs.split()],
        least,
        {parameter: _TABLE["type_sets"][str(index)].split() for parameter, index in type_sets.items()},
        required.split(),
        attributes and attributes.split(),
    )


def faults(model: Model, skipped_types: set[str]) -> Iterator[Fault]:
    """Yields the operators that break their definitions, those of one type and one mistake together."""
    newest = opsets.opsets().newest
    versions = {kind: model.opsets.get(opsets.domain_of(kind), 0) for kind in model.op_counts.keys() - skipped_types}
    # A later opset may have changed any definition.
    versions = {kind: at for kind, at in versions.items() if at <= newest.get(opsets.domain_of(kind), at)}
    known: dict[str, MutableMapping[TensorKey | None, str | None]] = {}
    misused: dict[tuple[str, str], list[Op]] = {}
    for graph in model.graphs.values():
        stored: dict[TensorKey | None, str | None] = {key: tensor.dtype for key, tensor in graph.tensors.items()}
        stored[None] = _ABSENT
        known[graph.name] = ChainMap(stored, known[graph.parent]) if graph.parent else stored
        for op, misuse in _misuses(model, graph, versions, known[graph.name]):
            misused.setdefault((op.type, misuse), []).append(op)
    return (Fault(kind, misuse, "export it again", ops) for (kind, misuse), ops in misused.items())


def _misuses(
    model: Model, graph: Graph, versions: Mapping[str, int], types: MutableMapping[TensorKey | None, str | None]
) -> Iterator[tuple[Op, str]]:
    """Yields each operator whose operands have dtypes that ONNX does not allow, with a description.

    `types` starts with the stored dtypes, and gains the inferred ones.
    """
    # A large model repeats a few cases.
    verdicts: dict[tuple[Any, ...], _Verdict] = {}
    for op in graph.ops:
        if op.type not in versions or (op.calls and opsets.calls_function(model, op)):
            continue
        attributes = op.details.attributes
        stated = _stated_type(attributes.get(_TYPED_BY[op.type])) if op.type in _TYPED_BY else None
        case = op.type, tuple(map(types.get, op.inputs)), len(op.outputs), tuple(attributes), stated
        if (verdict := verdicts.get(case)) is None:
            found = definition(op.type, versions[op.type])
            verdict = verdicts[case] = _judge(found, *case[1:]) if found else _Verdict(None)
        if verdict.misuse:
            yield op, verdict.misuse
        for key, dtype in zip(op.outputs, verdict.outputs, strict=False):
            if dtype and key is not None:
                if (stored := types.get(key)) != dtype and _is_tensor(stored) and key in graph.tensors:
                    yield op, f"gives {dtype}, but the file declares its output as {stored}"
                else:
                    types[key] = dtype


def _stated_type(value: Any) -> str | None:
    return value.dtype if isinstance(value, TensorAttribute) else DTYPES.get(value) if type(value) is int else None


def _is_tensor(dtype: str | None) -> bool:
    return dtype in dtypes.BITS or dtype == "string"


def _judge(found: Definition, inputs: Dtypes, outputs: int, attributes: Sequence[str], stated: str | None) -> _Verdict:
    if misuse := next(_wrong_counts(found, inputs, outputs), None) or next(_wrong_attributes(found, attributes), None):
        return _Verdict(misuse)
    bound: dict[str, str] = {}
    for operand, dtype in zip(_spread(found.inputs, len(inputs)), inputs, strict=True):
        if dtype is None or not _is_tensor(dtype):
            continue
        if operand.mark != _MANY_OF_ANY_TYPE and bound.setdefault(operand.parameter, dtype) != dtype:
            return _Verdict(f"has operands of different types, {bound[operand.parameter]} and {dtype}")
        if dtype not in found.allowed.get(operand.parameter, [dtype]):
            return _Verdict(f"does not take {dtype} as its input {operand.name}")

    def type_of(operand: Operand) -> str | None:
        allowed = found.allowed.get(operand.parameter, ())
        only = allowed[0] if len(allowed) == 1 and _is_tensor(allowed[0]) else None
        return None if operand.mark == _MANY_OF_ANY_TYPE else stated or bound.get(operand.parameter) or only

    return _Verdict(None, tuple(map(type_of, _spread(found.outputs, outputs))))


def _spread(operands: Sequence[Operand], count: int) -> list[Operand]:
    """Returns the definition of each of `count` operands, repeating the last for a variadic operator."""
    return [operands[min(index, len(operands) - 1)] for index in range(count)]


def _wrong_counts(found: Definition, inputs: Dtypes, outputs: int) -> Iterator[str]:
    sides = ("input", len(inputs), found.inputs), ("output", outputs, found.outputs)
    for (noun, count, operands), least in zip(sides, found.least, strict=True):
        takes_many = bool(operands) and operands[-1].mark in (_MANY_OF_ONE_TYPE, _MANY_OF_ANY_TYPE)
        if count < least:
            yield f"has {display.plural(count, noun)}, but takes at least {least}"
        elif count > len(operands) and not takes_many:
            yield f"has {display.plural(count, noun)}, but takes at most {len(operands)}"
    for operand, dtype in zip(found.inputs, inputs, strict=False):
        if dtype == _ABSENT and not operand.mark:
            yield f"lacks its input {operand.name}"


def _wrong_attributes(found: Definition, attributes: Sequence[str]) -> Iterator[str]:
    yield from (f"lacks its attribute {name}" for name in found.required if name not in attributes)
    # Two underscores mark a tool's own note.
    for name in (name for name in attributes if found.attributes is not None and not name.startswith("__")):
        if name not in (found.attributes or ()):
            yield f"has the attribute {display.shorten(name)}, which it does not take in this opset"
