"""Inputs, variables, lists, tables, queues and savers."""

from __future__ import annotations

from modelgate.analysis.shapes import algebra
from modelgate.analysis.shapes.facts import (
    ALLOW,
    SCALAR,
    UNKNOWN,
    Dims,
    Fact,
    Rule,
    Size,
    Step,
    UnknownError,
    dims,
    for_each,
)
from modelgate.analysis.shapes.tensorflow.arithmetic import like
from modelgate.analysis.shapes.tensorflow.arrays import shape_of

_SCALARS = (
    "LoopCond IsVariableInitialized VarIsInitializedOp CountUpTo ResourceCountUpTo ShardedFilename ShardedFilespec "
    "ScalarSummary HistogramSummary ImageSummary AudioSummary AudioSummaryV2 TensorSummary TensorSummaryV2 "
    "MergeSummary StringFormat ReadFile EncodeJpeg EncodePng EncodeWav SerializeTensor Timestamp "
    "IteratorToStringHandle SerializeIterator MultiDeviceIteratorToStringHandle MultiDeviceIteratorInit "
    "OptionalHasValue OptionalNone OptionalFromValue IteratorGetNextAsOptional DatasetCardinality DatasetToGraph "
    "DatasetToGraphV2 LookupTableSize LookupTableSizeV2 QueueSize QueueSizeV2 QueueIsClosedV2 ReaderRead ReaderReadV2 "
    "ReaderNumRecordsProducedV2 MutexLock TensorArraySizeV3 TensorArrayWriteV3 TensorArrayScatterV3 "
    "TensorArraySplitV3 StatelessRandomGetAlg"
)
# Before resources, a handle was two strings.
_NAMED_HANDLES = (
    "HashTable MutableHashTable FIFOQueue PaddingFIFOQueue RandomShuffleQueue TFRecordReader TextLineReader "
    "WholeFileReader FixedLengthRecordReader Stack StackV2"
)


def _placeholder(step: Step) -> Fact:
    fact = Fact(step.attr("shape"))
    if fact.elements is not None:
        return fact
    return fact._replace(cause=f"{step.label} is not of a fixed size, and is not in the signature; {ALLOW}")


def _variable(step: Step) -> Fact:
    # The first kind of variable could not tell a scalar from an unknown rank.
    return Fact(step.attr("shape") or None if step.op.type == "Variable" else step.attr("shape"), is_weight=True)


def _content(step: Step) -> Fact:
    return step[0].content or UNKNOWN


def _assign(step: Step) -> Fact:
    shape = algebra.same_shape(step[0].shape, step[1].shape) if step.attr("validate_shape", True) else step[1].shape
    return Fact(shape, is_weight=step[0].is_weight)


def _by_attribute(name: str) -> Rule:
    return lambda step: [Fact(shape) for shape in step.attr(name, ())]


def _queue(step: Step) -> Fact:
    """The shapes of its components, linked through `content`."""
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


def _slice_shape(spec: str) -> Dims | None:
    """`10 4 0,3:-` is three rows of a 10x4 variable."""
    if not spec:
        return None
    *whole, cuts = spec.split()
    return tuple(
        int(size if cut == "-" else cut.split(",")[1]) for size, cut in zip(whole, cuts.split(":"), strict=True)
    )


def _array(step: Step) -> list[Fact]:
    element = Fact(step.attr("element_shape"))
    trusted = element.elements is not None or step.attr("identical_element_shapes")
    return [Fact((2,), content=element if trusted else None), SCALAR]


def _gather_array(step: Step) -> Fact:
    return Fact(step.dims(1, 1) + dims(Fact(algebra.same_shape(_content(step).shape, step.attr("element_shape")))))


def _list(length: Size, element: Dims | None) -> Fact:
    return Fact((), content=Fact((length,), content=Fact(element)))


def _element_shape(step: Step, index: int) -> Dims | None:
    """A scalar in place of a shape stands for an unknown rank."""
    try:
        return step.sizes(index) if step[index].shape != () else None
    except UnknownError:
        return None


def _length(step: Step) -> Size:
    return (_content(step).shape or (None,))[0]


def _element(step: Step, index: int | None = None) -> Dims | None:
    held = (_content(step).content or UNKNOWN).shape
    return held if index is None else algebra.same_shape(held, _element_shape(step, index))


def _list_from_tensor(step: Step) -> Fact:
    shape = step[0].shape
    return _list(shape[0], shape[1:]) if shape else _list(None, _element_shape(step, 1))


def _stack_list(step: Step, length: Size = None) -> Fact:
    stated = step.attr("num_elements", -1)
    return Fact((stated if stated >= 0 else length, *dims(Fact(_element(step, 1)))))


def _default(step: Step) -> Fact:
    return Fact(algebra.same_shape(step.attr("shape"), step[0].shape), step[0].value)


RULES: dict[str, Rule] = {
    **for_each(_SCALARS, lambda step: [SCALAR] * len(step.op.outputs)),
    **for_each(_NAMED_HANDLES, lambda step: Fact((2,))),
    **for_each("Const HostConst", lambda step: Fact(step.attr("value").shape, is_weight=True)),
    **for_each("Placeholder PlaceholderV2 PlaceholderWithDefault", _placeholder),
    **for_each("Variable VariableV2 TemporaryVariable AutoReloadVariable", _variable),
    "VarHandleOp": lambda step: Fact((), content=_variable(step)),
    "ReadVariableOp": lambda step: _content(step)._replace(is_weight=True),
    "VariableShape": lambda step: shape_of(_content(step)),
    "ResourceGather": lambda step: algebra.take(_content(step), step[1], *[step.attr("batch_dims", 0)] * 2),
    "ResourceGatherNd": lambda step: algebra.take_nd(_content(step), step[1]),
    **for_each("Assign AssignAdd AssignSub", _assign),
    **for_each(
        "ScatterAdd ScatterDiv ScatterMax ScatterMin ScatterMul ScatterSub ScatterUpdate ScatterNdAdd ScatterNdSub "
        "ScatterNdUpdate DestroyTemporaryVariable",
        like(0),
    ),
    **for_each("Switch RefSwitch", lambda step: [step[0]._replace(value=None)] * 2),
    **for_each(
        "IteratorGetNext IteratorGetNextSync OptionalGetValue DatasetToSingleElement "
        "MultiDeviceIteratorGetNextFromShard",
        _by_attribute("output_shapes"),
    ),
    **for_each("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2", _queue),
    **for_each("MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2", _table),
    "LookupTableFindV2": lambda step: Fact(step.dims(1) + dims(_content(step))),
    "RestoreV2": lambda step: [Fact(_slice_shape(spec)) for spec in step.attr("shape_and_slices", ())],
    **for_each("MatchingFiles", lambda step: Fact((None,))),
    "ReaderReadUpToV2": lambda step: [Fact((None,))] * 2,
    "RngReadAndSkip": lambda step: Fact((3,)),
    "TensorArrayV3": _array,
    "TensorArrayGradV3": lambda step: [step[0], SCALAR],
    "TensorArrayReadV3": _content,
    "TensorArrayGatherV3": _gather_array,
    "TensorArrayConcatV3": lambda step: [UNKNOWN, Fact((None,))],
    "EmptyTensorList": lambda step: _list(None, _element_shape(step, 0)),
    "TensorListReserve": lambda step: _list(step.scalar(1), _element_shape(step, 0)),
    "TensorListFromTensor": _list_from_tensor,
    "TensorListSetItem": lambda step: _list(
        None if step.attr("resize_if_index_out_of_bounds") else _length(step), _element(step)
    ),
    **for_each(
        "TensorListPushBack TensorListResize TensorListScatterIntoExistingList",
        lambda step: _list(None, _element(step)),
    ),
    "TensorListPopBack": lambda step: [_list(None, _element(step)), Fact(_element(step, 1))],
    "TensorListGetItem": lambda step: Fact(_element(step, 2)),
    "TensorListGather": lambda step: Fact(step.dims(1, 1) + dims(Fact(_element(step, 2)))),
    "TensorListStack": _stack_list,
    "TensorListLength": lambda step: SCALAR,
}
# What the importer leaves unknown, but a run settles.
WHEN_RUN: dict[str, Rule] = {
    "PlaceholderWithDefault": _default,
    **for_each("QueueDequeueV2 QueueDequeueManyV2 QueueDequeueUpToV2", _dequeue),
    "TensorListStack": lambda step: _stack_list(step, _length(step)),
    **for_each("Switch RefSwitch", lambda step: [step[0]] * 2),
    **for_each("LookupTableFind LookupTableFindV2", lambda step: Fact(step.dims(1) if step[2].shape == () else None)),
}
