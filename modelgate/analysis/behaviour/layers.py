"""Finds the first layer at which two models diverge, by comparing each layer's input.

The input is compared and not the output, because one format fuses the activation into the layer and another does not.
"""

import difflib
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.behaviour import patterns
from modelgate.analysis.behaviour.figures import aligned
from modelgate.analysis.behaviour.model_outputs import Outputs
from modelgate.analysis.graph import wiring
from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Tap
from modelgate.analysis.run.running import Run
from modelgate.analysis.run.sites import visible_ops
from modelgate.core import display
from modelgate.core.model import Graph, Op, Quantization, TensorKey
from modelgate.core.results.diff import LayerChange

_MOST_POINTS = 200
# Above this relative error a layer has diverged, whatever the outputs do. Quantization stays below it.
_PARTED = 0.1
_LOST_AT_INPUT = 0.1


class _Point(NamedTuple):
    # The layer that takes the tensor, and the nearest one that it comes from.
    reader: str
    source: str
    tap: Tap
    quantization: Quantization | None
    # Only the rows and channels of a convolution can be put in another order on the way.
    is_from_convolution: bool = False


class Parting(NamedTuple):
    layers: tuple[LayerChange, ...] = ()
    at: str | None = None
    explanation: str | None = None


def at_input(answers: Outputs, runs: Sequence[int]) -> Parting | None:
    if answers.batches:
        for port, lost, clipped in answers.batches.lost_at_input(runs):
            if lost > _LOST_AT_INPUT:
                what = (
                    f"{display.share(clipped)} of the values are clipped"
                    if clipped > 0.001
                    else "too few levels are used"
                )
                words = (
                    f"{what} at the input {port.names[0]} of {answers.path}, as if it were calibrated in other units"
                )
                return Parting((LayerChange(port.names[0], lost, "the input"),), port.names[0], words)
    return None


def find(old: Outputs, new: Outputs, sample: int, output_error: float) -> Parting:
    """Runs both models once more on one sample, and returns where they first diverge. Raises ReadError."""
    if not (old.analysis and old.batches and new.analysis and new.batches):
        return Parting()
    before, after = _observed(old, sample), _observed(new, sample)
    rows, at, explanation = list[LayerChange](), None, None
    limit = max(min(_PARTED, output_error / 4), 1e-5)
    for (_, left), (point, right) in _paired(before, after):
        apart = min((_error(array, right) for array in _layouts(left, right)), default=None)
        if apart is None or not point.source:
            continue
        is_reordered = apart > limit and _error(np.sort(left, None), np.sort(right, None)) < min(limit, apart / 10)
        rows.append(LayerChange(point.source, apart, "the same values in another order" if is_reordered else None))
        if at is None and apart > limit:
            at = point.source
            if is_reordered and point.is_from_convolution:
                at, words = point.reader, f"{display.shorten(point.reader)} gets the same values in another order"
                flattened = right.squeeze().ndim == 1
                explanation = words + (", as when channels are flattened first and not last" if flattened else "")
    if at is None and rows and not rows[-1].note and after and after[-1][0].source == rows[-1].name:
        at = f"after {rows[-1].name}"
    return Parting(tuple({row.name: row for row in rows}.values()), at, explanation)


def _error(old: Array, new: Array) -> float:
    found = patterns.error(old, new)
    return found if math.isfinite(found) else 1.0


def _layouts(old: Array, new: Array) -> Iterator[Array]:
    """Yields the old tensor reshaped like the new one, once for each channel order (first or last) that could fit."""
    ways = (old, np.moveaxis(old, 0, -1), np.moveaxis(old, -1, 0)) if old.ndim > 1 else (old,)
    return (found for array in ways if (found := aligned(array, new)) is not None)


def _observed(answers: Outputs, sample: int) -> list[tuple[_Point, Array]]:
    assert answers.analysis and answers.batches
    points, (run, place) = _points(answers.analysis), divmod(sample, answers.batches.batch)
    if not points:
        return []
    (arrays,) = Run(answers.analysis, answers.batches, [point.tap for point in points], [run % answers.batches.runs])
    found = []
    for point, array in zip(points, map(np.asarray, arrays), strict=True):
        values = array[place] if array.ndim > 1 and len(array) == answers.batches.batch else array
        if point.quantization and len(point.quantization.scales) == 1:
            zero_point = next(iter(point.quantization.zero_points), 0)
            found.append((point, (values.astype(np.float32) - zero_point) * point.quantization.scales[0]))
        elif values.dtype.kind == "f":
            found.append((point, values.astype(np.float32, copy=False)))
    return found


def _points(analysis: Analysis) -> list[_Point]:
    dialect, points, previous = analysis.dialect, list[_Point](), ""
    last: _Point | None = None
    for graph, op, path, prefix in visible_ops(analysis):
        operator = dialect.describe(op)
        key, output = wiring.given(op, operator.data), next(iter(op.outputs), None)
        if not operator.has_macs or key is None or output is None or (len(path) > 1 and operator.data):
            continue
        if len(path) == 1:
            key = _before_quantizing(analysis, graph, key)
        name, source = prefix + _name(analysis, op), _layer_before(analysis, graph, key)
        if not graph.tensor(key).weight:
            origin = prefix + _name(analysis, source) if source else previous if len(path) > 1 else ""
            is_spatial = source is not None and dialect.describe(source).family.endswith("convolution")
            tap = Tap(key, path, is_input=True)
            points.append(_Point(name, origin, tap, graph.tensor(key).quantization, is_spatial))
        previous, last = name, _Point(f"after {name}", name, Tap(output, path), graph.tensor(output).quantization)
    return [*points[:: len(points) // _MOST_POINTS + 1], *filter(None, [last])]


def _name(analysis: Analysis, op: Op) -> str:
    own = analysis.own_name(op.name, op.type) or str(op.outputs[0])
    return own.strip("/").rpartition("/")[0] or own


def _before_quantizing(analysis: Analysis, graph: Graph, key: TensorKey) -> TensorKey:
    """Returns the float input of a dynamic quantization operator if `key` is its output, and otherwise `key` itself."""
    producer = graph.producers.get(key)
    if producer and len(producer.outputs) > 1 and analysis.dialect.describe(producer).family == "quantization":
        return wiring.given(producer, 0) or key
    return key


def _layer_before(analysis: Analysis, graph: Graph, key: TensorKey) -> Op | None:
    pending, seen = [key], {key}
    for current in pending:
        if (op := graph.producers.get(current)) and "reads_shape" not in analysis.dialect.describe(op).traits:
            if analysis.dialect.describe(op).has_macs or analysis.dialect.describe(op).family == "lookup":
                return op
            fresh = [source for source in op.inputs if source is not None and source not in seen]
            seen.update(fresh)
            pending += fresh
    return None


def _paired(
    old: list[tuple[_Point, Array]], new: list[tuple[_Point, Array]]
) -> list[tuple[tuple[_Point, Array], tuple[_Point, Array]]]:
    """Pairs the layers of two models: by name where most names are shared, and else by the order of their sizes."""

    def keyed(side: list[tuple[_Point, Array]]) -> dict[tuple[str, int], tuple[_Point, Array]]:
        seen, found = Counter[str](), {}
        for point, values in side:
            name = re.sub(r"_quant(ized)?$", "", point.reader)
            seen[name] += 1
            found[name, seen[name]] = point, values
        return found

    before, after = keyed(old), keyed(new)
    if 2 * len(before.keys() & after.keys()) > len(after):
        return [(before[key], observed) for key, observed in after.items() if key in before]
    sizes = ([values.size for _, values in side] for side in (old, new))
    blocks = difflib.SequenceMatcher(None, next(sizes), next(sizes), autojunk=False).get_matching_blocks()
    return [(old[a + at], new[b + at]) for a, b, length in blocks for at in range(length)]
