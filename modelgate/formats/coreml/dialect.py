"""What Core ML's operators mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.core import limits
from modelgate.core.dialect import Dialect, Precision
from modelgate.core.errors import UndecodableError
from modelgate.core.model import Graph, Op, Scaling, TensorKey, Weight
from modelgate.core.operators import Operator
from modelgate.core.targets import Obstacle, RuntimeRelease, Support, always
from modelgate.formats.common import precision
from modelgate.formats.coreml import kinds, operators
from modelgate.formats.coreml.model import CoreMlModel
from modelgate.formats.coreml.network import NetworkLayer
from modelgate.formats.coreml.program import Operation

if TYPE_CHECKING:
    from modelgate.core.flow_writer import Formula
    from modelgate.core.shape_rules import ShapeRules

_CUSTOM = ("custom", "custom_layer", "customModel")
# The FLOP formulas of a reduce layer, and of a unary one, by their modes.
_LIKE = {
    "reduce": ("mode", {0: "Sum", 1: "Mean", 9: "ArgMax"}),
    "unary": ("type", {1: "Rsqrt", 2: "Reciprocal", 3: "Pow", 5: "Log"}),
}


class CoreMl(Dialect):
    model: CoreMlModel
    # Each has a header, and is aligned.
    weight_padding = 128
    name, stock_runtime = "coreml", "Core ML"
    operators = operators.MODELS | operators.LAYERS | operators.OPERATIONS

    def describe(self, op: Op) -> Operator:
        if not isinstance(op.details, NetworkLayer):
            return self.describe_type(op.type)
        # An operation may have the same name, and other inputs.
        operator, settings = operators.LAYERS.get(op.type, self.unlisted), op.attributes
        if settings.get("isDeconvolution"):
            return operators.TRANSPOSED
        if settings.get("globalPooling"):
            return operator._replace(like="Mean")
        if op.type == "activation":
            return operator._replace(activation=settings["function"])
        if op.type in _LIKE:
            setting, formulas = _LIKE[op.type]
            return operator._replace(like=formulas.get(settings[setting]))
        return operator

    def input_scaling(self, name: str) -> tuple[float, tuple[float, ...]] | None:
        return self.model.scalers.get(name)

    def weight_files(self) -> Sequence[str]:
        return [path for path in self.model.files if path.endswith(".bin") and path != self.model.path]

    def unsupported(self) -> Iterable[Op]:
        return (op for _, op in self.model.find_ops(_CUSTOM.__contains__))

    def precision(self, *, unless_float: bool) -> Precision:
        return precision.of_products(self, "dequantize")

    def scalings(self, graph: Graph, op: Op, key: TensorKey) -> Iterator[Scaling]:
        from modelgate.analysis.weights.scales import number, spread_over, stored_weight
        from modelgate.analysis.weights.values import load

        if not isinstance(op.details, Operation) or op.inputs[0] != key or not (own := graph.tensor(key).weight):
            return
        places = op.details.places

        def argument(name: str) -> Weight:
            return stored_weight(self, graph, op.inputs[places[name][0]] if name in places else None)

        if op.type in ("constexpr_affine_dequantize", "dequantize"):
            axis = int(number(argument("axis"))) if "axis" in places else 0
            yield Scaling(argument("scale"), argument("zero_point") if "zero_point" in places else (), axis)
        elif op.type == "constexpr_blockwise_shift_scale":
            scaling = Scaling(argument("scale"), argument("offset") if "offset" in places else ())
            yield spread_over(own.shape, argument("scale").shape, scaling)
        elif op.type == "constexpr_lut_to_dense":
            palette = argument("lut")
            if "shape" in places and argument("shape").params <= limits.RANK:
                packed = max(palette.params.bit_length() - 1, 1), math.prod(load(argument("shape")).ravel().tolist())
                yield Scaling((), palette=palette, packed=packed)
            elif palette.shape[-1:] != (1,):
                raise UndecodableError("modelgate does not decode palettes of vectors")
            else:
                yield spread_over(own.shape, palette.shape[:-2], Scaling((), palette=palette))

    def support(self) -> Support:
        version = self.model.format_version or 1
        releases = [RuntimeRelease.of(f"ios {number}") for number in dict.fromkeys(("0", kinds.oldest_ios(version)))]
        remedy = "convert it with that minimum_deployment_target; before iOS 15, to a neuralnetwork"
        too_old = Obstacle(
            "specification", 1, always(f"it does not read version {version} of the specification", remedy)
        )
        remedy = "replace it, or list it in `custom-ops` if the app implements it"
        names = dict.fromkeys(
            op.attributes.get("className") or op.attributes.get("class_name") or op.type for op in self.unsupported()
        )
        custom = (Obstacle(name, 3, always(f"{name} is a custom layer", remedy), "custom") for name in names)
        return Support(releases, [too_old, *custom], is_complete=True)

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.coreml.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.formats.coreml.shapes.rules import CoreMlRules

        return CoreMlRules
