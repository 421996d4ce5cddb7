"""This module tells which releases of TensorFlow Lite and LiteRT load a model."""

from collections.abc import Iterator
from functools import partial

from modelgate.core import display
from modelgate.core.model import Tensor
from modelgate.core.targets import Obstacle, Support, always
from modelgate.formats.common.releases import ReleaseTable, table_of
from modelgate.formats.tflite.model import Code, TfliteModel
from modelgate.formats.tflite.operators import FLEX

_OLDER_CONVERTER = "convert it with the TensorFlow release of that runtime"
# Advice for an operator version that is too new, where the converter has a better way than upgrading the runtime.
_REMEDIES = {
    ("FULLY_CONNECTED", 12): "set converter._experimental_disable_per_channel_quantization_for_dense_layers = True, "
    "or quantize it fully to int8",
    ("STABLEHLO_COMPOSITE", 1): "convert it without composites, so that their decompositions take their place",
}


def support(model: TfliteModel) -> Support:
    table = table_of("tflite")
    found = (*_of_codes(table, model), *_of_tensors(table, model))
    return Support(table.releases, [obstacle for obstacle in found if obstacle.stops])


def _of_codes(table: ReleaseTable, model: TfliteModel) -> Iterator[Obstacle]:
    """Yields the built-in operator versions that a runtime lacks.

    Every listed operator must resolve, even if unused.
    """
    for code in dict.fromkeys(model.codes):
        kind = display.shorten(code.type)
        if not code.is_custom and not code.type.startswith(FLEX):
            explain = partial(_too_new, table, code, code.type in model.op_counts)
            yield Obstacle(code.type, table.lacking(code.type, str(code.version)), explain)
        elif code.type in model.op_counts and code.is_custom:
            words = (
                f"the custom operator {kind} is not registered",
                "replace it, or list it in `custom-ops` if the app adds it",
            )
            yield Obstacle(code.type, table.lacking("custom", code.type), always(*words), "custom")
        elif code.type in model.op_counts:
            words = f"{kind} needs the Flex delegate", "rewrite the layer, or set `flex: true` if the app links it"
            yield Obstacle(code.type, table.every, always(*words), "flex")


def _too_new(table: ReleaseTable, code: Code, is_used: bool, release: int) -> tuple[str, str]:
    newest = table.highest(code.type, release)
    what = f"it has {code.type} up to version {newest}, not {code.version}" if newest else f"it has no {code.type}"
    if not is_used:
        return f"{what}, which the file lists but does not use", "remove that entry from its operator codes"
    return what, _REMEDIES.get((code.type, code.version), _OLDER_CONVERTER if table[code.type] else "replace the layer")


def _of_tensors(table: ReleaseTable, model: TfliteModel) -> Iterator[Obstacle]:
    tensors = [tensor for graph in model.graphs.values() for tensor in graph.tensors.values()]
    for dtype in dict.fromkeys(filter(None, (tensor.dtype for tensor in tensors))):
        yield Obstacle(dtype, table.lacking("dtype", dtype), always(f"it has no type {dtype}", "use a wider type"))
    if invalid := next(filter(_has_misplaced_scales, tensors), None):
        what = f"the scales of {display.shorten(invalid.name)} are along an axis that it lacks, or of another number"
        yield Obstacle("quantized_dimension", table.every, always(what, "convert it again"))


def _has_misplaced_scales(tensor: Tensor) -> bool:
    own, shape = tensor.quantization, tensor.stored_shape
    if not own or not len(own.scales) or not shape:
        return False
    return not 0 <= own.axis < len(shape) or len(own.scales) not in (1, shape[own.axis])
