"""The TFLite rules against LiteRT's kernels."""

from functools import partial
from typing import NamedTuple

import flatbuffers
import numpy as np
import pytest

from modelgate.formats.tflite import shapes
from tests.formats.draws import Stored, as_array, call
from tests.formats.survey import Ran, Survey
from tests.support import write


class State(NamedTuple):
    """A variable tensor."""

    shape: list


def window(d, axes="HW"):
    return {
        "padding": d.number(0, 1),
        **{f"stride{axis}": d.number(1, 3) for axis in axes},
        **{f"dilation{axis}Factor": d.number(1, 2) for axis in axes},
    }


def transposed(d, axes, kernel, options):
    sizes, strides = d.sizes(len(axes)), {f"stride{axis}": d.b for axis in axes}
    shape = [d.a, *(size * d.b for size in sizes), d.e]
    return call(shape, d.floats(*kernel), d.floats(d.a, *sizes, d.c), options=options, gives=["float32"], **strides)


def fully_connected(d):
    x = d.floats(*d.shape, d.b * (1 if d.yes else d.a))
    return call(x, d.floats(d.c, d.b), d.maybe(d.floats(d.c)), options="FullyConnected", keepNumDims=d.yes)


def strided_slice(d):
    special = d.pick({}, {"ellipsisMask": 1}, {"newAxisMask": 1}, {"shrinkAxisMask": 1})
    count = d.number(1, d.rank)
    masks = {f"{name}Mask": d.pick(0, d.number(0, 2**count - 1)) for name in ("begin", "end")}
    starts, stops, strides = d.bounds(count)
    if "shrinkAxisMask" in special:
        starts[0], strides[0] = d.pick(0, -1), 1
    return call(d.x, starts, stops, strides, options="StridedSlice", **masks, **special)


def slice_by_offset(d):
    """Its ends are lengths, so its shape is known even where its start is computed."""
    lengths = [d.number(1, size) for size in d.shape]
    starts = [d.pick(0, -length, size - length) for size, length in zip(d.shape, lengths, strict=True)]
    options = {"options": "StridedSlice", "offset": True, "beginMask": d.pick(0, 1)}
    return call(d.x, d.pick(starts, np.array(starts, "int32")), lengths, d.sizes(d.rank, 1, 2), **options)


def space_to_batch(d):
    blocks = d.sizes(1 + d.yes, 1, 3)
    return call(d.floats(d.a, *(3 * size - 1 for size in blocks), d.c), blocks, [[1, size] for size in blocks])


def lstm_weights(d, width):
    """With a projection, the output is not as wide as the cell."""
    kernels = *[d.floats(d.e, d.c)] * 4, *[d.floats(d.e, width)] * 4
    return *kernels, *[None] * 3, *[d.floats(d.e)] * 4, None if width == d.e else d.floats(width, d.e), None


def lstm(d, x, **options):
    width = d.pick(d.e, 5)
    return call(x, *lstm_weights(d, width), State([d.a, width]), State([d.a, d.e]), *[None] * 4, **options)


def sequence(d):
    return d.floats(*((d.b, d.a) if d.yes else (d.a, d.b)), d.c)


def rnn_weights(d, width):
    return d.floats(width, d.c), d.floats(width, width), d.floats(width), State([d.a, width])


def both_ways(d, options, *operands):
    merges = d.flag()
    return call(sequence(d), *operands, options=options, timeMajor=d.yes, mergeOutputs=merges, outputs=2 - merges)


def suppression(d, *more):
    gives = ["int32", *["float32"] * len(more), "int32"]
    return call(d.floats(d.a, 4), d.floats(d.a), d.b, 0.5, 0.0, *more, gives=gives)


def segments(d):
    return Stored(np.sort(d.indices(d.a, d.shape[0])))


CASES = {
    "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH LOG LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND "
    "RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE": lambda d: call(d.x),
    "LEAKY_RELU": lambda d: call(d.x, options="LeakyRelu"),
    "SOFTMAX": lambda d: call(d.x, options="Softmax"),
    "L2_NORMALIZATION": lambda d: call(d.x, options="L2Norm"),
    "LOCAL_RESPONSE_NORMALIZATION": lambda d: call(d.image(), options="LocalResponseNormalization"),
    "FAKE_QUANT": lambda d: call(d.x, options="FakeQuant", min=-1, max=1, numBits=8),
    "QUANTIZE": lambda d: call(d.x, gives=["int8"]),
    "DEQUANTIZE": lambda d: call(d.like("float16"), gives=["float32"]),
    "CAST": lambda d: call(d.x, gives=[d.pick("int32", "int64", "bool", "int16")]),
    "BUCKETIZE": lambda d: call(d.x, options="Bucketize", boundaries=[0.0, 1.0], gives=["int32"]),
    "COMPLEX_ABS IMAG REAL": lambda d: call(d.like("complex64"), gives=["float32"]),
    "LOGICAL_NOT": lambda d: call(d.like("bool")),
    "ADD DIV MUL SUB": lambda d: call(*d.pair(), options="", fusedActivationFunction=d.pick(0, 0, 1, 2, 3)),
    "FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE": lambda d: call(*d.pair()),
    "POW PRELU": lambda d: call(*d.pair("float32")),
    "ATAN2 ADD_N": lambda d: call(d.x, d.x),
    "BITWISE_XOR RIGHT_SHIFT": lambda d: call(*d.pair("int32")),
    "LOGICAL_AND LOGICAL_OR": lambda d: call(*d.pair("bool")),
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL": lambda d: call(*d.pair(), gives=["bool"]),
    "SELECT": lambda d: call(d.booleans(*d.pick(d.shape, d.shape[:1], [])), d.x, d.x, gives=["float32"]),
    "SELECT_V2": lambda d: call(d.booleans(*d.narrower()), *d.pair("float32"), gives=["float32"]),
    "STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY": lambda d: call(d.x, d.x),
    "STABLEHLO_AND STABLEHLO_SHIFT_LEFT": lambda d: call(*[d.like("int32")] * 2),
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD": lambda d: call(
        d.x, d.pick(d.axes, d.axes * 2, d.axis, []), options="Reducer", keepDims=d.yes
    ),
    "REDUCE_ALL REDUCE_ANY": lambda d: call(d.like("bool"), d.axes, options="Reducer", keepDims=d.yes),
    "ARG_MAX ARG_MIN": lambda d: call(d.x, d.pick(d.axis, [d.axis]), options="", outputType=2, gives=["int32"]),
    "CUMSUM": lambda d: call(d.x, d.axis, options="Cumsum", exclusive=d.flag(), reverse=d.flag()),
    "SEGMENT_SUM": lambda d: call(d.x, segments(d)),
    "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM": lambda d: call(
        d.x, segments(d), d.pick(d.a, [d.a])
    ),
    "TOPK_V2": lambda d: call(d.x, d.number(1, d.shape[-1]), gives=["float32", "int32"]),
    "UNIQUE": lambda d: call(d.indices(3, 5), options="Unique", gives=["int32"] * 2),
    "WHERE": lambda d: call(d.like("bool"), gives=["int64"]),
    "SHAPE": lambda d: call(d.x, options="Shape", outType=2, gives=["int32"]),
    "RANK": lambda d: call(d.x, gives=["int32"]),
    "RANGE": lambda d: call(*d.pick((-d.a, 9, d.b), (9, d.a, -d.b), (0.0, 0.3 * d.a, 0.1), (0.5, 4.0, 0.7))),
    "FILL": lambda d: call(d.shape, d.floats(), gives=["float32"]),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL": lambda d: call(d.shape, options="Random", gives=["float32"]),
    "MULTINOMIAL": lambda d: call(d.floats(d.a, d.b), d.c, options="Random", gives=["int64"]),
    "ONE_HOT": lambda d: call(
        d.like("int32"), d.a, 1.0, 0.0, options="OneHot", axis=d.number(-1, d.rank), gives=["float32"]
    ),
    "BROADCAST_ARGS": lambda d: call(*d.shapes(2)),
    "BROADCAST_TO": lambda d: call(d.floats(*d.narrower()), d.shape),
    "RESHAPE": lambda d: d.pick(call(d.x, d.reshaped()), call(d.x, options="Reshape", newShape=d.reshaped())),
    "EXPAND_DIMS": lambda d: call(d.x, d.pick(d.axis, [d.rank])),
    "SQUEEZE": lambda d: call(d.squeezable(), options="Squeeze", squeezeDims=d.maybe(d.axes)),
    "TRANSPOSE": lambda d: call(d.x, [axis - d.pick(0, d.rank) for axis in d.order]),
    "CONCATENATION": lambda d: call(*d.joinable(), options="Concatenation", axis=d.axis),
    "PACK": lambda d: call(*[d.x] * d.a, options="Pack", valuesCount=d.a, axis=d.pick(d.axis, d.rank)),
    "UNPACK": lambda d: call(d.x, options="Unpack", num=d.size, axis=d.axis, outputs=d.size),
    "SPLIT": lambda d: call(d.axis, d.floats(*d.along(d.a * d.b)), options="", numSplits=d.a, gives=["float32"] * d.a),
    "SPLIT_V": lambda d: call(
        d.floats(*d.along(d.a + d.b)), [d.a, d.pick(d.b, -1)], d.axis, options="SplitV", numSplits=2, outputs=2
    ),
    "SLICE": lambda d: call(d.x, *d.box()),
    "STRIDED_SLICE": lambda d: d.pick(strided_slice, strided_slice, slice_by_offset)(d),
    "DYNAMIC_UPDATE_SLICE": lambda d: call(d.x, d.floats(*d.along(1)), [0] * d.rank),
    "GATHER": lambda d: d.pick(
        call(d.x, d.indices(d.size, *d.narrower()), options="Gather", axis=d.axis),
        call(d.floats(d.a, d.b, d.c), d.indices(d.c, d.a, d.e), options="Gather", axis=-1, batchDims=d.pick(1, -1)),
    ),
    "GATHER_ND": lambda d: call(d.x, d.places(*d.narrower())),
    "EMBEDDING_LOOKUP": lambda d: call(d.indices(d.a, d.b), d.floats(d.a, *d.shape), gives=["float32"]),
    "SCATTER_ND": lambda d: call(d.indices(1, d.a, 1), d.floats(d.a, *d.shape[1:]), d.shape, gives=["float32"]),
    "SPARSE_TO_DENSE": lambda d: call([[0] * d.rank], d.shape, d.floats(1), 0.0, options="", gives=["float32"]),
    "TILE": lambda d: call(d.x, d.sizes(d.rank, 1, 3)),
    "PAD": lambda d: call(d.x, d.margins(d.rank)),
    "PADV2": lambda d: call(d.x, d.margins(d.rank), 1.0),
    "MIRROR_PAD": lambda d: call(d.x, d.margins(d.rank, 1), options="MirrorPad", mode=1),
    "REVERSE_V2": lambda d: call(d.x, [d.axis]),
    "REVERSE_SEQUENCE": lambda d: call(d.floats(d.a, *d.shape), [1] * d.a, options="", seqDim=1),
    "MATRIX_DIAG": lambda d: call(d.x),
    "MATRIX_SET_DIAG": lambda d: call(d.floats(*d.shape, d.a), d.floats(*d.shape[:-1], min(d.a, d.shape[-1]))),
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": lambda d: call(d.floats(d.a, d.e * d.b, d.e, d.e**2), options="", blockSize=d.e),
    "SPACE_TO_BATCH_ND": space_to_batch,
    "BATCH_TO_SPACE_ND": lambda d: call(d.floats(d.a * d.b, 5, 6, d.c), [d.a, d.b], d.margins(2)),
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": lambda d: call(d.image(), d.sizes(2, 1, 12), options=""),
    "RFFT2D": lambda d: call(d.floats(*d.shape, 4), [2**d.a, 2**d.b], gives=["complex64"]),
    "NON_MAX_SUPPRESSION_V4": suppression,
    "NON_MAX_SUPPRESSION_V5": lambda d: suppression(d, 0.5),
    "BATCH_MATMUL": lambda d: call(*d.matrices(d.yes, d.a > 2), options="BatchMatMul", adjX=d.yes, adjY=d.a > 2),
    "FULLY_CONNECTED": fully_connected,
    "CONV_2D": lambda d: call(
        d.image(d.b * d.c), d.floats(d.b * d.e, *d.sizes(2), d.c), d.floats(d.b * d.e), options="Conv2D", **window(d)
    ),
    "DEPTHWISE_CONV_2D": lambda d: call(
        d.image(), d.floats(1, *d.sizes(2), d.c * d.e), d.floats(d.c * d.e), options="DepthwiseConv2D", **window(d)
    ),
    "CONV_3D": lambda d: call(
        d.image(6, d.c), d.floats(*d.sizes(3, 1, 3), d.c, d.e), options="Conv3D", **window(d, "DHW")
    ),
    "TRANSPOSE_CONV": lambda d: transposed(d, "HW", [d.e, 3, 2, d.c], "TransposeConv"),
    "CONV_3D_TRANSPOSE": lambda d: transposed(d, "DHW", [2, 3, 2, d.e, d.c], "Conv3D"),
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": lambda d: call(
        d.image(), options="Pool2D", filterHeight=d.b, filterWidth=d.e, **window(d)
    ),
    "LSTM": lambda d: lstm(d, d.floats(d.a, d.c), options="LSTM"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": lambda d: lstm(
        d, sequence(d), options="UnidirectionalSequenceLSTM", timeMajor=d.yes
    ),
    "BIDIRECTIONAL_SEQUENCE_LSTM": lambda d: both_ways(
        d, "BidirectionalSequenceLSTM", *lstm_weights(d, d.e) * 2, *[State([d.a, d.e])] * 4, *[None] * 9
    ),
    "RNN": lambda d: call(d.floats(d.a, d.c), *rnn_weights(d, d.e), options="RNN"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": lambda d: call(
        sequence(d), *rnn_weights(d, d.e), options="SequenceRNN", timeMajor=d.yes
    ),
    "BIDIRECTIONAL_SEQUENCE_RNN": lambda d: both_ways(
        d, "BidirectionalSequenceRNN", *rnn_weights(d, d.e), *rnn_weights(d, 5), *[None] * 3
    ),
    "SVDF": lambda d: call(
        *(d.floats(d.a, d.c), d.floats(d.b * d.e, d.c), d.floats(d.b * d.e, 3), None, State([d.a, 3 * d.b * d.e])),
        options="SVDF",
        rank=d.b,
    ),
}
WITHOUT_CASE = {
    # LiteRT has no kernels for these.
    *(
        f"STABLEHLO_{kind}"
        for kind in "ABS CBRT COMPARE CONVERT COSINE DIVIDE DYNAMIC_UPDATE_SLICE EXPONENTIAL FLOOR LOG LOGISTIC NEGATE "
        "OR POWER REMAINDER RSQRT SUBTRACT TANH".split()
    ),
    # These read a sparse constant and a table, which a graph of one operator here cannot hold.
    *("DENSIFY", "HASHTABLE_FIND"),
}


def table(kind, **fields):
    made = kind()
    vars(made).update(fields)
    return made


def serialized(schema, kind, call):
    """`options` names the call's table ("" is the operator's own), `gives` its dtypes, and `outputs` their number."""
    fields, tensors, buffers, inputs, fed = dict(call.attributes), [], [schema.BufferT()], [], []

    def tensor(dtype, **more):
        code = getattr(schema.TensorType, str(dtype).upper())
        scaling = table(schema.QuantizationParametersT, scale=[1.0], zeroPoint=[0]) if dtype == "int8" else None
        tensors.append(table(schema.TensorT, name=f"t{len(tensors)}", type=code, quantization=scaling, **more))
        return len(tensors) - 1

    for each in call.inputs:
        if each is None or isinstance(each, State):
            inputs.append(-1 if each is None else tensor("float32", shape=each.shape, isVariable=True))
        elif isinstance(each, np.ndarray):
            inputs.append(tensor(each.dtype, shape=list(each.shape)))
            fed.append(inputs[-1])
        else:
            array = as_array(each, "int32")
            buffers.append(table(schema.BufferT, data=np.frombuffer(array.tobytes(), "uint8")))
            inputs.append(tensor(array.dtype, shape=list(array.shape), buffer=len(buffers) - 1))
    gives = fields.pop("gives", [as_array(call.inputs[0], "int32").dtype] * fields.pop("outputs", 1))
    # SLICE keeps a stored shape that is fixed, and SELECT one that has a single element.
    outputs = [tensor(dtype, shape=[2], shapeSignature=[-1]) for dtype in gives]
    operator = table(schema.OperatorT, inputs=inputs, outputs=outputs)
    if "options" in fields:
        name = f"{fields.pop('options') or kind.title().replace('_', '')}Options"
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        operator.builtinOptions = table(getattr(schema, f"{name}T"), **fields)
    number = getattr(schema.BuiltinOperator, kind)
    version = {"BROADCAST_TO": 2}.get(kind, 1)
    code = table(schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127), version=version)
    graph = table(schema.SubGraphT, tensors=tensors, inputs=fed, outputs=outputs, operators=[operator])
    model = table(schema.ModelT, version=3, operatorCodes=[code], subgraphs=[graph], buffers=buffers)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def run(litert, schema, folder, kind, call):
    model, kernels = serialized(schema, kind, call), litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = litert.Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    fed = (each for each in call.inputs if isinstance(each, np.ndarray))
    for port, array in zip(interpreter.get_input_details(), fed, strict=True):
        interpreter.set_tensor(port["index"], array)
    interpreter.invoke()
    tensors = {
        port["name"]: interpreter.get_tensor(port["index"])
        if all(port["shape"])
        else np.empty(port["shape"], port["dtype"])
        for port in interpreter.get_output_details()
    }
    return Ran(write(folder / "model.tflite", model), tensors)


def test_every_rule_gives_what_the_interpreter_does(tmp_path):
    litert, schema = (pytest.importorskip(f"ai_edge_litert.{name}") for name in ("interpreter", "schema_py_generated"))
    found = Survey("SEGMENT_SUM UNIQUE WHERE", (RuntimeError,)).run(
        CASES, partial(run, litert, schema, tmp_path), "int32", draws=9
    )
    assert not found.faults, "\n".join(found.faults)
    assert found.without_case(shapes.RULES) == WITHOUT_CASE
