"""The Core ML rules against coremltools' type inference, since Core ML itself runs only on Apple's systems.

Each case is written as an ML program, and also as the layers of a neural network. The layers that the converter does
not write have cases of their own.
"""

import inspect
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from modelgate.core.facts import Fact
from modelgate.formats.coreml.shapes import layers, operations
from tests.formats.coreml.coreml_layers import BUILT, SIZED_BY_DATA
from tests.formats.draws import Stored, as_array, call
from tests.formats.survey import Ran, Survey
from tests.support import write


class State(NamedTuple):
    """An input that the model keeps between predictions."""

    array: np.ndarray


def padding(d, *more):
    kind = d.pick("valid", "same", "custom", "custom", *more)
    return {"pad_type": kind, "pad": d.sizes(2 * d.spatial, 0, 1) if kind == "custom" else None}


def convolution(d, channels, *paddings):
    x, kernel = d.floats(d.a, d.b * d.c, *d.extent), Stored(d.floats(*channels, *d.sizes(d.spatial, 1, 3)))
    steps = {d.pick("strides", "dilations"): d.sizes(d.spatial, 1, 2)}
    return call(x=x, weight=kernel, groups=d.b, **steps, **padding(d, *paddings))


def quantized_convolution(d):
    options = convolution(d, [d.b * d.e, d.c]).attributes
    options["weight"] = Stored(abs(options["weight"].array).astype("uint8"))
    return call(**options, quantization_type="linear", quant_scale=0.5, quant_bias=0.0)


def pool(d):
    options = {
        "kernel_sizes": d.sizes(d.spatial, 2, 3),
        "strides": d.sizes(d.spatial, 1, 3),
        **padding(d, "same_lower"),
    }
    return call(x=d.floats(d.a, d.c, *d.extent), ceil_mode=d.yes and "same" not in options["pad_type"], **options)


def recurrent(d, gates, **more):
    kernels = {"weight_ih": Stored(d.floats(gates * d.e, d.c)), "weight_hh": Stored(d.floats(gates * d.e, d.e))}
    return call(x=d.floats(d.b, d.a, d.c), initial_h=d.floats(d.a, d.e), output_sequence=d.yes, **kernels, **more)


def slice_by_index(d):
    masks = {f"{name}_mask": d.flags(d.rank) for name in ("begin", "end")}
    starts, stops = d.sizes(d.rank, -1, 0), d.sizes(d.rank, 4, 5)
    dropped = d.maybe(d.flags(d.rank))
    return call(x=d.x, begin=starts, end=stops, stride=d.sizes(d.rank, 1, 2), squeeze_mask=dropped, **masks)


CASES = {
    "abs acos asin atan atanh ceil cos cosh erf exp exp2 floor gelu identity inverse log relu relu6 round rsqrt sign "
    "sigmoid silu sin sinh softplus softsign sqrt square tan tanh shape "
    "non_zero reverse": lambda d: call(x=d.x),
    "elu leaky_relu threshold thresholded_relu": lambda d: call(x=d.x, alpha=0.5),
    "clip clamped_relu linear_activation sigmoid_hard scaled_tanh": lambda d: call(x=d.x, alpha=0.5, beta=2.0),
    "prelu": lambda d: call(x=d.planes(), alpha=[0.5] * d.c),
    "softplus_parametric": lambda d: call(x=d.planes(), alpha=[0.5] * d.c, beta=[0.5] * d.c),
    "logical_not": lambda d: call(x=d.like("bool")),
    "cast": lambda d: call(x=d.x, dtype=d.pick("int32", "fp16", "bool")),
    "quantize": lambda d: call(input=d.x, scale=0.5, output_dtype="int8"),
    "dequantize": lambda d: call(input=d.like("int8"), scale=0.5),
    "read_state": lambda d: call(input=State(d.x)),
    "coreml_update_state": lambda d: call(state=State(d.x), value=d.x),
    "softmax argsort cumsum": lambda d: call(x=d.x, axis=d.axis),
    "band_part instance_norm l2_norm": lambda d: call(x=d.planes()),
    "layer_norm": lambda d: call(x=d.x, axes=[-1]),
    "batch_norm": lambda d: call(x=d.planes(), mean=[0.0] * d.c, variance=[1.0] * d.c),
    "local_response_norm": lambda d: call(x=d.planes(), size=3),
    "fill_like": lambda d: call(ref_tensor=d.x, value=1.0),
    "reverse_sequence": lambda d: call(x=d.planes(), lengths=[1] * d.a, seq_axis=2),
    "add sub mul floor_div mod maximum minimum equal not_equal less less_equal greater greater_equal real_div": (
        lambda d: call(**dict(zip("xy", d.pair(), strict=True)))
    ),
    "pow": lambda d: call(x=abs(d.x), y=d.floats(*d.narrower() or [1])),
    "logical_and logical_or logical_xor": lambda d: call(x=d.like("bool"), y=d.booleans(*d.narrower())),
    "select": lambda d: call(cond=d.booleans(*d.narrower()), a=d.floats(*d.narrower()), b=d.x),
    "reduce_l1_norm reduce_l2_norm reduce_log_sum reduce_log_sum_exp reduce_max reduce_mean reduce_min reduce_prod "
    "reduce_sum reduce_sum_square": lambda d: call(x=d.x, axes=d.maybe(d.axes), keep_dims=d.yes),
    "reduce_argmax reduce_argmin": lambda d: call(x=d.x, axis=d.maybe(d.axis), keep_dims=d.yes),
    "conv": lambda d: convolution(d, [d.b * d.e, d.c], "same_lower"),
    "conv_quantized": quantized_convolution,
    "conv_transpose": lambda d: convolution(d, [d.b * d.c, d.e]),
    "avg_pool l2_pool max_pool": pool,
    "linear": lambda d: call(x=d.floats(*d.shape[:2], d.b), weight=Stored(d.floats(d.c, d.b))),
    "matmul": lambda d: d.pick(
        call(**dict(zip("xy", d.matrices(d.yes, d.a > 2), strict=True)), transpose_x=d.yes, transpose_y=d.a > 2),
        call(x=d.x, y=Stored(d.floats(d.shape[-1], d.c))),
    ),
    "einsum": lambda d: call(
        values=(d.floats(2, d.a, d.b, d.c), d.floats(2, d.c, d.b, d.e)), equation="nchw,nwhu->nchu"
    ),
    "scaled_dot_product_attention": lambda d: call(
        query=d.floats(d.a, d.b, d.c), key=d.floats(d.a, 5, d.c), value=d.floats(d.a, 5, d.e)
    ),
    "rnn": lambda d: recurrent(d, 1),
    "gru": lambda d: recurrent(d, 3),
    "lstm": lambda d: recurrent(d, 4, initial_c=d.floats(d.a, d.e)),
    "reshape": lambda d: call(x=d.x, shape=d.pick(d.reshaped(), [0] * d.rank)),
    "reshape_like": lambda d: call(x=d.x, ref_tensors=(d.x.T,), begins=(0,), ends=(d.rank,), end_masks=(d.yes,)),
    "flatten2d": lambda d: call(x=d.planes(), axis=d.pick(1, 2, -1)),
    "expand_dims": lambda d: call(x=d.x, axes=d.pick([d.axis], d.order[: 5 - d.rank])),
    "squeeze": lambda d: call(x=d.squeezable(), axes=d.maybe(d.axes)),
    "transpose": lambda d: call(x=d.x, perm=d.order),
    "concat": lambda d: call(values=(d.x, d.x) if d.yes else tuple(d.joinable()), axis=d.axis, interleave=d.yes),
    "stack": lambda d: call(values=(d.x,) * (d.a + 1), axis=d.pick(d.axis, d.rank)),
    "split": lambda d: call(
        x=d.floats(*d.along(2 * d.a)), axis=d.axis, **d.pick({"num_splits": 2}, {"split_sizes": [1, 2 * d.a - 1]})
    ),
    "tile": lambda d: call(x=d.x, reps=d.sizes(d.rank, 1, 3)),
    "pad": lambda d: d.pick(
        call(x=d.x, pad=d.sizes(2 * len(d.axes), 0, 2)), call(x=d.planes(), pad=d.sizes(4, 0, 2), mode="reflect")
    ),
    "slice_by_index": slice_by_index,
    "slice_by_size": lambda d: call(x=d.x, **dict(zip(("begin", "size"), d.box(), strict=True))),
    "slice_update": lambda d: call(x=d.x, update=d.x, begin=[0] * d.rank, end=d.shape),
    "gather": lambda d: d.pick(
        call(x=d.x, indices=d.indices(d.size, *d.narrower()[:2] or [1]), axis=d.axis),
        call(x=d.floats(d.a, d.b, d.c), indices=d.indices(d.c, d.a, d.e), axis=2, batch_dims=1),
    ),
    "gather_nd": lambda d: call(x=d.x, indices=d.places(d.a)),
    "gather_along_axis": lambda d: call(x=d.x, indices=d.indices(d.size, *d.along(d.a)), axis=d.axis),
    "scatter": lambda d: call(data=d.x, indices=[0], updates=d.x[:1]),
    "scatter_nd": lambda d: call(data=d.x, indices=[[0]], updates=d.x[:1]),
    "scatter_along_axis": lambda d: call(data=d.x, indices=d.indices(1, *d.shape), updates=d.x, axis=d.axis),
    "fill": lambda d: call(shape=d.shape, value=1.0),
    "random_bernoulli random_normal random_uniform": lambda d: call(shape=d.shape),
    "random_categorical": lambda d: call(x=d.x, size=d.a),
    "range_1d": lambda d: call(start=-d.a, end=9, step=d.b),
    "one_hot": lambda d: call(indices=d.indices(1, *d.shape), one_hot_vector_size=d.a, axis=d.axis),
    "topk": lambda d: call(x=d.x, k=d.number(1, d.size), axis=d.axis),
    "sliding_windows": lambda d: call(x=d.x, axis=d.axis, size=d.number(1, d.size), stride=d.a),
    "depth_to_space space_to_depth": lambda d: call(x=d.floats(d.a, 4 * d.c, 2 * d.b, 2), block_size=2),
    "pixel_shuffle": lambda d: call(x=d.planes(d.b**2), upscale_factor=d.b),
    "pixel_unshuffle": lambda d: call(x=d.floats(d.a, d.c, d.b * d.e, d.b), downscale_factor=Stored(np.uint32(d.b))),
    "upsample_bilinear upsample_nearest_neighbor": lambda d: call(
        x=d.floats(d.a, d.c, 10, 5 * d.b),
        scale_factor_height=d.pick(2.0, 0.7, 1.3),
        scale_factor_width=d.pick(3.0, 1.4),
    ),
    "resize_bilinear resize_nearest_neighbor": lambda d: call(
        x=d.planes(), target_size_height=d.b, target_size_width=d.e
    ),
    "resize": lambda d: call(x=d.planes(), shape=[0, d.b, d.e], resized_dims=Stored(np.uint32(2))),
    "crop": lambda d: call(x=d.planes(), crop_height=d.sizes(2, 0, 2), crop_width=d.sizes(2, 0, 2)),
    "affine": lambda d: call(
        x=d.planes(), transform_matrix=d.floats(1, 6), output_height=d.b, output_width=d.e, **SAMPLING
    ),
    "resample": lambda d: call(x=d.planes(), coordinates=d.floats(d.a, d.b, d.e, 2), **SAMPLING),
}
SAMPLING = {"sampling_mode": "bilinear", "padding_mode": "constant", "padding_value": 0.0, "align_corners": True}
SAMPLING["coordinates_mode"] = "normalized_minus_one_to_one"
PROGRAMS_ONLY = """
    affine conv_quantized coreml_update_state dequantize fill_like pixel_unshuffle quantize read_state resample
    reshape_like resize scaled_dot_product_attention slice_update
"""
# coremltools writes it as write_state and read_state.
WITHOUT_CASE = {"coreml_update_state"}
# They only end a loop's turn, and give no tensor.
LAYERS_WITHOUT_CASE = {"loopBreak", "loopContinue"}


def build(kind, call, target):
    from coremltools.converters.mil import Builder
    from coremltools.converters.mil.mil import Function, Program, types

    def operand(name, given):
        if type(given) is tuple:
            return tuple(operand(f"{name}{at}", each) for at, each in enumerate(given))
        if name in function.inputs:
            return function.inputs[name]
        return given if isinstance(given, str | bool) else as_array(given, "int32")[()]

    listed = {
        f"{name}{at}": each
        for name, given in call.attributes.items()
        if type(given) is tuple
        for at, each in enumerate(given)
    }
    inputs = {
        name: Builder.placeholder(each.shape, types.numpy_type_to_builtin_type(each.dtype))
        for name, each in (call.attributes | listed).items()
        if isinstance(each, np.ndarray) and each.shape
    }
    inputs |= {
        name: Builder.state_tensor_placeholder(each.array.shape, types.fp32)
        for name, each in call.attributes.items()
        if isinstance(each, State)
    }
    with Function(inputs or {"spare": Builder.placeholder((1,))}, opset_version=target) as function:
        results = getattr(Builder, kind)(**{name: operand(name, each) for name, each in call.attributes.items()})
        function.set_outputs(list(results) if isinstance(results, tuple | list) else [results])
    program = Program()
    program.add_function("main", function)
    return program, function


def sizes(variable):
    return tuple(int(size) if isinstance(size, int | np.integer) else None for size in variable.shape)


def as_program(tools, folder, kind, call):
    from coremltools.converters.mil.backend.mil.load import load

    program, function = build(kind, call, tools.target.iOS18)
    # The converter's own description would refuse a boolean input or output.
    description = tools.proto.Model_pb2.ModelDescription()
    for name, variable in function.inputs.items():
        if isinstance(call.attributes.get(name), State):
            description.state.add(name=name).type.stateType.arrayType.shape.extend(variable.shape)
        else:
            description.input.add(name=name).type.multiArrayType.shape.extend(variable.shape)
    (folder / "weights").mkdir(exist_ok=True)
    model = load(program, str(folder / "weights"), False, tools.target.iOS18, model_description=description)
    tensors = {each.name: Fact(sizes(each)) if each.val is None else np.asarray(each.val) for each in function.outputs}
    return Ran(write(folder / "model.mlmodel", model.SerializeToString()), tensors)


def as_network(tools, folder, kind, call):
    from coremltools.converters.mil.backend.nn.load import load

    program, function = build(kind, call, tools.target.iOS14)
    # A network has no scalars.
    tensors = {each.name: Fact(sizes(each) or (1,)) for each in function.outputs}
    return Ran(write(folder / "model.mlmodel", load(program).SerializeToString()), tensors)


def as_layer(tools, folder, kind, call):
    """What follows a colon in `kind` only tells cases apart. A network holds floats alone."""

    def plain(given):
        return given.array if isinstance(given, Stored) else given

    settings = {name: plain(each) for name, each in call.attributes.items()}
    results = settings.pop("gives")
    results = map(plain, results) if type(results) is tuple else [results]
    tensors = {f"y{at}": each if isinstance(each, Fact) else np.float32(each) for at, each in enumerate(results)}
    inputs = {f"x{at}": each for at, each in enumerate(call.inputs)}
    fed = {
        name: tools.models.datatypes.Array(*each.shape) for name, each in inputs.items() if isinstance(each, np.ndarray)
    }
    builder = tools.models.neural_network.NeuralNetworkBuilder(
        [*fed.items()] or [("spare", tools.models.datatypes.Array(1))],
        [(name, None) for name in tensors],
        disable_rank5_shape_mapping=True,
        use_float_arraytype=True,
    )
    for name in sorted(inputs.keys() - fed):
        array = np.float32(plain(inputs[name]))
        builder.add_load_constant_nd(name, name, array, array.shape)
    add = getattr(builder, f"add_{kind.partition(':')[0]}")
    ends = {"input_names": [*inputs], "input_name": "x0", "output_names": [*tensors], "output_name": "y0"}
    add("layer", **{name: ends[name] for name in inspect.signature(add).parameters if name in ends}, **settings)
    return Ran(write(folder / "model.mlmodel", builder.spec.SerializeToString()), tensors)


@pytest.mark.frameworks
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_rule_for_programs_gives_the_inferred_type(tmp_path):
    run = partial(as_program, pytest.importorskip("coremltools"), tmp_path)
    found = Survey("non_zero", (ValueError,)).run(CASES, run, "int32", draws=6)
    assert not found.faults, "\n".join(found.faults)
    assert found.without_case(operations.RULES) == WITHOUT_CASE


@pytest.mark.frameworks
def test_interleaved_values_are_not_taken_for_joined_ones(tmp_path):
    """coremltools' inference overlooks the setting, so the values are NumPy's."""
    tools, parts = pytest.importorskip("coremltools"), ([1, 2], [3, 4])

    def run(kind, case):
        ran = as_program(tools, tmp_path, kind, case)
        return ran._replace(tensors=dict.fromkeys(ran.tensors, np.stack(parts, 1, dtype="int32").ravel()))

    found = Survey("", ()).run({"concat": lambda _: call(values=parts, axis=0, interleave=True)}, run, "int32", draws=1)
    assert (found.faults, found.compared_types) == ([], {"concat"})


@pytest.mark.frameworks
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_rule_for_layers_gives_the_shapes_of_the_program_or_the_specification(tmp_path):
    tools = pytest.importorskip("coremltools")
    cases = {kind: case for kinds, case in CASES.items() for kind in kinds.split() if kind not in PROGRAMS_ONLY.split()}
    # The converter expects constants to have been folded.
    converted = Survey("whereNonZero", (ValueError,), folds=False)
    converted.run(cases, partial(as_network, tools, tmp_path), "int32", draws=12)
    run = partial(as_layer, tools, tmp_path)
    built = Survey("", ()).run(BUILT, run, "int32", draws=12)
    fed = Survey("sliceDynamic", ()).run(SIZED_BY_DATA, run, "int32", draws=6)
    assert not (faults := converted.faults + built.faults + fed.faults), "\n".join(faults)
    assert converted.without_case(layers.RULES) & built.without_case(layers.RULES) == LAYERS_WITHOUT_CASE
