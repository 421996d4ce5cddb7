"""This module reads the files that `--trace` and `--op-log` name. They are as untrusted as models."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from modelgate.analysis.analysis import Analysis
from modelgate.core import limits
from modelgate.core.errors import OutOfMemoryError, ReadError
from modelgate.core.traces import Logged, Trace
from modelgate.sources.tree import Tree

T = TypeVar("T")


def read_traces(analysis: Analysis, paths: Sequence[str]) -> Trace:
    """Reads several trace files as one trace, whose steps are numbered from 0 through the files in order."""
    traces = [_read_trace(analysis, path) for path in paths]
    steps = [step for trace in traces for step in trace.steps]
    notes = tuple(dict.fromkeys(note for trace in traces for note in trace.notes))
    return Trace(steps, traces[0].measures, notes) if traces else Trace()


def read_op_log(analysis: Analysis, path: str) -> dict[str, Logged]:
    if read := analysis.dialect.profiler().read_op_log:
        return _parsed(read, analysis.tree, path)
    cause = f"an OpLog describes a TensorFlow graph, and {analysis.model.path} has none"
    raise ReadError(path, cause, "Leave --op-log out.")


def _read_trace(analysis: Analysis, path: str) -> Trace:
    if read := analysis.dialect.profiler().read_trace:
        return _parsed(read, analysis.tree, path)
    model = analysis.model
    cause = f"traces are read for TensorFlow graphs and ONNX models, and {model.path} is a {model.format} file"
    raise ReadError(path, cause, "Leave --trace out.")


def _parsed(parse: Callable[[str, bytes], T], tree: Tree, path: str) -> T:
    file = tree.file(path)
    if file.size > limits.STRUCTURE_BYTES:
        cause = f"it has {file.size:,} bytes, over modelgate's limit of {limits.STRUCTURE_BYTES:,} for a trace"
        raise ReadError(path, cause, "Trace fewer runs.")
    try:
        return parse(path, file.head(file.size))
    except MemoryError as error:
        raise OutOfMemoryError(path) from error
