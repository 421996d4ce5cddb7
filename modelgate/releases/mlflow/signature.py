"""The signature in `MLmodel`: the columns or tensors that MLflow enforces, held against the model inside."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from modelgate.core import bounded_json, display, limits, tabular
from modelgate.core.description import Mismatch
from modelgate.core.model import Model, Port, Shape
from modelgate.core.options.document import Node
from modelgate.core.served import Served, ServedPort
from modelgate.core.tabular import Tabular

# By a column's type, the others that MLflow converts to it, since nothing is lost.
_CONVERTS = {"long": ("integer",), "double": ("float", "integer")}
_NUMERIC = (tabular.FLOAT, tabular.INT, tabular.BOOL)
_FAILS = "every request fails; log the model again with its real signature"


def parse(source: str, signature: Mapping[str, Node]) -> Served:
    """Returns a signature, each side of which is JSON in a string. Raises ValueError."""
    try:
        inputs, outputs, parameters = (_ports(signature.get(key)) for key in ("inputs", "outputs", "params"))
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError("it is not a list of columns or tensors") from error
    by_name = bool(inputs) and all(not port.name.startswith("#") and port.shape is None for port in inputs or ())
    return Served(source, inputs, outputs, parameters or (), ignores_other_inputs=by_name)


def _ports(stored: Node | None) -> tuple[ServedPort, ...] | None:
    if stored is None or not stored.text:
        return None
    listed = bounded_json.loads(stored.text, limits.JSON_CONTAINERS, limits.JSON_VALUES)
    return tuple(_port(position, item) for position, item in enumerate(listed))


def _port(position: int, stored: Mapping[str, Any]) -> ServedPort:
    name = f"#{position}" if stored.get("name") is None else str(stored["name"])
    if spec := stored.get("tensor-spec"):
        shape = tuple(size if type(size) is int and 0 <= size < 2**63 else None for size in spec["shape"])
        return ServedPort(name, str(spec["dtype"]), shape)
    kind = str(stored.get("type") or stored["dtype"])
    is_optional = stored.get("required") is False or stored.get("optional") is True
    return ServedPort(name, kind, None, is_optional, _CONVERTS.get(kind, ()))


def mismatches(served: Served, model: Model) -> Iterator[Mismatch]:
    if served.inputs and model.tabular and model.tabular.feature_count:
        yield from _of_table(served, served.inputs, model.tabular)
    elif served.inputs and model.inputs:
        yield from _of_graph(served.inputs, model.inputs, model)
    for stated in served.outputs or ():
        own = next((port for port in model.outputs or () if stated.name in port.names), None)
        if own and _conflict(stated.shape, own.shape):
            message = _other_shape("output", stated, own)
            yield Mismatch(stated.name, message, "clients get another shape than it promises", doubtful=True)


def _of_table(served: Served, inputs: Sequence[ServedPort], own: Tabular) -> Iterator[Mismatch]:
    if served.ignores_other_inputs and own.names:
        yield from _of_named_columns(inputs, own)
        return
    shape = inputs[0].shape
    if shape is not None and (len(inputs) > 1 or len(shape) != 2 or shape[1] is None):
        return
    count = len(inputs) if shape is None else shape[1]
    if count != own.feature_count:
        message = f"the signature in MLmodel has {count:,} columns, but the model takes {own.feature_count:,} features"
        # One column may hold a whole row.
        yield Mismatch("signature", message, _FAILS, doubtful=inputs[0].dtype == "array")


def _of_named_columns(inputs: Sequence[ServedPort], own: Tabular) -> Iterator[Mismatch]:
    """MLflow hands the model the signature's columns, in the signature's order."""
    # One library stores a space in a name as an underscore.
    stated = {port.name.replace(" ", "_"): port for port in inputs}
    positions = {name.replace(" ", "_"): position for position, name in enumerate(own.names)}
    unused, by_name = set(own.unused_features), own.selects_by_name or own.reorders_tables
    missing = [own.names[at] for name, at in positions.items() if name not in stated and own.names[at] not in unused]
    extra = [] if by_name else [port.name for name, port in stated.items() if name not in positions]
    if missing:
        message = f"the model takes {display.listing(missing, 6)}, which the signature in MLmodel lacks"
        yield Mismatch(missing[0], message + (f"; it has {display.listing(extra, 6)}" if extra else ""), _FAILS)
    elif extra:
        message = f"the signature in MLmodel has {display.listing(extra, 6)}, which the model does not take"
        yield Mismatch(extra[0], message, _FAILS)
    elif not by_name and list(stated) != list(positions):
        moved = [pair for pair in zip(stated, positions, strict=True) if pair[0] != pair[1]]
        given, taken = (display.listing(side, 8) for side in zip(*moved, strict=True))
        message = f"the signature in MLmodel has its columns in the order {given}, but the model takes {taken}"
        yield Mismatch("signature", message, "requests fail, or the model reads the wrong columns")
    for name, port in stated.items():
        kind = own.feature_types[positions[name]] if own.feature_types and name in positions else None
        if port.dtype == "string" and kind in _NUMERIC:
            message = f"{display.shorten(port.name)} is a string in the signature in MLmodel, but a number in the model"
            yield Mismatch(port.name, message, _FAILS)


def _of_graph(inputs: Sequence[ServedPort], own: Sequence[Port], model: Model) -> Iterator[Mismatch]:
    if inputs[0].shape is None and len(own) == 1:
        # The columns of a table are stacked into the one input.
        sizes = (own[0].shape or (None,))[1:]
        width = math.prod(size for size in sizes if isinstance(size, int))
        if sizes and all(isinstance(size, int) for size in sizes) and len(inputs) not in (1, width):
            message = f"the signature in MLmodel has {len(inputs):,} columns, but the model takes {width:,} in a row"
            yield Mismatch("signature", message, _FAILS)
        return
    by_name = {name: port for port in own for name in port.names}
    # Only a graph that stands by itself is fed as it is. A framework's wrapper casts, and may go by position.
    is_strict = bool(model.opsets)
    for stated in inputs:
        port = by_name.get(stated.name) or (own[0] if len(own) == len(inputs) == 1 else None)
        if is_strict and not stated.name.startswith("#") and stated.name not in by_name:
            names = display.listing([port.name for port in own], 6)
            message = (
                f"the signature in MLmodel has the input {display.shorten(stated.name)}, but the model's are {names}"
            )
            yield Mismatch(stated.name, message, _FAILS)
            return
        if port and _conflict(stated.shape, port.shape):
            yield Mismatch(stated.name, _other_shape("input", stated, port), _FAILS)
        elif port and is_strict and stated.shape is not None and not _is_taken(stated.dtype, port.dtype):
            types = f"{stated.dtype} in the signature in MLmodel, but {port.dtype} in the model"
            yield Mismatch(stated.name, f"input {display.shorten(port.name)} is {types}", _FAILS)
    named = {port.name for port in inputs}
    if (
        is_strict
        and len(own) > 1
        and (lacking := [it.name for it in own if it.name not in named and not it.is_optional])
    ):
        yield Mismatch(
            lacking[0], f"the model takes {display.listing(lacking, 6)}, which the signature in MLmodel lacks", _FAILS
        )


def _is_taken(stated: str | None, own: str | None) -> bool:
    """Says whether a graph's input takes a tensor of the signature's dtype. MLflow narrows float64 for it."""
    return own in (None, stated, "string") or (stated, own) == ("float64", "float32")


def _conflict(stated: Shape, own: Shape) -> bool:
    if stated is None or own is None:
        return False
    pairs = zip(stated, own, strict=False)
    return len(stated) != len(own) or any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)


def _other_shape(role: str, stated: ServedPort, own: Port) -> str:
    shapes = f"{display.shape(stated.shape)} in the signature in MLmodel, but {display.shape(own.shape)} in the model"
    return f"{role} {display.shorten(own.names[0])} is {shapes}"
