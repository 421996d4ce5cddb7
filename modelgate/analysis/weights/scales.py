"""The scales and zero points of each quantized weight."""

import math
from collections.abc import Mapping, Sequence

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.analysis.weights.names import users_by_weight
from modelgate.analysis.weights.values import load
from modelgate.core import display, dtypes
from modelgate.core.dialect import Dialect
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Graph, Scaling, TensorKey, Weight


def scalings(analysis: Analysis) -> Mapping[Weight, Scaling | str]:
    """Returns, for each quantized weight, its scales and zero points, or the reason that they are not known."""
    found: dict[Weight, Scaling | str] = {}
    model, dialect, users = analysis.model, analysis.dialect, analysis.once(users_by_weight)
    homes = {t.weight: graph for graph in model.graphs.values() for t in graph.tensors.values() if t.quantization}
    for weight in model.weights:
        if dtypes.is_float(weight.dtype) and dtypes.BITS.get(weight.dtype, 0) > 8:
            continue
        try:
            uses = (use for use in users.get(weight, ()) if use[2] in use[1].inputs)
            by_users = (scaling for use in uses for scaling in dialect.scalings(*use))
            scaling = _own(dialect, homes.get(weight), weight) or next(by_users, None)
        except UndecodableError as error:
            found[weight] = str(error)
            continue
        if scaling:
            found[weight] = scaling
    return found


def _own(dialect: Dialect, graph: Graph | None, weight: Weight) -> Scaling | None:
    own = weight.quantization
    if own is None:
        return weight.scaling
    if own.tensors and graph:
        scales, *zero_points = (stored_weight(dialect, graph, key) for key in own.tensors)
        return Scaling(scales, next(iter(zero_points), ()), -1 if own.block_size else 0, own.block_size)
    # Old converters gave a bias the axis of its kernel.
    return Scaling(own.scales, own.zero_points, own.axis if len(weight.shape) > 1 else 0) if own.scales else None


def stored_weight(dialect: Dialect, graph: Graph, key: TensorKey | None) -> Weight:
    if key is not None:
        graph, key = wiring.origin(dialect, graph, key)
        if weight := graph.tensor(key).weight:
            return weight
    raise UndecodableError("its scale is computed when the model runs")


def number(weight: Weight) -> float:
    if weight.params != 1 or weight.dtype.startswith("complex"):
        raise UndecodableError(f"{weight.name} is not one number")
    return float(load(weight).item())


def spread_over(shape: Sequence[int], groups: Sequence[int], scaling: Scaling) -> Scaling:
    """Returns a scaling in which a grid of scales, of the shape `groups`, covers a weight in equal blocks."""
    groups = (1,) * (len(shape) - len(groups)) + tuple(groups)
    varying, elements, count = [at for at, size in enumerate(groups) if size > 1], math.prod(shape), math.prod(groups)
    if len(groups) == len(shape) and count and not any(size % own for size, own in zip(shape, groups, strict=True)):
        last = max(varying, default=0)
        if groups[:last] == tuple(shape[:last]):
            return scaling._replace(view=(count, elements // count), axis=0)
        if len(varying) == 1:
            before = math.prod(shape[:last])
            return scaling._replace(view=(before, count, elements // (before * count or 1)), axis=1)
    raise UndecodableError(f"modelgate does not decode scales of {display.shape(groups)} for {display.shape(shape)}")
