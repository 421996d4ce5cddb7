"""Shape rules for inputs, variables, tables, queues and savers."""

from modelgate.analysis.shapes import algebra
from modelgate.core.causes import Cause
from modelgate.core.facts import SCALAR, Dims, Fact, Rule, Step, dims, like, paired
from modelgate.core.model import TensorAttribute
from modelgate.core.tables import each
from modelgate.formats.tensorflow.shapes.arrays import shape_of

_SCALARS = (
    "LoopCond IsVariableInitialized VarIsInitializedOp CountUpTo ResourceCountUpTo ShardedFilename ShardedFilespec "
    "ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 TensorSummary TensorSummaryV2 "
    "MergeSummary StringFormat ReadFile EncodeJpeg EncodePng EncodeWav SerializeTensor Timestamp "
    "IteratorToStringHandle MultiDeviceIteratorToStringHandle MultiDeviceIteratorInit "
    "OptionalHasValue OptionalNone OptionalFromValue IteratorGetNextAsOptional DatasetCardinality DatasetToGraph "
    "DatasetToGraphV2 LookupTableSize LookupTableSizeV2 QueueSize QueueSizeV2 QueueIsClosedV2 ReaderRead ReaderReadV2 "
    "ReaderNumRecordsProducedV2 ReaderNumWorkUnitsCompletedV2 MutexLock StatelessRandomGetAlg ToBool "
    "AccumulatorNumAccumulated ResourceAccumulatorNumAccumulated"
)
# Before resources, a handle was two strings.
_NAMED_HANDLES = (
    "HashTable MutableHashTable FIFOQueue PaddingFIFOQueue RandomShuffleQueue TFRecordReader TextLineReader "
    "WholeFileReader FixedLengthRecordReader Stack StackV2 IdentityReader PriorityQueue Barrier "
    "MutableHashTableOfTensors ConditionalAccumulator ResourceConditionalAccumulator SparseConditionalAccumulator"
)


def _placeholder(step: Step) -> Fact:
    fact = Fact(step.shape("shape"))
    if fact.elements is not None:
        return fact
    return fact._replace(cause=Cause(f"{step.label} is not of a fixed size, and is not in the signature"))


def _variable(step: Step) -> Fact:
    # The first kind of variable could not tell a scalar from an unknown rank.
    return Fact(step.shape("shape") or None if step.op.type == "Variable" else step.shape("shape"), is_weight=True)


def _assign(step: Step) -> Fact:
    shape = algebra.same_shape(step[0].shape, step[1].shape) if step.attr("validate_shape", True) else step[1].shape
    return Fact(shape, is_weight=step[0].is_weight)


def _by_attribute(name: str) -> Rule:
    return lambda step: [Fact(shape) for shape in step.attr(name, ())]


def _queue(step: Step) -> Fact:
    """Returns a queue's handle, with the shapes of its components linked through `content`."""
    chain = None
    for shape in reversed(step.attr("shapes", ())[:64]):
        chain = Fact(shape, content=chain)
    return Fact((), content=chain)


def _dequeue(step: Step) -> list[Fact]:
    rows = {"QueueDequeueV2": (), "QueueDequeueUpToV2": (None,)}.get(step.op.type)
    found, link = [], step[0].content
    while link:
        found.append(Fact(None if link.shape is None else ((step.scalar(1),) if rows is None else rows) + link.shape))
        link = link.content
    return found


def _table(step: Step) -> Fact:
    return Fact((), content=Fact(step.attr("value_shape", ())))


def _look_up(step: Step) -> Fact:
    return Fact(step.dims(1) + (() if step[2].shape == () else dims(step.content)))


def _slice_shape(spec: str) -> Dims | None:
    """Returns the shape of a saved slice: `10 4 0,3:-` is three rows of a 10x4 variable."""
    if not spec:
        return None
    *whole, cuts = str(spec).split()
    return tuple(int(size if cut == "-" else cut.split(",")[1]) for size, cut in paired(whole, cuts.split(":")))


def _default(step: Step) -> Fact:
    return Fact(algebra.same_shape(step.shape("shape"), step[0].shape), step[0].value)


RULES: dict[str, Rule] = {
    **each(_SCALARS, lambda step: [SCALAR] * len(step.op.outputs)),
    **each(_NAMED_HANDLES, lambda step: Fact((2,))),
    **each("Const HostConst", lambda step: Fact(step.typed("value", TensorAttribute).shape, is_weight=True)),
    **each("Placeholder PlaceholderV2 PlaceholderWithDefault", _placeholder),
    **each("Variable VariableV2 TemporaryVariable", _variable),
    "VarHandleOp": lambda step: Fact((), content=_variable(step)),
    "ReadVariableOp": lambda step: step.content._replace(is_weight=True),
    "VariableShape": lambda step: shape_of(step.content),
    "ResourceGather": lambda step: algebra.take(step.content, step[1], *[step.attr("batch_dims", 0)] * 2),
    "ResourceGatherNd": lambda step: algebra.take_nd(step.content, step[1]),
    **each("Assign AssignAdd AssignSub", _assign),
    **each(
        "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate ScatterNdAdd ScatterNdSub "
        "ScatterNdMax ScatterNdMin ScatterNdUpdate DestroyTemporaryVariable",
        like(0),
    ),
    **each("Switch RefSwitch", lambda step: [step[0]._replace(value=None)] * 2),
    **each(
        "IteratorGetNext IteratorGetNextSync OptionalGetValue DatasetToSingleElement "
        "MultiDeviceIteratorGetNextFromShard",
        _by_attribute("output_shapes"),
    ),
    **each("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2", _queue),
    **each("MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2", _table),
    "LookupTableFindV2": lambda step: Fact(step.dims(1) + dims(step.content)),
    "RestoreV2": lambda step: [Fact(_slice_shape(spec)) for spec in step.attr("shape_and_slices", ())],
    "RestoreSlice": lambda step: Fact(_slice_shape(next(iter(step.attr("shape_and_slices", ())), ""))),
    **each("MatchingFiles SerializeIterator", lambda step: Fact((None,))),
    **each("ReaderReadUpTo ReaderReadUpToV2", lambda step: [Fact((None,))] * 2),
    "FakeParam": lambda step: Fact(step.shape("shape")),
    "RngReadAndSkip": lambda step: Fact((3,)),
}
# Rules for shapes that the importer leaves unknown, but that a run determines.
WHEN_RUN: dict[str, Rule] = {
    "PlaceholderWithDefault": _default,
    **each("QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2", _dequeue),
    **each("Switch RefSwitch", lambda step: [step[0]] * 2),
    **each("LookupTableFind LookupTableFindV2", _look_up),
}
