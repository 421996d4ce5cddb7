"""Reading the files that `--trace` and `--op-log` name. They are as untrusted as models."""

from __future__ import annotations

from collections.abc import Sequence

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.profiling.records import Logged, Trace
from modelgate.sources.tree import Tree


def read_traces(tree: Tree, paths: Sequence[str], model: Model) -> Trace:
    """Steps are numbered from 0, through the files in the order given."""
    traces = [_read_trace(tree, path, model) for path in paths]
    steps = [step for trace in traces for step in trace.steps]
    notes = tuple(dict.fromkeys(note for trace in traces for note in trace.notes))
    return Trace(steps, traces[0].measures, notes) if traces else Trace()


def read_op_log(tree: Tree, path: str, model: Model) -> dict[str, Logged]:
    from modelgate.profiling import tensorflow_traces

    if model.dialect != "tensorflow":
        raise ReadError(
            path, f"an OpLog describes a TensorFlow graph, and {model.path} has none", "Leave --op-log out."
        )
    return tensorflow_traces.op_log(path, _content(tree, path))


def _read_trace(tree: Tree, path: str, model: Model) -> Trace:
    if model.dialect == "tensorflow":
        from modelgate.profiling import tensorflow_traces

        return tensorflow_traces.run_metadata(path, _content(tree, path))
    if model.dialect == "onnx":
        from modelgate.profiling import onnxruntime_traces

        return onnxruntime_traces.profile(path, _content(tree, path))
    cause = f"traces are read for TensorFlow graphs and ONNX models, and {model.path} is a {model.format} file"
    raise ReadError(path, cause, "Leave --trace out.")


def _content(tree: Tree, path: str) -> bytes:
    file = tree.file(path)
    if file.size > limits.STRUCTURE_BYTES:
        cause = f"it has {file.size:,} bytes, over modelgate's limit of {limits.STRUCTURE_BYTES:,} for a trace"
        raise ReadError(path, cause, "Trace fewer runs.")
    return file.head(file.size)
