"""The inputs, outputs and attribute defaults of stock TensorFlow's operators, which a graph does not store.

`scripts/update_operator_tables.py` writes facts.tsv: a line for each operator, with its name and its row as JSON.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from modelgate.core import limits, package
from modelgate.formats.tensorflow import protos

_TYPE_LIST = "*"


class Output(NamedTuple):
    """One output of an operator, as a function's nodes refer to it: an argument name and an index in that argument."""

    argument: str
    place: int
    dtype: str | None


@cache
def _rows() -> Mapping[str, str]:
    """Returns each stock operator's definition as JSON text, to be parsed only if a model uses it."""
    return dict(line.split("\t") for line in package.content("formats/tensorflow/facts.tsv").decode().splitlines())


@cache
def _row(op_type: str) -> Any:
    return json.loads(_rows()[op_type])


def is_stock(op_type: str) -> bool:
    return op_type in _rows()


@cache
def defaults(op_type: str) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return protos.dtype(value["type"])
        return tuple(value) if isinstance(value, list) else value

    return {name: plain(value) for name, value in _row(op_type)[1].items()} if is_stock(op_type) else {}


def outputs(path: str, node: Any) -> list[Output]:
    """Returns the outputs of a node whose operator is in stock TensorFlow."""
    found: list[Output] = []
    attr, default = node.attr, defaults(node.op)
    for argument, kind, *repeat in _row(node.op)[0]:
        if repeat == [_TYPE_LIST]:
            types = [protos.dtype(code) for code in attr[kind].list.type] if kind in attr else []
        else:
            count = 1 if not repeat else attr[repeat[0]].i if repeat[0] in attr else default.get(repeat[0], 0)
            limits.require_within(path, f"outputs for {node.name}", count, limits.OUTPUTS)
            if isinstance(kind, int):
                types = [protos.dtype(kind)] * count
            else:
                types = [protos.dtype(attr[kind].type) if kind in attr else default.get(kind)] * count
        found += [Output(argument, place, dtype) for place, dtype in enumerate(types)]
    return found


def input_types(op_type: str, attributes: Mapping[str, Any]) -> Iterator[tuple[str, str | None]]:
    """Yields the argument and the dtype of each input of a stock operator, as far as its attributes settle them."""
    for argument, kind, *repeat in _row(op_type)[2]:
        dtype = protos.dtype(kind) if isinstance(kind, int) else attributes.get(kind)
        if repeat == [_TYPE_LIST]:
            if not isinstance(dtype, tuple):
                return
            yield from ((argument, member if isinstance(member, str) else None) for member in dtype)
        elif isinstance(count := attributes.get(repeat[0]) if repeat else 1, int):
            yield from ((argument, dtype if isinstance(dtype, str) else None) for _ in range(count))
        else:
            return
