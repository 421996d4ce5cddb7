"""Shape rules for convolutions, pooling, normalization and recurrent cells, with their gradients."""

from collections.abc import Sequence
from typing import Any

from modelgate.analysis.shapes import algebra, folding, products
from modelgate.core.facts import Dims, Fact, Inferred, Rule, Size, Step, at_least, dims, like, paired
from modelgate.core.tables import each
from modelgate.formats.tensorflow.shapes.arithmetic import with_range
from modelgate.formats.tensorflow.shapes.arrays import shaped_by
from modelgate.formats.tensorflow.shapes.padding import paddings


def _channel_axis(step: Step, rank: int) -> int:
    layout = step.typed("data_format", str, "")
    return min(1, rank - 1) if layout.startswith("NC") or layout == "CHANNELS_FIRST" else rank - 1


def _rank(step: Step) -> int:
    return len(at_least(step.integers("strides"), 3))


def _slide(step: Step, shape: Dims, kernel: Sequence[Size], channels: Size, strides: Sequence[int] = ()) -> Fact:
    """Returns the output shape of a convolution or a pooling operator.

    `kernel` has only the spatial sizes, while the attributes have an entry for every axis.
    """
    rank, channel_axis = len(shape), _channel_axis(step, len(shape))
    strides, dilations = (
        strides or step.integers("strides", rank),
        step.integers("rates" if step.attr("rates") else "dilations", rank, 1),
    )
    padding, sizes = step.attr("padding"), list(shape)
    for axis, size in paired((axis for axis in range(1, rank) if axis != channel_axis), kernel):
        own = step.attr("explicit_paddings", ())[2 * axis : 2 * axis + 2] if padding == "EXPLICIT" else padding
        sizes[axis] = products.window(shape[axis], size, strides[axis], dilations[axis], own)
    sizes[channel_axis] = channels
    return Fact(tuple(sizes))


def _convolve(step: Step, data: Fact, kernel: Fact, depthwise: bool = False) -> Fact:
    rank = _rank(step)
    shape, (*spatial, takes, gives) = dims(data, None if data.shape else rank), dims(kernel, rank)
    # Axes before the batch are further batch axes.
    outer, shape = shape[:-rank], dims(Fact(shape[-rank:]), rank)
    products.check_channels(shape[_channel_axis(step, rank)], takes, 1 if depthwise else None)
    if depthwise:
        takes = algebra.same_size(takes, shape[_channel_axis(step, rank)])
    return Fact(outer + dims(_slide(step, shape, spatial, algebra.times(takes, gives) if depthwise else gives)))


def _convolution(step: Step) -> Fact:
    return _convolve(step, step[0], step[1])


def _pool(step: Step) -> Fact:
    window, strides = (step.values(1), step.values(2)) if step.op.type == "MaxPoolV2" else (step.integers("ksize"), ())
    paired(at_least(window, 3), strides or window)
    shape, axis = step.dims(0, len(window)), _channel_axis(step, len(window))
    channels = products.window(
        shape[axis], window[axis], (strides or step.integers("strides", len(window)))[axis], 1, "VALID"
    )
    return _slide(step, shape, algebra.replaced(window, axis)[1:], channels, strides)


def _fractional_pool(step: Step, closing: int = 0) -> list[Fact]:
    """Returns the shapes of a fractional pooling's result and of its cell boundaries.

    With `closing`, the boundaries include the end of the last cell, as in a real run.
    """
    pairs = paired(step.dims(0, 4), step.attr("pooling_ratio"))
    shape = tuple(None if size is None else int(folding.rounded(size / ratio, "float32")) for size, ratio in pairs)
    return [Fact(shape), *(Fact((algebra.plus(size, closing),)) for size in shape[1:3])]


def _patches(step: Step) -> Fact:
    shape, window = step.dims(0, len(step.integers("ksizes"))), step.integers("ksizes")[1:-1]
    return _slide(step, shape, window, algebra.times(shape[-1], *window))


def _input_gradient(step: Step) -> Fact:
    """Returns the output shape of a convolution's input gradient, which is also the transposed convolution.

    The first input is the result's shape, or that shape's spatial part.
    """
    rank = _rank(step)
    axis, sizes = _channel_axis(step, rank), list(step.sizes(0, step[0].elements or rank))
    if step.op.type != "Conv2DBackpropInput":
        return Fact(tuple(sizes))
    data, kernel = step.dims(2, rank), step.dims(1, rank)
    if len(sizes) == rank - 2:
        sizes.insert(0, None)
        sizes.insert(axis, None)
    sizes[0] = algebra.same_size(dims(Fact(tuple(sizes)), rank)[0], data[0])
    sizes[axis] = kernel[-2] if sizes[axis] is None else sizes[axis]
    return Fact(tuple(sizes))


def _checked_input_gradient(step: Step) -> Fact:
    """Returns a transposed convolution's output shape, and raises MisfitError if that does not fit its input."""
    found = _input_gradient(step)
    algebra.same_shape(_convolve(step, found, step[1], "Depthwise" in step.op.type).shape, step[2].shape)
    return found


def _bias_add(step: Step) -> Fact:
    shape = step.at_least(0, 1)
    axis = _channel_axis(step, len(shape))
    return Fact(algebra.replaced(shape, axis, algebra.same_size(shape[axis], *step.dims(1, 1))))


def _bias_gradient(step: Step) -> Fact:
    shape = step[0].shape
    return Fact((shape[_channel_axis(step, len(shape))] if shape else None,))


def _batch_norm(step: Step, scale: int = 1) -> list[Fact]:
    shape = step.dims(0, len(step.attr("data_format", "NHWC")))
    axis = _channel_axis(step, len(shape))
    channels = algebra.same_size(shape[axis], *step.dims(scale, 1))
    return [Fact(algebra.replaced(shape, axis, channels)), *[Fact((channels,))] * 4]


def _lstm_cell(step: Step) -> list[Fact]:
    return [Fact((step.dims(0, 2)[0], step.dims(1, 2)[1]))] * 7


def _block_lstm(step: Step) -> list[Fact]:
    return [Fact((*step.dims(1, 3)[:2], algebra.split_evenly(step.dims(8, 1)[0], 4)))] * 7


def _lstm_cell_gradient(step: Step) -> list[Fact]:
    batch, cells = step.dims(0, 2)[0], step.dims(1, 2)[1]
    return [Fact((batch, cells)), Fact((batch, algebra.times(cells, 4))), *[Fact((cells,))] * 3]


def _cudnn_rnn(step: Step) -> list[Fact]:
    """Returns the output shapes of a cuDNN recurrent layer.

    Only an LSTM has a cell state, and version 3 may project the hidden state to another size than the cell's.
    """
    state = step.dims(1, 3)
    cell = () if step.attr("rnn_mode") != "lstm" else step.dims(2, 3) if step.op.type == "CudnnRNNV3" else state
    width = algebra.times(state[2], 2 if step.attr("direction") == "bidirectional" else 1)
    return [Fact((*step.dims(0, 3)[:2], width)), Fact(state), Fact(cell)]


def _padded(step: Step, data: Fact, index: int) -> Inferred:
    return _convolve(step, algebra.pad(data, *paddings(step, index, 4)), step[index + 1])


def resize(step: Step) -> Fact:
    shape: Any = step.dims(0, 4)
    return Fact((shape[0], *step.sizes(1, 2), shape[3]))


RULES: dict[str, Rule] = {
    **each("Conv Conv2D Conv3D _FusedConv2D", _convolution),
    "QuantizedConv2D": with_range(_convolution),
    "FusedPadConv2D": lambda step: _padded(step, step[0], 1),
    "FusedResizeAndPadConv2D": lambda step: _padded(step, resize(step), 2),
    **each("DepthwiseConv2dNative _FusedDepthwiseConv2dNative", lambda step: _convolve(step, step[0], step[1], True)),
    "Dilation2D": lambda step: _slide(step, step.dims(0, 4), step.dims(1, 3)[:2], step.dims(1, 3)[2]),
    **each("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", _input_gradient),
    **each(
        "Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter",
        lambda step: Fact(step.sizes(1, _rank(step))),
    ),
    **each("AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2", _pool),
    **each("FractionalAvgPool FractionalMaxPool", _fractional_pool),
    "MaxPoolWithArgmax": lambda step: [_pool(step)] * 2,
    **each("QuantizedAvgPool QuantizedMaxPool", with_range(_pool)),
    **each("ExtractImagePatches ExtractVolumePatches", _patches),
    **each("AvgPoolGrad AvgPool3DGrad FractionalAvgPoolGrad", shaped_by(0)),
    **each(
        "MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad MaxPoolGradWithArgmax LRN LRNGrad BatchNormWithGlobalNormalization "
        "Conv3DBackpropInput Dilation2DBackpropInput FractionalMaxPoolGrad",
        like(0),
    ),
    "BatchNormWithGlobalNormalizationGrad": lambda step: [Fact(step[0].shape), *[Fact(step[1].shape)] * 4],
    **each("Conv3DBackpropFilter Dilation2DBackpropFilter", like(1)),
    **each("BiasAdd BiasAddV1", _bias_add),
    "BiasAddGrad": _bias_gradient,
    **each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", _batch_norm),
    **each(
        "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
        lambda step: [*_batch_norm(step, 2)[:3], Fact((0,)), Fact((0,))],
    ),
    "LSTMBlockCell": _lstm_cell,
    "GRUBlockCell": lambda step: _lstm_cell(step)[:4],
    **each("BlockLSTM BlockLSTMV2", _block_lstm),
    **each("BlockLSTMGrad BlockLSTMGradV2", lambda step: [Fact(fact.shape) for fact in step.given[1:9]]),
    "LSTMBlockCellGrad": _lstm_cell_gradient,
    **each("CudnnRNN CudnnRNNV2 CudnnRNNV3", _cudnn_rnn),
    **each(
        "CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3",
        lambda step: [Fact(fact.shape) for fact in step.given[:4]],
    ),
}
# Rules for shapes that the importer leaves unknown or unchecked, but that a run determines.
WHEN_RUN: dict[str, Rule] = {
    **each("FractionalAvgPool FractionalMaxPool", lambda step: _fractional_pool(step, 1)),
    # The last output is scratch space for training on a GPU.
    "FusedBatchNormV3": lambda step: [*_batch_norm(step), Fact((0,))],
    **each("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", _checked_input_gradient),
}
