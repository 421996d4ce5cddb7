"""The TFLite dialect: the families, traits and shape rules of its operators."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

from modelgate.core.dialect import Dialect, Fault, Precision, Runtime
from modelgate.core.model import Graph, Op, TensorKey
from modelgate.core.operators import OTHER, Operator
from modelgate.formats.tflite import precision
from modelgate.formats.tflite.model import TfliteModel
from modelgate.formats.tflite.names import own_names
from modelgate.formats.tflite.operators import BASIC_LSTM, FLEX, OPERATORS, XNNPACK_OPERATORS
from modelgate.formats.tflite.slots import TENSOR

if TYPE_CHECKING:
    from modelgate.core.activations import Probe
    from modelgate.core.flow_writer import Formula
    from modelgate.core.shape_rules import ShapeRules
    from modelgate.core.targets import Support
    from modelgate.core.traces import Profiler

# Stored as custom operators, but LiteRT 2.4's default resolver has them.
_IN_LITERT = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify", "aeq.hadamard_rotation")
# XNNPACK, which is on by default, supplies these.
_IN_XNNPACK = (*XNNPACK_OPERATORS, "odml.scaled_dot_product_attention")
# Of the StableHLO operators, only these have a kernel there.
_STABLEHLO = (
    "ADD AND CASE COMPOSITE GATHER MAXIMUM MINIMUM MULTIPLY PAD REDUCE_WINDOW RNG_BIT_GENERATOR SCATTER SHIFT_LEFT"
).split()
_NO_KERNEL = ("CALL", "CONCAT_EMBEDDINGS", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES")


class Tflite(Dialect):
    model: TfliteModel
    name, stock_runtime, fused_activation = "tflite", "stock LiteRT", "fused_activation_function"
    runtime = Runtime("LiteRT", "ai_edge_litert", "ai-edge-litert", "modelgate.formats.tflite.driver")
    numbers_tensors, has_notes = True, False

    def describe_type(self, op_type: str) -> Operator:
        if op_type.startswith(FLEX):
            from modelgate.formats.tensorflow.operators import describe

            return describe(op_type.removeprefix(FLEX)).having("flex", "has_effects")
        row = OPERATORS.get(op_type, OTHER)
        if op_type not in self.model.custom_types:
            return row
        if op_type in XNNPACK_OPERATORS:
            return XNNPACK_OPERATORS[op_type]
        # A custom operator may take the name of a built-in one, and be anything.
        return (OTHER if row.family != "other" else row).having("has_effects", "reads_program")

    def describe(self, op: Op) -> Operator:
        is_basic = op.type == "LSTM" and op.attributes.get("kernel_type") == "BASIC"
        return BASIC_LSTM if is_basic else self.describe_type(op.type)

    def layer_names(self) -> Mapping[str, str]:
        return own_names(op for graph in self.model.graphs.values() for op in graph.ops)

    def buffer_of(self, graph: Graph, key: TensorKey) -> int:
        return int(self.model.tensor_tables[graph.name][int(key)].scalar(TENSOR.buffer, "I"))

    def in_training_mode(self, graph: Graph, op: Op) -> bool:
        from modelgate.formats.tensorflow.training import drops

        return "dropout" in self.describe(op).traits and drops(self.model, graph, op)

    def unsupported(self) -> Iterable[Op]:
        def is_missing(kind: str) -> bool:
            if kind in self.model.custom_types:
                return kind not in _IN_LITERT + _IN_XNNPACK and not (self.model.is_embedded and _is_in_micro(kind))
            return kind in _NO_KERNEL or (kind.startswith("STABLEHLO_") and kind.partition("_")[2] not in _STABLEHLO)

        return (op for _, op in self.model.find_ops(is_missing))

    def faults(self) -> Iterable[Fault]:
        newer = (kind for kind in self.model.op_counts if kind.startswith("BUILTIN_"))
        yield from (Fault(kind, "is newer than modelgate", "upgrade it", is_certain=False) for kind in newer)
        yield from super().faults()

    @property
    def trusts_stored_shapes(self) -> bool:
        """True only for an embedded model: TFLite Micro uses the stored shapes, and LiteRT computes them again."""
        return self.model.is_embedded

    def precision(self, *, unless_float: bool) -> Precision:
        found, graphs = Precision([], [], []), self.model.graphs.values()
        if not unless_float or any(tensor.quantization for graph in graphs for tensor in graph.tensors.values()):
            for graph in graphs:
                precision.classify(graph, found)
        return found

    def formulas(self) -> Callable[[Op], Formula | None]:
        from modelgate.formats.tflite.formulas import formula

        return formula

    def shape_rules(self) -> type[ShapeRules]:
        from modelgate.formats.tflite.rules import TfliteRules

        return TfliteRules

    def support(self) -> Support:
        from modelgate.formats.tflite.runtimes import support

        return support(self.model)

    def probe(self) -> Probe:
        from modelgate.formats.tflite.probe import TfliteProbe

        return TfliteProbe(self.model)

    def profiler(self) -> Profiler:
        from modelgate.formats.tflite.profiler import TfliteProfiler

        return TfliteProfiler(self.model)


def _is_in_micro(op_type: str) -> bool:
    from modelgate.formats.tflite.micro.kernels import KERNELS

    return op_type in KERNELS
