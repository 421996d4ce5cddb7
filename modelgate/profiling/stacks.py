"""The Python stacks that PyTorch's exporters leave on ONNX nodes."""

from __future__ import annotations

import re

from modelgate.core.model import Op
from modelgate.profiling.records import Frame

_TRACEBACK_LINE = re.compile(r'^ *File "([^"\n]*)", line (\d{1,9}), in (\S+)', re.MULTILINE)
_TORCHSCRIPT_LINE = re.compile(r"^([^\n(]+)\((\d{1,9})\): (\S+)$", re.MULTILINE)


def exported_stack(op: Op) -> tuple[Frame, ...]:
    """The outermost call first."""
    notes = op.details.notes
    found = _TRACEBACK_LINE.findall(notes.get("pkg.torch.onnx.stack_trace", ""))
    found = found or _TORCHSCRIPT_LINE.findall(notes.get("doc_string", ""))[::-1]
    return tuple(Frame(file, int(line), function) for file, line, function in found)
