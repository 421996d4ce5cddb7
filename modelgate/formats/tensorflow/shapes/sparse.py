"""Shape rules for sparse and ragged tensors, and for the parsed examples that they mostly come from."""

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import SCALAR, Dims, Fact, Rule, Size, Step, UnknownError, like, whole
from modelgate.core.tables import each

LIST = Fact((None,))


def parts(rank: Size, tensors: int = 1, entries: Size = None) -> list[Fact]:
    """Returns the shapes of several sparse tensors' parts: all their indices, then values, then dense shapes."""
    return [part for part in (Fact((entries, rank)), Fact((entries,)), Fact((rank,))) for _ in range(tensors)]


def _features(step: Step, batch: Dims, prefix: str = "", steps: Dims = ()) -> list[Fact]:
    """Returns the output shapes of ParseExample: those of its sparse features, and then of its dense ones.

    `prefix` starts the attributes' names, and `batch` and `steps` are the leading dimensions.
    """
    dense = (
        Fact(None if shape is None else batch + steps + whole(shape))
        for shape in step.attr(f"{prefix}dense_shapes", ())
    )
    return [*parts(len(batch + steps) + 1, len(step.attr(f"{prefix}sparse_types", ()))), *dense]


def _parsed(step: Step, batch: Dims, prefix: str = "") -> list[Fact]:
    ragged = len(step.attr(f"{prefix}ragged_value_types", ()))
    splits = Fact((algebra.plus(*batch, 1) if batch else None,))
    return _features(step, batch, prefix) + [LIST] * ragged + [splits] * ragged


def _parsed_sequences(step: Step) -> list[Fact]:
    batch = step.dims(0)
    lengths = [Fact(batch)] * len(step.attr("feature_list_dense_types", ()))
    return _parsed(step, batch, "context_") + _features(step, batch, "feature_list_", (None,)) + lengths


def _set_operation(step: Step) -> list[Fact]:
    return parts(step[2].elements if step.op.type.startswith("Sparse") else step[0].rank)


def _concat(step: Step) -> list[Fact]:
    values = step.given[len(step.given) // 3 :][: len(step.given) // 3]
    return parts(step[-1].elements, entries=algebra.plus(*(fact.elements for fact in values)))


def _fill_empty_rows(step: Step) -> list[Fact]:
    entries = algebra.same_size(step.dims(0, 2)[0], *step.dims(1, 1))
    return [*parts(step[2].elements)[:2], Fact((step.scalar(2),)), Fact((entries,))]


def _reduction(step: Step) -> Fact:
    return algebra.reduce(Fact(step.values(2)), step.values(3), step.attr("keep_dims"))


def _ragged_to_dense(step: Step) -> Fact:
    """Returns the shape of a ragged tensor made dense.

    If the shape input is a scalar, every size depends on the data.
    """
    inner = step.dims(1)[1:]
    if step[0].shape != ():
        asked = step.sizes(0)
        return Fact(algebra.same_shape(asked, (None,) * (len(asked) - len(inner)) + inner))
    ragged = sum(kind != "FIRST_DIM_SIZE" for kind in step.attr("row_partition_types"))
    return Fact((None,) * (ragged + 1) + inner)


def _ragged_gather(step: Step) -> list[Fact]:
    splits = len(step.op.outputs) - 1
    return [LIST] * splits + [Fact((None, *step.dims(-2)[1:]))]


def _row_splits(fact: Fact) -> Fact:
    return Fact((algebra.plus(fact.elements, 1),))


def _ragged_range(step: Step) -> list[Fact]:
    rows = algebra.same_shape(*(fact.shape for fact in step.given if fact.shape != ()))
    if any(fact.shape is None for fact in step.given):
        raise UnknownError
    return [_row_splits(Fact(rows or ())), LIST]


RULES: dict[str, Rule] = {
    "ParseExample": lambda step: _parsed(step, step.dims(0, 1)),
    "ParseExampleV2": lambda step: _parsed(step, step.dims(0)),
    "ParseSingleExample": lambda step: _parsed(step, ()),
    **each("ParseSingleSequenceExample ParseSequenceExample ParseSequenceExampleV2", _parsed_sequences),
    **each("StringSplit StringSplitV2 SparseCross SparseCrossV2 SparseCrossHashed", lambda step: parts(2)),
    **each("SparseAdd SparseSlice", lambda step: parts(step[2].elements)),
    "SparseConcat": _concat,
    "SparseSplit": lambda step: parts(step[3].elements, len(step.op.outputs) // 3),
    **each(
        "TakeManySparseFromTensorsMap DeserializeManySparse DeserializeSparse SparseSparseMaximum SparseSparseMinimum",
        lambda step: parts(None),
    ),
    **each("DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation", _set_operation),
    "SparseReshape": lambda step: [Fact((step.dims(0, 2)[0], *step.dims(2, 1))), Fact(step.dims(2, 1))],
    "SparseReorder": lambda step: [Fact(step.dims(0, 2)), Fact(step.dims(1, 1))],
    "SparseFillEmptyRows": _fill_empty_rows,
    "SparseFillEmptyRowsGrad": lambda step: [Fact(step.dims(0, 1)), SCALAR],
    **each("SparseReduceSum SparseReduceMax", _reduction),
    "SparseTensorDenseAdd": like(3),
    "SparseAddGrad": lambda step: [Fact(step.dims(at, 2)[:1]) for at in (1, 2)],
    "SparseSliceGrad": lambda step: Fact(step.dims(1, 2)[:1]),
    "SparseSoftmax": like(1),
    **each("SparseDenseCwiseAdd SparseDenseCwiseDiv SparseDenseCwiseMul", lambda step: Fact(step.dims(0, 2)[:1])),
    "AddSparseToTensorsMap": lambda step: SCALAR,
    "AddManySparseToTensorsMap": lambda step: LIST,
    "SerializeSparse": lambda step: Fact((3,)),
    "SerializeManySparse": lambda step: Fact((None, 3)),
    "RaggedTensorToTensor": _ragged_to_dense,
    "RaggedTensorToSparse": lambda step: parts(len(step.inputs) - 1 + len(step.dims(-1)), entries=step[-1].elements),
    "RaggedGather": _ragged_gather,
    "RaggedRange": _ragged_range,
    **each("UnicodeDecode UnicodeDecodeWithOffsets", lambda step: [_row_splits(step[0]), LIST, LIST]),
    "UnicodeEncode": lambda step: Fact((algebra.plus(step[1].elements, -1),)),
    "StringNGrams": lambda step: [LIST, Fact(step.dims(1, 1))],
}
