"""Gives each weight a scope and a readable name, since converters number weights or join many names into one."""

import re
from collections.abc import Mapping
from operator import itemgetter
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import scopes
from modelgate.analysis.weights.names import users_by_weight
from modelgate.core.format import Format
from modelgate.core.model import Op, Weight

# What converters call a constant when they have lost its name.
_GENERATED = re.compile(r"onnx::.*|(arith\.constant|tfl\.pseudo_\w+?|val_|_v_|const_fold_opt__|Const_?)?\d*")


class FirstUse(NamedTuple):
    """The first operator that computes with a constant, and as which input."""

    op_type: str
    # The operator's name with its scopes, joined by slashes.
    op_name: str
    slot: int
    # `kernel` or `bias`, where the operator says.
    part: str | None


class Place(NamedTuple):
    scope: scopes.Path
    # What it is called within that scope.
    short_name: str
    # What it is called by itself: its name, unless that is a number or a paragraph.
    label: str


def of_weight(analysis: Analysis, weight: Weight) -> Place:
    return place(weight.name, analysis.once(first_uses).get(weight), analysis.format)


def place(name: str, use: FirstUse | None, format: Format) -> Place:
    own = scopes.path(name, format)
    if use is None or not use.op_name:
        return Place(own[:-1], own[-1], name)
    *scope, op = use.op_name.split("/")
    if _is_unhelpful(name):
        whole = label(name, use)
        return Place(tuple(scope), (use.part or f"{op} (input {use.slot})") if scope else whole, whole)
    if not scope or "/" in name or not (format.dotted_names or len(own) == 1):
        return Place(own[:-1], own[-1], name)
    if len(own) == 1:
        return Place(tuple(scope), own[0], name)
    # An exporter spells one module two ways, as in `layer.3.dense.bias` and `/layer.3/dense/Add`. The operator's wins.
    modules = {piece for level in scope for piece in level.split(".")}
    start = max((at + 1 for at, piece in enumerate(own[:-1]) if piece in modules), default=0)
    if not start:
        return Place(own[:-1], own[-1], name)
    return Place((*scope, *own[start:-1]), own[-1], name)


def label(name: str, use: FirstUse | None) -> str:
    if use is None or not use.op_name or not _is_unhelpful(name):
        return name
    layer = use.op_name.rpartition("/")[0] or use.op_name
    return f"{layer} ({use.part})" if use.part else f"{use.op_name} (input {use.slot})"


def _is_unhelpful(name: str) -> bool:
    return ";" in name or _GENERATED.fullmatch(name) is not None


def first_uses(analysis: Analysis) -> Mapping[Weight, FirstUse]:
    """Returns the operator that first uses each constant, which is what names it. Variables have names of their own."""
    ops = [op for graph in analysis.model.graphs.values() for op in graph.ops]
    position, uses = dict(zip(map(id, ops), range(len(ops)), strict=True)), []
    for weight, users in analysis.once(users_by_weight).items():
        handed_on = set(map(itemgetter(2), users))
        if weight.kind == "constant":
            for _, op, key in users:
                if key in op.inputs and handed_on.isdisjoint(op.outputs):
                    uses.append((position[id(op)], op.inputs.index(key), weight))
    found = {}
    for at, slot, weight in sorted(uses, key=itemgetter(0, 1)):
        if weight not in found:
            found[weight] = _use(analysis, ops[at], slot)
    return found


def _use(analysis: Analysis, op: Op, slot: int) -> FirstUse:
    operator = analysis.dialect.describe(op)
    part = "kernel" if slot in operator.kernels else "bias" if slot in operator.biases else None
    return FirstUse(op.type, "/".join(scopes.op_path(op, analysis)), slot, part)
