"""The driver that runs a model with LiteRT.

To tap inner tensors it keeps them all and uses no delegate, which would hide them.
"""

from collections.abc import Sequence

import ai_edge_litert
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from modelgate.analysis.run.arrays import Array
from modelgate.analysis.run.job import Job


class Driver:
    version = ai_edge_litert.__version__
    errors = (ValueError, RuntimeError)

    def load(self, job: Job) -> None:
        self._job, self._has_run, is_plain = job, False, job.wants_only_outputs
        resolver = OpResolverType.AUTO if is_plain else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        self._interpreter = Interpreter(
            model_path=job.path, experimental_op_resolver_type=resolver, experimental_preserve_all_tensors=not is_plain
        )
        # A missing kernel is only reported when the tensors are allocated.
        if all(isinstance(size, int) for port in job.inputs for size in port.shape or ()):
            self._interpreter.allocate_tensors()
        # Only a signature can start another subgraph than the first.
        self._runner = self._interpreter.get_signature_runner(job.signature) if job.graph else None
        self._shapes: list[tuple[int, ...]] | None = None

    def run(self, feed: Sequence[Array]) -> list[Array]:
        if self._job.has_state and self._has_run:
            self.load(self._job)
        job, interpreter, self._has_run = self._job, self._interpreter, True
        if self._runner:
            self._runner(**{port.names[0]: values for port, values in zip(job.inputs, feed, strict=True)})
        else:
            self._invoke(feed)
        return [interpreter.get_tensor(tap.tensor, job.graph) for tap in job.taps]

    def _invoke(self, feed: Sequence[Array]) -> None:
        interpreter, ports = self._interpreter, self._job.inputs
        if (shapes := [values.shape for values in feed]) != self._shapes:
            for port, shape in zip(ports, shapes, strict=True):
                interpreter.resize_tensor_input(port.tensor, shape)
            interpreter.allocate_tensors()
            self._shapes = shapes
        # Samples are independent, so a recurrent state must not carry over.
        interpreter.reset_all_variables()
        for port, values in zip(ports, feed, strict=True):
            interpreter.set_tensor(port.tensor, values)
        interpreter.invoke()
