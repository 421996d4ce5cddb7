"""PyTorch's operators, XNNPACK's, and the backends' calls. Every shape is stored."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

from modelgate.core.causes import Cause
from modelgate.core.dialect import Precision, Runtime
from modelgate.core.dtypes import is_float, is_integer
from modelgate.core.facts import Fact, Frame, Inferred, Step, known_elements, known_sizes, whole
from modelgate.core.flow_writer import Formula
from modelgate.core.model import Op
from modelgate.core.operators import OTHER, PLAIN_CALL, Operator, activations, alike, with_traits
from modelgate.core.shape_rules import Call, Region, ShapeRules
from modelgate.core.tables import each
from modelgate.formats.common import aten
from modelgate.formats.executorch.method import Instruction
from modelgate.formats.executorch.xnnpack import BACKEND

_XNNPACK = with_traits(
    {
        **each("XNNConv2d XNNDepthwiseConv2d", Operator("convolution", (1,), (2,))),
        "XNNConvTranspose2d": Operator("transposed_convolution", (1,), (2,)),
        "XNNFullyConnected": Operator("matrix_product", (1,), (2,)),
        "XNNBatchMatrixMultiply": Operator("matrix_product", (1,)),
        "XNNScaledDotProductAttention": Operator("attention"),
        **alike("arithmetic", "Add Subtract=Sub Multiply=Mul Div=RealDiv Maximum Minimum Negate=Neg Square Log", "XNN"),
        **alike("arithmetic", "ReciprocalSquareRoot=Rsqrt", "XNN"),
        **alike("pooling", "AvgPooling2d=AvgPool MaxPooling2d=MaxPool GlobalAvgPooling2d=Mean", "XNN"),
        **alike("softmax", "Softmax", "XNN"),
        **activations("Sigmoid Tanh Gelu ELU PReLU LeakyReLU=leaky_relu Hardswish=hard_swish", "XNN"),
        "XNNClamp": Operator("activation"),
        "XNNConvert": Operator("quantization"),
    },
    {"copies": "XNNCopy", "transposes": "XNNStaticTranspose", "reshapes": "XNNStaticReshape"},
)
_OTHER_BACKEND = Operator("opaque").having("backend", "compiled", "hides_weights")
_XNNPACK_CALL = PLAIN_CALL.having("backend")
# Of the kernels for language models, which come with the runtime, those that multiply nothing.
_CACHE_UPDATES = ("llama::update_cache", "llama::update_quantized_cache")
# The stored shape completes this, unless other input sizes are given.
_AS_STORED = Fact(cause=Cause("the program stores its shapes for its own input sizes only", "export it at these sizes"))


class ExecuTorch(aten.Aten):
    name, stock_runtime = "executorch", "ExecuTorch's own kernels"
    runtime = Runtime("ExecuTorch", "executorch", "executorch", "modelgate.formats.executorch.driver")

    def describe_type(self, op_type: str) -> Operator:
        if op_type.startswith("XNN"):
            return _XNNPACK.get(op_type, OTHER)
        if "::" not in op_type:
            return _XNNPACK_CALL if op_type == BACKEND else _OTHER_BACKEND
        return OTHER.having("has_effects") if op_type.startswith(_CACHE_UPDATES) else aten.describe(op_type)

    def unsupported(self) -> Iterable[Op]:
        found = self.model.find_ops(
            lambda kind: "::" in kind and not (aten.is_stock(kind) or kind.startswith("llama::"))
        )
        return (op for _, op in found)

    def precision(self, *, unless_float: bool) -> Precision:
        found = Precision([], [], [])
        for graph in self.model.graphs.values():
            for op in graph.ops:
                operator = self.describe(op)
                if operator.moves_only or operator.family in ("call", "opaque"):
                    continue
                inputs, outputs = (
                    [graph.tensor(key) for key in side if key is not None] for side in (op.inputs, op.outputs)
                )
                if any(is_float(tensor.dtype) for tensor in outputs):
                    is_hybrid = operator.has_macs and any(
                        tensor.weight and is_integer(tensor.dtype) for tensor in inputs
                    )
                    (found.hybrid if is_hybrid else found.floating).append(op)
                elif any(tensor.quantization for tensor in outputs):
                    found.integer.append(op)
        return found

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.executorch.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        return _Rules


class _Rules(aten.AtenRules):
    def infer(self, step: Step, frame: Frame) -> Inferred:
        if isinstance(step.op.details, Instruction):
            seen = zip_longest(step.inputs, step.op.details.shapes)
            step.inputs = [
                fact._replace(shape=whole(shape)) if fact and fact.shape and shape else fact for fact, shape in seen
            ]
        return [_AS_STORED] * len(step.op.outputs)

    def infer_call(self, step: Step, operator: Operator, call: Call) -> list[Fact]:
        # A blob may have its own order of axes for its arguments, so it goes by its own shapes.
        step.frames = (call(step.op.calls[0], (), None),)
        return [_AS_STORED] * len(step.op.outputs)

    def regions(self, frame: Frame, steps: Sequence[Step]) -> list[Region]:
        top, found = Region(), []
        for step in steps:
            region = top
            if isinstance(step.op.details, Instruction):
                for _, _, jump, side in step.op.details.sides:
                    loop = f"that ends at instruction {jump}" if side is None else None
                    region = region.enter(jump, side or 0, loop, None if loop or region.times is None else 1)
            found.append(region)
        return found

    def macs(self, step: Step, operator: Operator) -> int | None:
        if not (step.op.type.startswith("XNN") and operator.family.endswith("convolution")):
            return super().macs(step, operator)
        image = step.result if operator.family == "convolution" else step[0]
        return math.prod(known_sizes(image)[:3]) * known_elements(step[1])

    def window(self, step: Step) -> int:
        if not step.op.type.startswith("XNN"):
            return super().window(step)
        return step.typed("pooling_height", int) * step.typed("pooling_width", int)
