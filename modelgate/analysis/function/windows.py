"""The formulas that dialects share for convolutions, pooling, padding and resizing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from modelgate.analysis.function import formulas
from modelgate.core.facts import UnknownError, paired, whole
from modelgate.core.flow import PASSING
from modelgate.core.flow_writer import FlowWriter, KernelAxes

OUTPUTS_FIRST: KernelAxes = (0,), (1,)
INPUTS_FIRST: KernelAxes = (1,), (0,)


class Window(NamedTuple):
    """How a kernel slides. Each sequence has an item for each spatial axis."""

    # The spatial axes of the data and of the result.
    axes: Sequence[int]
    kernel: Sequence[Any]
    strides: Sequence[Any] | None
    dilations: Sequence[Any] | None
    # The padding before each axis; or `same` and `same_lower`, which put an odd element after and before it.
    padding: Sequence[Any] | str | None
    # The index of the operator's input that is the data.
    data: int = 0


class _Axis(NamedTuple):
    size: int | None
    result: int | None
    kernel: int
    stride: int
    dilation: int
    before: int | None

    @property
    def overhang(self) -> int | None:
        """How far the windows reach past the data, on both sides together."""
        if self.size is None or self.result is None:
            return None
        return (self.result - 1) * self.stride + (self.kernel - 1) * self.dilation + 1 - self.size


def channels_first(flow: FlowWriter) -> range:
    """Returns the spatial axes of data in the order batch, channels, space."""
    return range(2, len(flow.step.dims(0)))


def _axes(flow: FlowWriter, window: Window) -> list[_Axis]:
    rank, step = len(window.axes), flow.step
    shapes = (step.dims(window.data), step.result.shape or ())
    if any(not -len(shape) <= axis < len(shape) for shape in shapes for axis in window.axes):
        raise UnknownError
    numbers = [whole(values or (1,) * rank) for values in (window.kernel, window.strides, window.dilations)]
    if any(None in values for values in numbers):
        raise UnknownError
    listed = (None,) * rank if isinstance(window.padding, str) else whole(window.padding or (0,) * rank)
    sizes = ([shape[axis] for axis in window.axes] for shape in shapes)
    found = []
    for axis in map(_Axis._make, paired(*sizes, *numbers, listed)):
        total = (axis.kernel - 1) * axis.dilation if axis.stride == 1 else axis.overhang
        if isinstance(window.padding, str) and total is not None:
            axis = axis._replace(before=(max(total, 0) + (window.padding == "same_lower")) // 2)
        # Converters give a window in one dimension a second, idle one.
        if (axis.size, axis.kernel, axis.result) != (1, 1, 1):
            found.append(axis)
    return found


def _without_padding(flow: FlowWriter, x: int, axes: list[_Axis]) -> tuple[int, list[_Axis]]:
    """Moves a preceding pad with zeros into the window, as converters do."""
    source = flow.nodes[x]
    while source.kind in PASSING:
        source = flow.nodes[source.inputs[0]]
    if source.kind != "pad" or dict(source.settings).get("mode") != "zeros":
        return x, axes
    if len(source.numbers) != 2 * len(axes):
        return x, [axis._replace(before=None) for axis in axes]
    return source.inputs[0], [
        axis._replace(
            size=axis.size and axis.size - int(before + after),
            before=None if axis.before is None else axis.before + int(before),
        )
        for axis, before, after in zip(axes, source.numbers[::2], source.numbers[1::2], strict=True)
    ]


def _settings(axes: Sequence[_Axis]) -> dict[str, str | None]:
    """Returns a window's settings, leaving out those that cannot matter: a stride where there is one step, say."""

    def listed(values: Sequence[object]) -> str | None:
        return None if None in values or not values else "x".join(map(str, values))

    def padding(axis: _Axis) -> str | None:
        after = 0 if axis.overhang is None or axis.before is None else max(axis.overhang - axis.before, 0)
        return None if axis.before is None else f"{axis.before}" if axis.overhang is None else f"{axis.before}+{after}"

    return {
        "stride": listed([axis.stride for axis in axes]) if any(axis.result != 1 for axis in axes) else None,
        "dilation": listed([axis.dilation if axis.kernel > 1 else 1 for axis in axes]),
        "padding": listed([padding(axis) for axis in axes]),
        # Paddings are compared only at equal sizes, since `same` depends on them.
        "_sizes": "x".join(str(axis.size) for axis in axes),
    }


def convolution(flow: FlowWriter, kernel: int, kernel_axes: KernelAxes, window: Window) -> int:
    """Applies a convolution without its bias. `kernel` is the index of that input."""
    if not flow.is_constant(flow[kernel]):
        raise UnknownError
    x, axes = _without_padding(flow, flow[window.data], _axes(flow, window))
    return flow.layer(x, flow[kernel], kernel_axes, **_settings(axes))


def transposed_convolution(flow: FlowWriter, data: int, kernel: int, kernel_axes: KernelAxes, strides: Any) -> int:
    steps = "x".join(str(stride) for stride in whole(strides or ()) if stride != 1) or "1"
    return flow.layer(flow[data], flow[kernel], kernel_axes, upsampling=steps)


def pool(flow: FlowWriter, kind: str, window: Window, counts_padding: object = False) -> int:
    """Applies `max_pool` or `average_pool`. One that covers whole axes is a reduction."""
    own = _axes(flow, window)
    if all((axis.kernel, axis.stride) == (1, 1) or (axis.kernel == axis.size and not axis.overhang) for axis in own):
        return formulas.reduced(flow, "largest" if kind == "max_pool" else "mean", flow[0])
    if all(axis.kernel == 1 for axis in own):
        raise UnknownError
    x, axes = _without_padding(flow, flow[0], own)
    settings = _settings(axes) | {"window": "x".join(str(axis.kernel) for axis in axes)}
    if kind == "average_pool" and any(axis.before for axis in axes):
        settings["edge"] = "counts the padding" if counts_padding or x != flow[0] else "leaves out the padding"
    return flow.node(kind, x, size=0, numbers=(), **settings)


def adaptive_pool(flow: FlowWriter, kind: str, rank: int) -> int:
    """Applies a pooling that is given by the size of its result, over the last `rank` axes."""
    before, after = flow.step.at_least(0, rank)[-rank:], (flow.step.result.shape or ())[-rank:]
    if before == after or after == (1,) * rank:
        return formulas.reduced(flow, "largest" if kind == "max_pool" else "mean", flow[0])
    return flow.node(kind, flow[0])


def pad(flow: FlowWriter, before: Sequence[Any], after: Sequence[Any], mode: str, value: Any = 0) -> int:
    """Pads each axis. `mode` is `constant`, `reflect`, `edge` or another of the format's own."""
    amounts = [pair for pair in paired(whole(before), whole(after)) if pair != (0, 0)]
    if any(None in pair for pair in amounts) or not isinstance(value, int | float):
        raise UnknownError
    if not amounts:
        return flow[0]
    if mode == "constant":
        # Formats spell "lower than anything" in their own ways.
        mode = "zeros" if not value else "the lowest number" if value <= -1e4 else f"{value:.3g}"
    numbers = tuple(float(amount) for pair in amounts for amount in pair)
    shown = "x".join(f"{low}+{high}" for low, high in amounts)
    return flow.node("pad", flow[0], numbers=numbers, mode=mode, amount=shown)


def resize(flow: FlowWriter, mode: str, sampling: str | None = None) -> int:
    """Resizes by `nearest`, `linear` or `cubic`. `sampling` is `align_corners`, `half_pixel` or `asymmetric`."""
    before, after = flow.step[0].shape, flow.step.result.shape
    if before == after and before and None not in before:
        return flow[0]
    # One element gives the same result every way. Nearest neighbours differ only at odd scales.
    is_spread = before is not None and sum(size != 1 for size in before) <= 1
    is_usual = sampling in ("align_corners", "half_pixel", "asymmetric") and mode != "nearest"
    return flow.node(
        "resize", flow[0], mode=None if is_spread else mode, sampling=sampling if is_usual and not is_spread else None
    )
