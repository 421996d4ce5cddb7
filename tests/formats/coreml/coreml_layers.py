"""Layers of a neural network that the converter does not write, or not in these forms.

The keys are methods of coremltools' builder. A case `gives` the result of the NumPy or PyTorch operation that Core ML's
specification describes for the layer.
"""

from functools import partial

import numpy as np

from modelgate.core.facts import Fact
from tests.formats.draws import call


def blob(d, least=3):
    """The older layers take the last three axes for C, H and W, and any others for a batch."""
    return d.floats(*d.sizes(d.number(least, 5)))


def unary(function):
    return lambda d: call(d.x, gives=function(d.x))


def affine(d):
    x = blob(d)
    shape = d.pick([1], [x.shape[-3]], [1, *x.shape[-2:]], [*x.shape[-3:]])
    return x, d.floats(*shape, *[1] * (3 - len(shape))), shape


def bias(d):
    x, weight, shape = affine(d)
    return call(x, b=weight, shape_bias=shape, gives=x + weight)


def scale(d):
    x, weight, shape = affine(d)
    return call(x, W=weight, b=weight, has_bias=d.yes, shape_scale=shape, shape_bias=shape, gives=(x + d.yes) * weight)


def combined(d):
    x = d.floats(d.a, d.b, d.c, d.e)
    parts = [d.pick(x, x[:, :1], x[..., :1, :1], x[:, :1, :1, :1]) for _ in range(d.number(2, 3))]
    mode, function = d.pick(*[("AVE", np.mean)] * 3, ("ADD", np.sum), ("MULTIPLY", np.prod), ("MAX", np.max))
    return call(*parts, mode=mode, gives=function(np.broadcast_arrays(*parts), 0))


def joined(d):
    x = blob(d, 5 if d.yes else 3)
    return call(
        x, -x, mode="SEQUENCE_CONCAT" if d.yes else "CONCAT", gives=np.concatenate([x, -x], -5 if d.yes else -3)
    )


def dot(d):
    x = d.floats(*d.shape[:3], 1, 1)
    return call(x, x, mode="DOT", gives=np.sum(x * x, -3, keepdims=True))


def normalized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / (x.var(axes, keepdims=True) + 1e-5) ** 0.5


def layer_normalization(d):
    ones = np.ones(d.shape[d.axis :], "float32")
    return call(
        d.x, normalized_shape=[*ones.shape], gamma=ones, beta=0 * ones, gives=normalized(d.x, (*range(-ones.ndim, 0),))
    )


def reduction(d):
    x, axis = blob(d), d.pick("C", "H", "W", "HW", "CHW")
    return call(x, axis=axis, mode="sum", gives=x.sum(tuple("CHW".index(name) - 3 for name in axis), keepdims=True))


def embedding(d):
    table, places = d.floats(d.c, d.e), d.indices(d.c, *d.shape[:2])
    options = {"W": table.T, "b": d.floats(d.e), "has_bias": False, "input_dim": d.c, "output_channels": d.e}
    return call(places[..., None, None, None], **options, gives=table[places][..., None, None])


def embedding_nd(d):
    table, places = d.floats(d.c, d.e), d.indices(d.c, *d.shape)
    return call(places[..., None], W=table.T, vocab_size=d.c, embedding_size=d.e, gives=table[places])


def inner_product(d):
    """From four axes on, the last three are taken together."""
    x = blob(d, 1)
    rows = x.reshape(*x.shape[:-3], -1) if x.ndim > 3 else x
    kernel = d.floats(d.e, rows.shape[-1])
    options = {"W": kernel, "b": d.floats(d.e), "has_bias": False, "input_channels": rows.shape[-1]}
    found = rows @ kernel.T
    return call(x, **options, output_channels=d.e, gives=found[..., None, None] if x.ndim > 3 else found)


def recurrent(d, kind, gates, sides=1):
    import torch

    x = d.floats(d.a, d.b, d.c)
    with torch.no_grad():
        steps, states = getattr(torch.nn, kind)(d.c, d.e, bidirectional=sides == 2)(torch.from_numpy(x))
    states = states if kind == "LSTM" else [states]
    results = (
        steps if d.yes else torch.cat([*states[0]], -1)[None],
        *(each[side][None] for side in range(sides) for each in states),
    )
    options = {"input_size": d.c, "hidden_size": d.e, "output_all": d.yes} | (
        {"activation": "TANH"} if kind == "RNN" else {}
    )
    for side in ("", "_back")[:sides]:
        shapes = {"W_h": [d.e, d.e], "W_x": [d.e, d.c], "b": [d.e]}
        options |= {name + side: d.floats(gates, *shape) for name, shape in shapes.items()}
    return call(x[..., None, None], **options, gives=tuple(Fact((*each.shape, 1, 1)) for each in results))


def crop_resize(d):
    """A box of four numbers is cut from every image. A fifth, in front, chooses one image."""
    import torch

    x, size = d.planes(), d.sizes(2)
    crop = torch.nn.functional.interpolate(
        torch.from_numpy(x[: 1 if d.yes else None, :, :3, :4]), size, mode="bilinear"
    )
    boxes = np.tile(np.float32([0] * d.yes + [0, 0, 2, 3])[:, None, None], (d.b, 1, 1, 1, 1))
    return call(
        x[None], boxes, target_height=size[0], target_width=size[1], gives=Fact(tuple(torch.stack([crop] * d.b).shape))
    )


def crop_like(d):
    x = d.planes()
    part = x[..., 1 : 1 + d.b, : d.e]
    return call(x, part, left=0, right=0, top=0, bottom=0, offset=[1, 0], gives=part)


def suppression(d):
    """The boxes lie apart, so all survive. The results are cut or padded to the limit."""
    boxes, scores = np.ones((d.a, d.b, 4), "float32").cumsum(1) ** [3, 3, 0, 0], abs(d.floats(d.a, d.b, d.c))
    order = np.argsort(-scores.max(-1))[:, : d.e]
    margins = [(0, 0), (0, d.e - order.shape[1])]
    kept = (np.pad(np.take_along_axis(each, order[..., None], 1), [*margins, (0, 0)]) for each in (boxes, scores))
    places = np.pad(order, margins, constant_values=-1)
    limit = ([0.5], [0.0], [d.e]) * d.yes
    return call(boxes, scores, *limit, max_boxes=9 if limit else d.e, gives=(*kept, places, (places >= 0).sum(1)))


def flatten(d):
    x = blob(d)
    return call(x, mode=+d.yes, gives=(np.moveaxis(x, -3, -1) if d.yes else x).reshape(*x.shape[:-3], -1, 1, 1))


def reshape(d):
    """With four sizes, the first is the new length of the sequence. In mode 1, the channels count as the last axis."""
    x = d.floats(2, 1, 2, d.pick(1, 2), d.pick(1, 2, 3))
    channels, *plane = d.pick(x.shape[:1:-1], (1, 2, x.size // 4), (2, x.size // 4, 1))
    target = d.pick([channels, *plane], [1, 2 * channels, *plane])
    leading, (channels, *plane) = (2 if len(target) == 3 else 1, 1), target[-3:]
    last = np.moveaxis(np.moveaxis(x, 2, -1).reshape(*leading, *plane, channels), -1, 2)
    return call(x, target_shape=target, mode=+d.yes, gives=last if d.yes else x.reshape(*leading, channels, *plane))


def rank_preserving_reshape(d):
    found = d.x.reshape([d.shape[axis] for axis in d.order])
    target = [d.pick(0, size) if size == own else size for size, own in zip(found.shape, d.shape, strict=True)]
    target[d.axis] = d.pick(target[d.axis], -1)
    return call(d.x, output_shape=target, gives=found)


def permute(d):
    """The batch stays the second of five axes."""
    x, order = blob(d, 5), [*d.order, *range(d.rank, 4)][:: d.pick(1, -1)]
    return call(x, dim=order, gives=np.stack([each.transpose(order) for each in x.swapaxes(0, 1)], 1))


def split(d):
    x = d.floats(*d.shape[2:], (d.a + 1) * d.b, d.c, d.e)
    return call(x, gives=tuple(np.split(x, d.a + 1, -3)))


def slice_of_axis(d):
    x, axis, stop = d.floats(*d.shape[2:], 4, 5, 6), d.number(0, 2), d.pick(-1, 3, 4)
    options = {"axis": ("channel", "height", "width")[axis], "start_index": +d.yes, "end_index": stop, "stride": d.a}
    return call(x, **options, gives=x[(..., slice(+d.yes, stop, d.a), *[slice(None)] * (2 - axis))])


def slice_by_size(d):
    start = d.number(0, d.size - 1)
    size = d.number(1, d.size - start)
    return call(d.x, np.array([start]), axis=d.axis, size=size, gives=d.x.take(range(start, start + size), d.axis))


def slice_dynamic(d):
    """Each list but the first may be an input or a setting. The builder fills in those that are neither."""
    starts, stops, strides = d.sizes(d.rank, -1, 0), d.sizes(d.rank, 4, 5), d.sizes(d.rank, 1, 2)
    lists = [starts, stops, strides, d.flags(d.rank), d.flags(d.rank), [False, *d.flags(d.rank - 1)]]
    lists[5] = [drops and not from_start for from_start, drops in zip(lists[3], lists[5], strict=True)]
    stated = d.number(2, 6)
    lists[stated:] = [[1] * d.rank, *[[False] * d.rank] * 3][stated - 2 :]
    cuts = (
        start if drops else slice(None if from_start else start, None if to_end else stop, stride)
        for start, stop, stride, from_start, to_end, drops in zip(*lists, strict=True)
    )
    inputs, names = d.number(1, stated), "begin_ids end_ids strides begin_masks end_masks squeeze_masks".split()
    return call(
        d.x, *lists[:inputs], **dict(zip(names[inputs:stated], lists[inputs:], strict=False)), gives=d.x[(*cuts,)]
    )


def slice_with_fed_masks(d):
    masks = d.booleans(d.rank)
    gives = d.x[tuple(slice(None if to_end else 1) for to_end in masks)]
    return call(d.x, [0] * d.rank, [1] * d.rank, [1] * d.rank, [0] * d.rank, masks, gives=gives)


def broadcast(d, *target, **options):
    x = d.floats(*d.narrower() or [1])
    return call(x, *target, **options, gives=np.broadcast_to(x, d.shape))


def arange(d):
    start, stop, stride = d.pick((-d.a, 9, d.b), (9, d.a, -d.b), (0.5, 4.0, 0.75))
    return call(start=start, end=stop, step=stride, gives=np.arange(start, stop, stride))


def constant(d):
    x = d.floats(d.a, d.b, d.c)
    return call(constant_value=x, shape=[*x.shape], gives=x[None, None])


BUILT = {
    "acosh": unary(np.arccosh),
    "asinh": unary(np.arcsinh),
    "tanh": unary(np.tanh),
    "lower_triangular": lambda d: call(x := blob(d, 2), k=d.a - 2, gives=np.tril(x, d.a - 2)),
    "upper_triangular": lambda d: call(x := blob(d, 2), k=d.a - 2, gives=np.triu(x, d.a - 2)),
    "bias": bias,
    "scale": scale,
    "elementwise": combined,
    "elementwise:concat": joined,
    "elementwise:dot": dot,
    "mvn": lambda d: call(x := blob(d), across_channels=d.yes, gives=normalized(x, (-3, -2, -1)[not d.yes :])),
    "layer_normalization": layer_normalization,
    "reduce": reduction,
    "global_pooling3d": lambda d: call(x := blob(d, 5), pooling_type="MAX", gives=x.max((2, 3, 4), keepdims=True)),
    "embedding": embedding,
    "embedding_nd": embedding_nd,
    "inner_product": inner_product,
    "simple_rnn": partial(recurrent, kind="RNN", gates=1),
    "gru": partial(recurrent, kind="GRU", gates=3),
    "unilstm": partial(recurrent, kind="LSTM", gates=4),
    "bidirlstm": partial(recurrent, kind="LSTM", gates=4, sides=2),
    "crop_resize": crop_resize,
    "crop": crop_like,
    "nms": suppression,
    "flatten": flatten,
    "reshape": reshape,
    "reshape_dynamic": lambda d: call(d.x, target := d.reshaped(), gives=d.x.reshape(target)),
    "reshape_like": lambda d: call(d.x, other := d.x.reshape(d.reshaped()), gives=other),
    "rank_preserving_reshape": rank_preserving_reshape,
    "permute": permute,
    "sequence_repeat": lambda d: call(x := blob(d, 5), nrep=d.a, gives=np.concatenate([x] * d.a)),
    "split": split,
    "slice": slice_of_axis,
    "slice_by_size": slice_by_size,
    "slice_dynamic": slice_dynamic,
    "broadcast_to_static": lambda d: broadcast(d, output_shape=d.shape),
    "broadcast_to_dynamic": lambda d: broadcast(d, d.shape),
    "broadcast_to_like": lambda d: broadcast(d, d.x),
    "fill_like": lambda d: call(d.x, value=0.5, gives=np.full_like(d.x, 0.5)),
    "fill_dynamic": lambda d: call(d.shape, value=0.5, gives=np.full(d.shape, 0.5)),
    "random_bernoulli_like random_normal_like random_uniform_like": lambda d: call(d.x, gives=Fact(d.x.shape)),
    "random_bernoulli_dynamic random_normal_dynamic random_uniform_dynamic": lambda d: call(
        d.shape, gives=Fact(d.x.shape)
    ),
    "range_static": arange,
    "load_constant": constant,
    "load_constant_nd": lambda d: call(constant_value=d.x, shape=d.shape, gives=d.x),
}
SIZED_BY_DATA = {"slice_dynamic": slice_with_fed_masks}
