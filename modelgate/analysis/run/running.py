"""Running a model on samples. Nothing else in modelgate runs a model. Import this lazily: it loads NumPy."""

import importlib.util
import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.run import samples
from modelgate.analysis.run.job import Job, Tap
from modelgate.core import display, limits, progress
from modelgate.core.activations import Runtime
from modelgate.core.child import Child, RefusedError, StoppedError
from modelgate.core.errors import RunError
from modelgate.core.model import Port
from modelgate.sources.stack import on_disk


class Run:
    """Iterating runs the model on each batch of samples, and yields an array for each tap."""

    def __init__(
        self, analysis: Analysis, path: str, taps: Sequence[Tap] | None = None, inputs: Sequence[Port] | None = None
    ) -> None:
        """`path` holds the samples. By default every input is fed, and the taps are the model's outputs."""
        model = analysis.model
        self._analysis, self._runtime = analysis, runtime_of(analysis)
        if problem := missing_package(self._runtime.module, self._runtime.package):
            raise RunError(model.path, f"running it needs {self._runtime.title}, which is not installed", problem)
        self._taps = tuple((Tap(port.tensor) for port in model.outputs or ()) if taps is None else taps)
        ports = (model.inputs or ()) if inputs is None else inputs
        self._inputs = tuple(port._replace(shape=analysis.input_shapes.get(port.name, port.shape)) for port in ports)
        # Before the runtime is imported, which can take seconds.
        self.batches = samples.load(analysis.tree, path, model.path, self._inputs)
        # With its version, once it has started.
        self.runtime = self._runtime.title

    def __iter__(self) -> Iterator[list[samples.Array]]:
        model = self._analysis.model
        with (
            on_disk(self._analysis.tree, model.files) as places,
            closing(Child("modelgate.analysis.run.worker", "Worker")) as child,
            progress.track(f"running {model.path}", self.batches.runs) as advance,
        ):
            self.runtime = f"{self._runtime.title} {self._call(child, 'start', 'start', self._runtime.driver)}"
            self._call(child, "load it", "ask", "load", self._job(places))
            for feed in self.batches.feeds():
                shapes = display.listing([display.shape(values.shape) for values in feed])
                yield self._call(child, f"run it on {shapes} from {self.batches.path}", "ask", "run", feed)
                advance(1)

    def _job(self, places: dict[str, str]) -> Job:
        model, (file, place) = self._analysis.model, next(iter(places.items()))
        assert model.entry is not None
        path = os.path.normpath(os.path.join(place, os.path.relpath(model.path, file)))
        signature, graph = model.signature and model.signature.key, list(model.graphs).index(model.entry.name)
        return Job(
            path, tuple(places.values()), model.format, model.tags, signature or None, graph, self._inputs, self._taps
        )

    def _call(self, child: Child, action: str, *arguments: Any) -> Any:
        try:
            return child.call(*arguments, seconds=limits.RUNTIME_SECONDS)
        except StoppedError as error:
            raise RunError(self._analysis.model.path, f"{self._runtime.title} {error}", self._remedy()) from error
        except RefusedError as error:
            cause = f"{self.runtime} could not {action}: {error}"
            raise RunError(self._analysis.model.path, cause, self._remedy()) from error

    def _remedy(self) -> str:
        variables = [weight for weight in self._analysis.model.weights if weight.kind == "variable"]
        if variables and not any(weight.values for weight in variables):
            return "Its variables have no values: give --checkpoint, or `checkpoint` in the config."
        if unranked := [port.names[0] for port in self._inputs if port.shape is None]:
            return f"It does not say the shape of {unranked[0]}: give --input-shape, or `input-shapes` in the config."
        return (
            f"Check that the model runs in {self._runtime.title} on these samples, or upgrade {self._runtime.package}."
        )


def runtime_of(analysis: Analysis) -> Runtime:
    model = analysis.model
    if model.entry is None:
        raise RunError(model.path, f"a {model.format} file has no graph to run", "Export it to ONNX or TFLite.")
    if (probe := analysis.dialect.probe()) is None:
        raise RunError(
            model.path, f"modelgate has no runtime for the {model.format} format", "Export it to ONNX or TFLite."
        )
    return probe.runtime


def missing_package(module: str, package: str) -> str | None:
    """Returns how to install a package, if it is not there."""
    if importlib.util.find_spec(module) is not None:
        return None
    return f"Run `pip install {package}`; for pre-commit, add `additional_dependencies: [{package}]` to the hook."
