"""Forgetting what TensorFlow's importer would not know, so that a graph's own shapes are the ones that it reports.

The importer evaluates a tensor only if all that it is computed from is constant. Of a partly known shape it can take
one size, or pass the shape through a few operators to an input that expects a shape. It also evaluates
some tensors whose shape it cannot infer, and still reports that shape as unknown.
"""

from modelgate.core.facts import Fact, Inferred, Rule, Step, listed, paired
from modelgate.core.model import Graph
from modelgate.formats.tensorflow.shapes.arithmetic import REDUCTIONS
from modelgate.formats.tensorflow.shapes.arrays import SHAPED_BY_FIRST

# As a fact's `content`, this marks values that were cut from a partly known shape, even if they are all known.
_FROM_PARTIAL = Fact()
_SHAPE_INPUTS = {
    **dict.fromkeys(SHAPED_BY_FIRST.split(), 0),
    **dict.fromkeys(("Fill", "RandomGamma", "AvgPoolGrad", "AvgPool3DGrad", "TensorListReserve", "EmptyTensorList"), 0),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput"), 0),
    **dict.fromkeys(("Conv2DBackpropFilter", "Conv3DBackpropFilterV2", "DepthwiseConv2dNativeBackpropFilter"), 1),
    **dict.fromkeys(("Reshape", "SparseToDense", "Tile", "BroadcastTo", "TensorListStack"), 1),
    **dict.fromkeys(("Slice", "ScatterNd", "TensorListGetItem"), 2),
    "CropAndResizeGradImage": 3,
}
_SIZED_BY_VALUES = ("BroadcastGradientArgs", "ListDiff", "Unique", "UniqueWithCounts")
_AXES_INPUTS = dict.fromkeys((*REDUCTIONS, "Transpose"), 1)


def infer(step: Step, graph: Graph, rule: Rule) -> Inferred:
    if step.op.type in _SIZED_BY_VALUES or any(map(_is_evaluated, step.inputs)):
        return _with_evaluated(step, rule)
    if step.op.type == "ShapeN":
        # Unlike Shape, it is never evaluated.
        return [fact._replace(content=_FROM_PARTIAL if fact.value else None) for fact in listed(rule(step))]
    if not any(map(_is_partial, step.inputs)):
        return rule(step)
    if step.op.type == "Slice":
        return _slice(step, rule)
    kind, source = step.op.type, graph.producers.get(step.op.inputs[0] or "")
    joins = kind in ("Cast", "Concat", "ConcatV2")
    cuts = kind in ("StridedSlice", "Unpack")
    kept = 0 if cuts else _SHAPE_INPUTS.get(kind)
    step.inputs = [
        fact._replace(value=None, content=None) if fact and _is_partial(fact) and not joins and at != kept else fact
        for at, fact in enumerate(step.inputs)
    ]
    facts = listed(rule(step))
    if not (joins or cuts):
        return facts if kind == "Pack" else [fact._replace(value=None) for fact in facts]
    of_shape = cuts and source is not None and source.type == "Shape"
    return [
        fact if of_shape and fact.shape == () else fact._replace(content=_FROM_PARTIAL if fact.value else None)
        for fact in facts
    ]


def _slice(step: Step, rule: Rule) -> list[Fact]:
    """Returns a Slice's output shape as TensorFlow's importer infers it.

    The start may be partly known, but -1 means "the rest" only if all lengths are constant.
    """
    data, starts, lengths = step.given
    if _is_partial(lengths):
        lengths = Fact(lengths.shape, step.sizes(2))
    step.inputs = [Fact(data.shape), starts, lengths]
    return listed(rule(step))


def _with_evaluated(step: Step, rule: Rule) -> list[Fact]:
    """Applies a shape rule, and keeps in `content` the values of a tensor whose shape the importer does not infer."""
    kind, visible = step.op.type, step.given
    evaluated = [(fact.content or fact) if _is_evaluated(fact) else fact for fact in visible]
    used = _SHAPE_INPUTS.get(kind, _AXES_INPUTS.get(kind))
    step.inputs = evaluated
    results = [fact._replace(value=()) if fact.elements == 0 else fact for fact in listed(rule(step))]
    if kind in _SIZED_BY_VALUES:
        step.inputs = [Fact(fact.shape) for fact in visible]
    else:
        step.inputs = [evaluated[at] if at == used else fact for at, fact in enumerate(visible)]
    shown, step.inputs = listed(rule(step)), visible
    return [
        result if fact.shape == result.shape else Fact(fact.shape, content=result if result.value is not None else None)
        for fact, result in paired(shown, results)
    ]


def _is_evaluated(fact: Fact | None) -> bool:
    return fact is not None and fact.content is not None and fact.content.value is not None


def _is_partial(fact: Fact | None) -> bool:
    return fact is not None and fact.value is not None and (None in fact.value or fact.content is _FROM_PARTIAL)
