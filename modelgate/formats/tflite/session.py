"""LiteRT, keeping every tensor and with no delegate, which would hide them."""

from collections.abc import Sequence
from importlib.metadata import version

from ai_edge_litert.interpreter import Interpreter, OpResolverType

from modelgate.analysis.run.job import Job
from modelgate.analysis.run.samples import Array


class Session:
    version = version("ai-edge-litert")
    errors = (ValueError, RuntimeError)

    def load(self, job: Job) -> None:
        self._job = job
        self._interpreter = Interpreter(
            model_path=job.path,
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            experimental_preserve_all_tensors=True,
        )
        # Only a signature can start another subgraph than the first.
        self._runner = self._interpreter.get_signature_runner(job.signature) if job.graph else None
        self._shapes: list[tuple[int, ...]] | None = None

    def run(self, feed: Sequence[Array]) -> list[Array]:
        job, interpreter = self._job, self._interpreter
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
