"""What `profile` and `advise` need to know of a TensorFlow graph."""

import re
from collections.abc import Iterator, Sequence

from modelgate.core.model import Graph, Op
from modelgate.core.traces import Overhead, PlacedOp, Profiler, SlowForm, text_size
from modelgate.formats.tensorflow import traces
from modelgate.sources.paths import join

_UNFUSED = ("Mul", "Rsqrt", "BatchNormWithGlobalNormalization")


class TensorFlowProfiler(Profiler):
    weights_are_operators = True
    stack_remedy = "Pass --op-log FILE, which tf.compat.v1.profiler.write_op_log writes"
    read_trace, read_op_log = staticmethod(traces.run_metadata), staticmethod(traces.op_log)

    def stored_name(self, traced: str) -> str:
        """Returns the name that a traced operator has in the file.

        TensorFlow inlines functions, and prefixes their operators with the name of the call.
        """
        return re.sub(r"^(?:(?:Stateful)?PartitionedCall(?:_\d+)?/)+", "", traced)

    def is_initial_value(self, graph: Graph, op: Op) -> bool:
        readers = graph.consumers.get(f"{op.name}:0", ())
        return "/Initializer/" in op.name or any(reader.type in ("Assign", "AssignVariableOp") for reader in readers)

    def slow_forms(self, ops: Sequence[PlacedOp]) -> Iterator[SlowForm]:
        unfused = [op.op for op in ops if _is_unfused_batch_norm(op.op)]
        remedy = "build it with fused=True to get FusedBatchNorm, or fold it into the layer before it for inference"
        yield SlowForm("unfused-batch-norm", unfused, "batch normalization runs as separate arithmetic", remedy)
        slow = [op.op for op in ops if _is_nhwc_on_gpu(op.op, op.device)]
        remedy = "use data_format NCHW, unless they run in float16 on tensor cores"
        yield SlowForm("data-layout", slow, "the layout is NHWC on a GPU", remedy)

    def overhead(self) -> Iterator[Overhead]:
        ops = (op for graph in self.model.graphs.values() for op in graph.ops)
        names = (name for op in ops for name in (op.name, *op.inputs, *op.control_inputs))
        yield text_size("names", (str(name).removesuffix(":0") for name in names))
        folder = join(self.model.path, "assets")
        yield Overhead("assets", sum(size for path, size in self.model.files.items() if path.startswith(folder)))


def _is_unfused_batch_norm(op: Op) -> bool:
    # A fused batch normalization still has separate arithmetic that updates its moving averages and initializes its
    # variables.
    aside = any(word in op.name for word in ("AssignMovingAvg", "Initializer", "gradients"))
    return op.type in _UNFUSED and not aside and bool(re.search(r"batch_?norm", op.name, re.IGNORECASE))


def _is_nhwc_on_gpu(op: Op, device: str) -> bool:
    on_gpu = "gpu" in (device or op.details.notes.get("device", "")).lower()
    # A bias add has the attribute too, but is as quick in either layout.
    return on_gpu and not op.type.startswith("BiasAdd") and op.attributes.get("data_format") == "NHWC"
