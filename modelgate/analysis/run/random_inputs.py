"""Seeded inputs that a model can take. They show that two models are equivalent, not that either is good."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.run.arrays import Array, Arrays
from modelgate.analysis.shapes import Frame, Shapes
from modelgate.core import display, dtypes, limits
from modelgate.core.activations import RANDOM, RANGES
from modelgate.core.errors import RunError
from modelgate.core.model import Port, TensorKey

RUNS = 16
# For a dynamic size, the first of these at which the shapes fit together.
_SIZES = (32, 64, 128, 224, 256, 8, 1024, 16_000, 1)
_GIVE_SHAPES = "Give --input-shape, or `input-shapes` in the config."


def generate(analysis: Analysis, others: Sequence[Analysis] = ()) -> Arrays:
    """Returns an array for each input, within what the models that it is compared with can take too."""
    ports = analysis.model.inputs or ()
    twins = [other for other in others if len(other.model.inputs or ()) == len(ports)]
    sizes, arrays, recipe = _sizes(analysis, twins), {}, []
    if (total := RUNS * sum(int(np.prod(size, dtype=float)) for size in sizes.values())) > limits.RANDOM_ELEMENTS:
        raise RunError(analysis.model.path, f"random inputs for it would take {total:,} elements", "Give it samples.")
    for place, port in enumerate(ports):
        alike = [(analysis, port), *((other, _twin(other, port, place)) for other in twins)]
        rows = min((size for owner, twin in alike for size in _table_rows(owner, twin)), default=None)
        # Within the narrower range, a miscalibrated model would look as good as the other.
        span = max(filter(None, (_span(twin) for _, twin in alike)), key=np.ptp, default=(0.0, 1.0))
        recipe.append((sizes[port.name], rows, span))
        values = _values(analysis, port, (RUNS, *sizes[port.name]), np.random.RandomState(place), rows, span)
        # The runs are given as separate samples, so that a twin with another batch size can take them.
        arrays[port.names[0]] = values[:, 0] if values.ndim > 2 and values.shape[1] == 1 else values
    return Generated(arrays, repr(recipe))


class Generated(Arrays):
    def __init__(self, arrays: Mapping[str, Array], recipe: str) -> None:
        super().__init__(RANDOM, arrays)
        # A key that is equal for equal values.
        self.recipe = recipe


def _twin(other: Analysis, port: Port, place: int) -> Port:
    ports = other.model.inputs or ()
    return next((other for other in ports if other.names[0] == port.names[0]), ports[place])


def _sizes(analysis: Analysis, twins: Sequence[Analysis]) -> dict[str, tuple[int, ...]]:
    model, known = analysis.model, dict[str, list[int | None]]()
    for place, port in enumerate(model.inputs or ()):
        shape = analysis.input_shapes.get(port.name, port.shape)
        if shape is None:
            raise RunError(model.path, f"it does not say the shape of {port.names[0]}", _GIVE_SHAPES)
        own = [
            size if isinstance(size, int) else 1 if axis == 0 < len(shape) - 1 else None
            for axis, size in enumerate(shape)
        ]
        for theirs in (_twin(other, port, place).shape or () for other in twins):
            if len(theirs) == len(own) and all(
                None in (a, b) or a == b or isinstance(b, str) for a, b in zip(own[1:], theirs[1:], strict=True)
            ):
                own = [b if a is None and isinstance(b, int) else a for a, b in zip(own, theirs, strict=True)]
        known[port.name] = own
    for size in _SIZES:
        given = {name: tuple(size if stated is None else stated for stated in own) for name, own in known.items()}
        is_fixed = all(None not in own for own in known.values())
        if is_fixed or not shapes.for_inference(Analysis(model, analysis.format, analysis.tree, given)).entry.misfits:
            return given
    raise RunError(model.path, "no usual size fits its dynamic inputs", _GIVE_SHAPES)


def _span(port: Port) -> tuple[float, float] | None:
    """Returns the real values that a quantized input covers."""
    if not port.scale or port.dtype not in RANGES:
        return None
    low, high = ((end - (port.zero_point or 0)) * port.scale for end in RANGES[port.dtype])
    return low, high


def _values(
    analysis: Analysis,
    port: Port,
    shape: tuple[int, ...],
    random: np.random.RandomState,
    rows: int | None,
    span: tuple[float, float],
) -> Array:
    """Returns random values for one input. RandomState is used since its numbers never change, as baselines need."""
    dtype = port.dtype or "float32"
    if analysis.format.runtime and analysis.model.tabular:
        # A tree's thresholds are in the units of its features, whatever those are.
        return np.asarray(10 ** random.uniform(-2, 4, shape) * random.choice((-1, 1, 1, 1), shape), np.float32)
    if port.scale or dtypes.is_float(dtype) or (dtype in ("int8", "uint8") and not rows):
        low, high = span if port.scale or dtypes.is_float(dtype) else RANGES[dtype]
        # Noise of one level and spread looks the same to a model every time, once it is averaged.
        ends = np.sort(random.random_sample((2, RUNS, *[1] * (len(shape) - 1))), axis=0)
        values = low + (high - low) * (ends[0] + (ends[1] - ends[0]) * random.random_sample(shape))
        if rows:
            return random.randint(0, rows, shape).astype(np.float32)
        return np.asarray(values, np.float32 if port.scale or dtypes.is_float(dtype) else dtype)
    if dtype != "bool" and not dtypes.is_integer(dtype):
        raise RunError(
            analysis.model.path,
            f"no random value fits its {dtype} input {display.shorten(port.names[0])}",
            "Give it samples.",
        )
    if "mask" in port.names[0].lower():
        return np.ones(shape, np.int64)
    # With no table to go by, 0 and 1 are the safest.
    return random.randint(0, min(rows or 2, 2 ** (dtypes.BITS[dtype] - 1)), shape, np.int64)


def _table_rows(analysis: Analysis, port: Port) -> Iterator[int]:
    """Yields the length of each table that an input indexes."""
    if port.tensor is not None and any(
        operator.family == "lookup" for operator in map(analysis.dialect.describe_type, analysis.model.op_counts)
    ):
        known = shapes.for_inference(analysis)
        yield from _lookups(known, known.entry, {port.tensor})


def _lookups(known: Shapes, frame: Frame, indices: set[TensorKey | None]) -> Iterator[int]:
    for step in frame.steps:
        op, operator = step.op, known.dialect.describe(step.op)
        if indices.isdisjoint(op.inputs):
            continue
        if (
            operator.family == "lookup"
            and len(op.inputs) > max(operator.data, *operator.kernels, 0)
            and op.inputs[operator.data] in indices
        ):
            for table in (step.inputs[at] for at in operator.kernels):
                if table and (shape := (table.content or table).shape) and shape[0]:
                    yield shape[0]
        elif operator.family == "call" and step.frames:
            inner = zip(op.inputs, step.frames[0].graph.inputs, strict=False)
            yield from _lookups(known, step.frames[0], {own for key, own in inner if key in indices})
        elif operator.traits & {"copies", "casts", "reshapes", "transposes"} or (
            dtypes.is_integer(step.result.dtype if step.outputs else None) and "reads_shape" not in operator.traits
        ):
            indices.update(op.outputs)
