"""Shape rules for tensor arrays and tensor lists.

A list's fact links, through `content`, its length, the declared shape of its elements, and the shape of those written.
"""

from modelgate.analysis.shapes import algebra
from modelgate.analysis.shapes.control import either
from modelgate.core.facts import NOTHING, SCALAR, UNKNOWN, Dims, Fact, Rule, Size, Step, UnknownError, dims, like
from modelgate.core.tables import each


def _array(step: Step) -> list[Fact]:
    element = Fact(step.shape("element_shape"))
    trusted = element.elements is not None or step.attr("identical_element_shapes")
    return [Fact((2,), content=element if trusted else None), SCALAR]


def _gather_array(step: Step) -> Fact:
    """Returns the shape of the elements gathered from a tensor array.

    As in the importer, the array's element shape wins even where the operator's attribute is more precise.
    """
    element = step.content.shape if step[0].content else step.shape("element_shape")
    return Fact(step.dims(1, 1) + dims(Fact(element)))


def _array_as_list(step: Step) -> list[Fact]:
    held = _list(None if step.attr("dynamic_size") else step.scalar(0), step.shape("element_shape"))
    return [held._replace(shape=(2,)), SCALAR]


def _concat_array(step: Step) -> list[Fact]:
    """Returns the shapes of a tensor array's concatenated elements and of their row counts."""
    rest = step.shape("element_shape_except0")
    element = algebra.same_shape(_element(step), None if rest is None else (None, *rest))
    return [Fact((algebra.times(_length(step), element[0]), *element[1:]) if element else None), Fact((_length(step),))]


def _list(length: Size, element: Dims | None, written: Fact | None = None) -> Fact:
    return Fact((), content=Fact((length,), content=Fact(element, content=written)))


def _written(step: Step) -> Fact | None:
    return (step.content.content or UNKNOWN).content


def _set_item(step: Step) -> Fact:
    length = None if step.attr("resize_if_index_out_of_bounds") else _length(step)
    written = _written(step)
    return _list(length, _element(step), written and either(written, Fact(step[2].shape)))


def _stack_written(step: Step) -> Fact:
    """Returns the shape of a stacked tensor list.

    All elements must be alike, so the shape of those written fills in what the declared shape leaves open.
    """
    written = (_written(step) or UNKNOWN).shape
    element = algebra.same_shape(_element(step, 1), written)
    stated = step.attr("num_elements", -1)
    return Fact((stated if stated >= 0 else _length(step), *dims(Fact(element))))


def _element_shape(step: Step, index: int) -> Dims | None:
    """Returns the element shape that an input gives, or None if it is a scalar, which means an unknown rank."""
    try:
        return step.sizes(index) if step[index].shape != () else None
    except UnknownError:
        return None


def _length(step: Step) -> Size:
    return (step.content.shape or (None,))[0]


def _element(step: Step, index: int | None = None) -> Dims | None:
    held = (step.content.content or UNKNOWN).shape
    return held if index is None else algebra.same_shape(held, _element_shape(step, index))


def _list_from_tensor(step: Step) -> Fact:
    shape = step[0].shape
    return _list(shape[0], shape[1:]) if shape else _list(None, _element_shape(step, 1))


def _stack_list(step: Step) -> Fact:
    stated = step.attr("num_elements", -1)
    return Fact((stated if stated >= 0 else None, *dims(Fact(_element(step, 1)))))


RULES: dict[str, Rule] = {
    "TensorArrayV3": _array,
    "TensorArrayGradV3": lambda step: [step[0], SCALAR],
    "TensorArrayReadV3": lambda step: step.content,
    "TensorArrayGatherV3": _gather_array,
    "TensorArrayConcatV3": lambda step: [UNKNOWN, Fact((None,))],
    "EmptyTensorList": lambda step: _list(None, _element_shape(step, 0)),
    "TensorListReserve": lambda step: _list(step.scalar(1), _element_shape(step, 0)),
    "TensorListFromTensor": _list_from_tensor,
    "TensorListSetItem": lambda step: _list(
        None if step.attr("resize_if_index_out_of_bounds") else _length(step), _element(step)
    ),
    **each(
        "TensorListPushBack TensorListResize TensorListScatterIntoExistingList",
        lambda step: _list(None, _element(step)),
    ),
    "TensorListPopBack": lambda step: [_list(None, _element(step)), Fact(_element(step, 1))],
    "TensorListGetItem": lambda step: Fact(_element(step, 2)),
    "TensorListGather": lambda step: Fact(step.dims(1, 1) + dims(Fact(_element(step, 2)))),
    "TensorListStack": _stack_list,
    "TensorListLength": lambda step: SCALAR,
    "TensorListElementShape": lambda step: Fact((len(dims(Fact(_element(step)))),)),
    **each("TensorArray TensorArrayGrad", lambda step: UNKNOWN),
    **each("TensorArrayV2 TensorArrayGradV2", lambda step: Fact((2,))),
    **each("SizeV2 SizeV3 WriteV2 WriteV3 ScatterV2 ScatterV3 SplitV2 SplitV3", lambda step: SCALAR, "TensorArray"),
    "StackPushV2": like(1),
}
# Rules for shapes that the importer leaves unknown, but that a run determines.
WHEN_RUN: dict[str, Rule] = {
    **each("TensorArray TensorArrayGrad", lambda step: Fact((2,))),
    "TensorArrayV3": _array_as_list,
    "TensorArrayConcatV3": _concat_array,
    "TensorArraySizeV3": lambda step: Fact((), (_length(step),)),
    "TensorArrayReadV3": lambda step: Fact(_element(step)),
    "TensorArrayGatherV3": lambda step: Fact(
        step.dims(1, 1) + dims(Fact(algebra.same_shape(_element(step), step.shape("element_shape"))))
    ),
    "TensorListReserve": lambda step: _list(step.scalar(1), _element_shape(step, 0), NOTHING),
    "TensorListSetItem": _set_item,
    "TensorListStack": _stack_written,
}
