"""The TensorFlow rules against a session's results, and against the shapes that TensorFlow's importer reports."""

import contextlib
import inspect
from functools import partial

import numpy as np
import pytest

from modelgate.core.facts import Fact
from modelgate.formats.tensorflow.shapes import rules
from tests.formats.draws import as_array
from tests.formats.survey import Ran, Survey
from tests.formats.tensorflow import tensorflow_cases as cases
from tests.formats.tensorflow.tensorflow_graphs import GRAPHS
from tests.support import write

CASES = cases.ARITHMETIC | cases.ARRAYS | cases.LAYERS | cases.MEDIA | cases.NUMERICS | cases.SPARSE
CASES |= cases.RETIRED | cases.INTERNAL
CASES |= {build.__name__: lambda d, build=build: partial(build, d) for build in GRAPHS}
# Sparse and ragged tensors, selections, and what is decoded or restored. A list's growth is not followed.
DATA_DEPENDENT = """
    AddManySparseToTensorsMap CTCBeamSearchDecoder CTCGreedyDecoder ComputeAccidentalHits DecodeAndCropJpeg DecodeImage
    DecodeJpeg DecodePng DecodeRaw DecodeWav DenseToDenseSetOperation DenseToSparseSetOperation DeserializeManySparse
    DeserializeSparse DynamicPartition ListDiff NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3
    NonMaxSuppressionV4 NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps ParseExample ParseExampleV2
    ParseSequenceExample ParseSequenceExampleV2 ParseSingleExample ParseSingleSequenceExample QueueDequeueUpToV2
    RaggedGather RaggedRange RaggedTensorToTensor RestoreSlice RestoreV2 TakeManySparseFromTensorsMap
    SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum SerializeManySparse SparseAdd SparseCross SparseCrossHashed
    SparseCrossV2 SparseFillEmptyRows SparseSegmentMean SparseSegmentMeanGradV2 SparseSegmentSqrtN
    SparseSegmentSqrtNGradV2 SparseSegmentSum SparseSegmentSumGradV2 SparseSlice SparseSparseMaximum SparseSparseMinimum
    SparseSplit SparseToSparseSetOperation StringNGrams StringSplit StringSplitV2 TensorListStack UnicodeDecode
    UnicodeDecodeWithOffsets Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 Where
"""
# Their shapes depend on no input. Most need files, datasets or threads to run, so they are only imported.
IMPORTED = """
    AccumulatorNumAccumulated Barrier ConditionalAccumulator CountUpTo DatasetCardinality DatasetToGraph
    DatasetToGraphV2 DatasetToSingleElement DecodeBmp DecodeGif FIFOQueue FakeParam FixedLengthRecordReader
    HashTable IdentityReader IteratorGetNext IteratorGetNextAsOptional IteratorGetNextSync IteratorToStringHandle
    LoopCond MatchingFiles MergeSummary MultiDeviceIteratorGetNextFromShard MultiDeviceIteratorInit
    MultiDeviceIteratorToStringHandle MutableHashTableOfTensors MutexLock PaddingFIFOQueue PlaceholderV2
    PriorityQueue QueueSize RandomShuffleQueue ReadFile ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompletedV2
    ReaderRead ReaderReadUpTo ReaderReadUpToV2 ReaderReadV2 ResourceAccumulatorNumAccumulated
    ResourceConditionalAccumulator RngReadAndSkip SerializeIterator SparseConditionalAccumulator Stack StackV2
    TFRecordReader TemporaryVariable TensorArrayGradV2 TensorArrayScatterV2 TensorArraySizeV2 TensorArraySplitV2
    TensorArraySplitV3 TensorArrayV2 TensorArrayWriteV2 TensorSummaryV2 TextLineReader Variable WholeFileReader
"""
CASES[IMPORTED] = lambda d: d.shape
# Their last outputs are unused or scratch space, and a kernel gives any shape for them.
SPARE_OUTPUTS = {"FusedBatchNormV3:5", "Svd:1", "Svd:2", "SelfAdjointEigV2:1"}
# The importer also evaluates the sparse tensors in the gradient of ExtractVolumePatches.
WITHOUT_GRADIENT = {"DebugGradientIdentity", "ExtractVolumePatches", "FusedBatchNormV3", "SelfAdjointEigV2", "Svd"}
# These have no working kernel for a CPU, so the shapes are those of TensorFlow's inference.
WITHOUT_KERNEL = """
    CTCLossV2 CudnnRNN CudnnRNNV2 CudnnRNNV3 QuantizedReluX TopK XlaDynamicUpdateSlice XlaEinsum XlaSharding
    _FusedDepthwiseConv2dNative
"""


def maker(tf, definition):
    """Returns a function that adds the operator, and the names of its arguments. Internal ones are not in raw_ops."""
    from tensorflow.python.framework.op_def_library import apply_op

    if make := getattr(tf.raw_ops, definition.name, None):
        return make, inspect.signature(make).parameters
    counts = {each.number_attr for each in definition.input_arg}
    defaults = {
        each.name: None for each in definition.attr if each.HasField("default_value") and each.name not in counts
    }
    return partial(apply_op, definition.name, "y", **defaults), [each.name for each in definition.input_arg]


def add_with_gradients(tf, definition, call, fed):
    """The gradients bring their own operators, and much arithmetic on shapes."""

    def tensor(operand):
        if type(operand) is tuple:
            return [*map(tensor, operand)]
        if isinstance(operand, np.ndarray):
            return fed(operand)
        return tf.constant(operand if isinstance(operand, str) else as_array(operand, "int32"))

    (make, names), count = maker(tf, definition), len(definition.input_arg)
    inputs = [*map(tensor, call.inputs[:count])]
    # Attributes may follow the inputs, in their order.
    arguments = dict(zip(names, [*inputs, *call.inputs[count:]], strict=False))
    first, *_ = tf.nest.flatten(make(**arguments, **call.attributes))
    sources = [each for each in tf.nest.flatten(inputs) if each.op.type == "Placeholder" and each.dtype.is_floating]
    if first.dtype.is_floating and definition.name not in WITHOUT_GRADIENT:
        with contextlib.suppress(LookupError, NotImplementedError, TypeError, ValueError):
            tf.gradients(first, sources)


def lone_operator(tf, definition, shape):
    """Returns a graph so old that it may hold retired operators. Nothing is known of the operator's inputs."""
    graph, dtype = tf.GraphDef(versions={"producer": 12}), tf.int64.as_datatype_enum
    shape = tf.TensorShape(shape).as_proto()
    values = {"type": {"type": dtype}, "int": {"i": 1}, "string": {"s": b""}, "shape": {"shape": shape}}
    values |= {"list(type)": {"list": {"type": [dtype]}}, "list(shape)": {"list": {"shape": [shape]}}}
    required = {each.name: values[each.type] for each in definition.attr if not each.HasField("default_value")}
    for each in definition.input_arg:
        stored = {"dtype": {"type": each.type or dtype}, "shape": {"shape": {"unknown_rank": True}}}
        if each.is_ref and each.type:
            stored["shape"] = {"shape": tf.TensorShape([2]).as_proto()}
        graph.node.add(name=each.name, op="VariableV2" if each.is_ref else "Placeholder", attr=stored)
    graph.node.add(name="y", op=definition.name, input=[each.name for each in definition.input_arg], attr=required)
    return graph


def outputs(graph):
    return {each.name.removesuffix(":0"): each for op in graph.get_operations() for each in op.outputs}


def sizes(tensor):
    return None if tensor.shape.rank is None else tuple(tensor.shape.as_list())


def is_inside(op):
    """Says whether it is in a branch or a loop."""
    from tensorflow.python.ops.control_flow_util import IsInWhileLoop, IsLoopExit

    return not op.graph.is_fetchable(op) or (IsInWhileLoop(op) and not IsLoopExit(op))


def in_session(tf, definition, case):
    """Returns the graph, the tensors that can be fetched from it, and the shapes of those in branches and loops."""
    feeds = {}

    def fed(array):
        feeds[placeholder := tf.placeholder(array.dtype, array.shape)] = array
        return placeholder

    config = tf.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    with tf.Graph().as_default() as graph, tf.Session(config=config) as session:
        if definition and definition.deprecation.version:
            # A graph takes the version of the oldest one that is imported into it.
            tf.import_graph_def(tf.GraphDef(versions={"producer": definition.deprecation.version - 1}))
        if definition:
            add_with_gradients(tf, definition, case, fed)
        else:
            case(tf, fed)
        wanted = {
            name: each
            for name, each in outputs(graph).items()
            if each.dtype not in (tf.resource, tf.variant)
            and each.op.type != "VariableV2"
            and name not in SPARE_OUTPUTS
            and not is_inside(each.op)
        }
        has_kernel = not definition or definition.name not in WITHOUT_KERNEL.split()
        # A session does not give what is inside a branch or a loop, but TensorFlow holds it to these shapes.
        inside = {name: sizes(each) for name, each in outputs(graph).items() if is_inside(each.op)}
        return graph.as_graph_def(), session.run(wanted, feeds) if has_kernel else {}, inside


def run(tf, folder, kind, case):
    from tensorflow.python.framework import op_def_registry

    definition = op_def_registry.get(kind)
    is_run = kind not in IMPORTED.split()
    stored, results, inside = (
        in_session(tf, definition, case) if is_run else (lone_operator(tf, definition, case), {}, {})
    )
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(stored, name="")
    static, tensors = {}, {}
    for name, each in outputs(graph).items():
        # The importer gives a HostConst no shape, though it evaluates it. We take it for any other constant.
        static[name] = results[name].shape if each.op.type == "HostConst" else sizes(each)
        shape = np.shape(results[name]) if name in results else inside.get(name, static[name])
        tensors[name] = Fact(shape, dtype=each.dtype.base_dtype.name)
        if name in results and not each.dtype.is_quantized and each.dtype.base_dtype != tf.string:
            tensors[name] = np.asarray(results[name])
    return Ran(write(folder / "model.pb", stored.SerializeToString()), tensors, static)


@pytest.mark.frameworks
def test_every_rule_gives_what_tensorflow_does(tmp_path, monkeypatch):
    # Some graphs save a checkpoint.
    monkeypatch.chdir(tmp_path)
    tf = pytest.importorskip("tensorflow").compat.v1
    found = Survey(DATA_DEPENDENT, (tf.errors.OpError, ValueError)).run(
        CASES, partial(run, tf, tmp_path), "int32", draws=3
    )
    assert not found.faults, "\n".join(found.faults)
    assert not found.without_case(rules.WHEN_RUN)
