"""Runs a model in ONNX Runtime: as it is by default, or for inner tensors unoptimized and on a copy."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

# ONNX Runtime reads this as it is imported. Only a child process of modelgate's imports this module.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from onnxruntime.capi import onnxruntime_pybind11_state as native

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job
from modelgate.core.errors import ReadError

# They have no base class of their own.
_NATIVE_ERRORS = [var for var in vars(native).values() if isinstance(var, type) and issubclass(var, Exception)]


class Driver:
    version = onnxruntime.__version__
    errors = (ValueError, RuntimeError, ReadError, *_NATIVE_ERRORS)

    def load(self, job: Job, profile_to: str | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = job.threads
        if profile_to:
            options.enable_profiling, options.profile_file_prefix = True, profile_to
        self._ports, self._tapped = job.inputs, [str(tap.tensor) for tap in job.taps]
        source: str | bytes = job.path
        if not job.wants_only_outputs:
            from modelgate.formats.onnx.exposing import exposed

            source, self._tapped = exposed(job)
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            folder = os.path.dirname(os.path.abspath(job.path))
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        self._names = list(dict.fromkeys(self._tapped))
        # Another model may be running beside this one.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry("session.load_model_format", job.format.upper())
        self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])

    def run(self, feed: Sequence[Array]) -> list[Array]:
        given = {port.name: values for port, values in zip(self._ports, feed, strict=True)}
        found = dict(zip(self._names, self._session.run(self._names, given), strict=True))
        return [found[name] for name in self._tapped]

    def profile(self, job: Job, feed: Sequence[Array], runs: int) -> Iterator[tuple[str, float]]:
        from modelgate.formats.onnx import traces

        with tempfile.TemporaryDirectory(prefix="modelgate-") as folder:
            self.load(job, os.path.join(folder, "profile"))
            for _ in range(1 + runs):
                self.run(feed)
            trace = traces.profile(job.path, Path(self._session.end_profiling()).read_bytes())
        return ((record.type, record.amounts["micros"] / 1e6) for step in trace.steps[1:] for record in step)
