"""The driver that runs a model in OpenVINO, on the CPU."""

import sys
from collections.abc import Iterator, Sequence

# Importing OpenVINO reports to its makers unless this package is missing. Only a child process imports this module.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

from modelgate.analysis.run.arrays import Array  # noqa: E402
from modelgate.analysis.run.job import Job  # noqa: E402


class Driver:
    version = openvino.__version__.partition("-")[0]
    errors = (RuntimeError, ValueError, TypeError)

    def load(self, job: Job, is_profiled: bool = False) -> None:
        # By default some processors compute in half precision, so that outputs would depend on the runner.
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": job.threads, "PERF_COUNT": is_profiled}
        self._request = openvino.Core().compile_model(job.path, "CPU", settings).create_infer_request()

    def run(self, feed: Sequence[Array]) -> list[Array]:
        self._request.reset_state()
        return list(self._request.infer(list(feed)).to_tuple())

    def profile(self, job: Job, feed: Sequence[Array], runs: int) -> Iterator[tuple[str, float]]:
        self.load(job, is_profiled=True)
        for _ in range(runs):
            self.run(feed)
        # It keeps each operator's mean.
        return ((op.node_type, op.real_time.total_seconds() * runs) for op in self._request.profiling_info)
