"""What `profile` and `advise` need to know of an ONNX model."""

import re
from collections.abc import Iterator, Sequence

from modelgate.core.model import Op
from modelgate.core.traces import Overhead, PlacedOp, Profiler, SlowForm, StackFrame, text_size
from modelgate.formats.onnx import traces

_TRACEBACK_LINE = re.compile(r'^ *File "([^"\n]*)", line (\d{1,9}), in (\S+)', re.MULTILINE)
_TORCHSCRIPT_LINE = re.compile(r"^([^\n(]+)\((\d{1,9})\): (\S+)$", re.MULTILINE)
_LAYOUT_CHANGES = ((0, 3, 1, 2), (0, 2, 3, 1))
# One at each end of the model is how an NHWC interface is kept.
_EXPECTED_TRANSPOSES = 2


class OnnxProfiler(Profiler):
    # The exporter that numbers its operators still names its weights by module.
    borrows_scopes = True
    stack_remedy = "Export it with torch.onnx.export(..., dynamo=True), and keep the nodes' metadata"
    read_trace = staticmethod(traces.profile)

    def stack(self, op: Op) -> tuple[StackFrame, ...]:
        """Returns the Python stack that PyTorch's exporters leave in a node's metadata."""
        notes = op.details.notes
        found = _TRACEBACK_LINE.findall(notes.get("pkg.torch.onnx.stack_trace", ""))
        found = found or _TORCHSCRIPT_LINE.findall(notes.get("doc_string", ""))[::-1]
        return tuple(StackFrame(file, int(line), function) for file, line, function in found)

    def numbered_ops(self) -> Sequence[Op]:
        """Returns the nodes as ONNX Runtime numbers them: those left once constants have become initializers."""
        return [op for op in self.model.main.ops if op.type != "Constant"] if self.model.main else ()

    def slow_forms(self, ops: Sequence[PlacedOp]) -> Iterator[SlowForm]:
        turns = [op for _, op, _ in ops if op.type == "Transpose" and op.attributes.get("perm") in _LAYOUT_CHANGES]
        if len(turns) > _EXPECTED_TRANSPOSES and "Conv" in self.model.op_counts:
            remedy = "export in NCHW throughout, as with tf2onnx's --inputs-as-nchw"
            yield SlowForm("data-layout", turns, "tensors are turned between NHWC and NCHW", remedy)

    def overhead(self) -> Iterator[Overhead]:
        graphs = self.model.graphs.values()
        ops = [op for graph in graphs for op in graph.ops]
        # A value's name is stored wherever it is used.
        uses = [str(key) for op in ops for key in (op.name, *op.inputs, *op.outputs) if key is not None]
        yield text_size("names", uses + [tensor.name for graph in graphs for tensor in graph.tensors.values()])
        notes = (key + text for op in ops for key, text in op.details.notes.items())
        yield text_size("doc strings and stack traces of nodes", notes)
