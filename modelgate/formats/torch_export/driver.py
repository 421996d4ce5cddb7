"""The driver that runs an exported program in PyTorch, on the CPU."""

import os
from collections.abc import Iterator, Sequence
from pickle import UnpicklingError

# Otherwise PyTorch falls back to running whatever a pickle in the archive names.
os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"

import torch
from torch.export.graph_signature import ConstantArgument, InputKind
from torch.export.passes import move_to_device_pass
from torch.utils import _pytree as pytree

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job


class Driver:
    version = str(torch.__version__)
    errors = (RuntimeError, ValueError, TypeError, AssertionError, IndexError, KeyError, UnpicklingError)

    def load(self, job: Job) -> None:
        if job.signature not in (None, "model"):
            raise ValueError(f"torch.export.load gives only the program called model, and not {job.signature}")
        if job.threads:
            torch.set_num_threads(job.threads)
        with open(job.path, "rb") as file:
            self._program = move_to_device_pass(torch.export.load(file), "cpu")
        self._module = self._program.module()
        self._arguments = [
            it.arg for it in self._program.graph_signature.input_specs if it.kind == InputKind.USER_INPUT
        ]
        # A program that is not decomposed changes its buffers in place, and does not list them as changed.
        self._buffers = [(buffer, buffer.clone()) for buffer in self._module.buffers()]

    def run(self, feed: Sequence[Array]) -> list[Array]:
        tensors = map(torch.from_numpy, feed)
        leaves = [each.value if isinstance(each, ConstantArgument) else next(tensors) for each in self._arguments]
        positional, named = pytree.tree_unflatten(leaves, self._program.call_spec.in_spec)
        with torch.no_grad():
            # Samples are independent, so what one wrote must not reach the next.
            for buffer, first in self._buffers:
                buffer.copy_(first)
            outputs = [each for each in pytree.tree_leaves(self._module(*positional, **named)) if torch.is_tensor(each)]
            return [(each.float() if each.dtype is torch.bfloat16 else each).numpy().copy() for each in outputs]

    def profile(self, job: Job, feed: Sequence[Array], runs: int) -> Iterator[tuple[str, float]]:
        with torch.autograd.profiler.profile() as profiler:
            for _ in range(runs):
                self.run(feed)
        return ((op.name, op.cpu_time_total / 1e6) for op in profiler.function_events if op.cpu_parent is None)
