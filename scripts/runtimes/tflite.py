"""What a release of TensorFlow Lite or LiteRT loads, by models of one operator or one tensor."""

import struct

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from modelgate.formats.tflite.facts import DTYPES, OPERATORS

TABLE = "tflite/runtimes.json"
MOST_VERSIONS = 24
IMAGE, HALF = [1, 2, 2, 1], [1, 1, 1, 1]
POOLING = struct.pack("<10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0)
# XNNPACK only takes an operator that is well formed: its inputs, how many of them are constants, outputs and options.
CUSTOM = {
    **dict.fromkeys(
        ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify", "aeq.hadamard_rotation"),
        ([IMAGE], 0, [IMAGE], bytes([0, 0, 1, 0, 0, 36, 1])),
    ),
    "Convolution2DTransposeBias": ([HALF, IMAGE, [1]], 2, [IMAGE], struct.pack("<3i", 1, 2, 2)),
    "MaxPoolingWithArgmax2D": ([IMAGE], 0, [HALF, HALF], POOLING),
    "MaxUnpooling2D": ([HALF, HALF], 0, [IMAGE], POOLING),
    "odml.scaled_dot_product_attention": ([HALF] * 4, 0, [HALF], b""),
}


def model(code=0, version=1, dtype=0, custom=None):
    graph = schema.SubGraphT(tensors=[schema.TensorT(shape=[1], type=dtype)], inputs=[], outputs=[], operators=[])
    buffers = [schema.BufferT(), schema.BufferT(data=[0] * 16), schema.BufferT(data=[0] * 4)]
    if custom:
        inputs, constants, outputs, options = CUSTOM[custom]
        graph.tensors = [schema.TensorT(shape=shape) for shape in (*inputs, *outputs)]
        graph.inputs, graph.outputs = [*range(len(inputs) - constants)], [*range(len(inputs), len(graph.tensors))]
        for number in range(constants):
            graph.tensors[len(graph.inputs) + number].buffer = 1 + number
        graph.operators = [schema.OperatorT(0, [*range(len(inputs))], graph.outputs, customOptions=list(options))]
    entry = schema.OperatorCodeT(min(code, 127), custom, version, code)
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(3, [entry], [graph], buffers=buffers).Pack(builder), b"TFL3")
    return bytes(builder.Output())


def facts(runtime, later):
    if complaint := runtime.ask("load", model()):
        raise SystemExit(f"The runtime does not load an empty model: {complaint}")
    for code, name in OPERATORS.items():
        versions = range(1, MOST_VERSIONS) if name != "CUSTOM" else ()
        yield from ((name, str(each)) for each in versions if not runtime.ask("load", model(code, each)))
    yield from (("dtype", name) for code, name in DTYPES.items() if not runtime.ask("load", model(dtype=code)))
    for name in CUSTOM:
        if "unresolved custom op" not in runtime.ask("load", model(schema.BuiltinOperator.CUSTOM, custom=name)):
            yield "custom", name
