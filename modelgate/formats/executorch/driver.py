"""The driver that runs a program in ExecuTorch, with the backends that its Python package has."""

from collections.abc import Sequence
from importlib import metadata

import numpy as np
import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job


class Driver:
    version = metadata.version("executorch")
    errors = (RuntimeError, ValueError, TypeError)

    def load(self, job: Job) -> None:
        if job.threads:
            portable_lib._unsafe_reset_threadpool(job.threads)
        data = next((file for file in job.files if file.endswith(".ptd")), None)
        self._program = Runtime.get().load_program(job.path, data_path=data)
        self._method = self._program.load_method(job.signature or "forward")
        self._job, self._has_run = job, False

    def run(self, feed: Sequence[Array]) -> list[Array]:
        # A method keeps its buffers, such as a cache, and a program keeps its methods. Samples are independent, but
        # a job on a fixed number of threads is being timed, and loading is not part of an inference.
        if self._has_run and not self._job.threads:
            self.load(self._job)
        self._has_run = True
        outputs = self._method.execute([torch.from_numpy(values) for values in feed])
        return [np.array(each.float() if getattr(each, "dtype", None) is torch.bfloat16 else each) for each in outputs]
