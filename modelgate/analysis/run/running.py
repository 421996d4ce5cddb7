"""Running a model on samples. Nothing else in modelgate runs a model. Import this lazily: it loads NumPy."""

import importlib.util
import itertools
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.run import samples
from modelgate.analysis.run.arrays import Array, Arrays
from modelgate.analysis.run.job import Job, Tap
from modelgate.core import display, limits, progress
from modelgate.core.activations import RANDOM
from modelgate.core.child import Child, RefusedError, StoppedError
from modelgate.core.dialect import Runtime
from modelgate.core.errors import RefusedRunError, RunError
from modelgate.core.model import Port
from modelgate.sources.paths import seen_from
from modelgate.sources.stack import on_disk

_CHUNK_SECONDS, _CHUNK_BYTES = 0.1, 2**20


class Run:
    """One session of a model in its runtime. Iterating runs each batch of samples, and yields an array for each tap."""

    def __init__(
        self,
        analysis: Analysis,
        batches: samples.Batches,
        taps: Sequence[Tap] | None = None,
        runs: Sequence[int] | None = None,
    ) -> None:
        """Prepares to run a model on batches.

        `taps` are the tensors to return, by default its outputs. By default all the batches are run.
        """
        self._analysis, self._runtime, self.batches, self._runs = analysis, installed_runtime(analysis), batches, runs
        self._taps = tuple((Tap(port.tensor) for port in analysis.model.outputs or ()) if taps is None else taps)
        self._inputs = tuple(column.port for column in batches.columns)
        # The runtime's name, which gains its version once it has started.
        self.runtime = self._runtime.title

    def __iter__(self) -> Iterator[list[Array]]:
        model, source = self._analysis.model, self.batches.arrays.path
        with (
            closing(new_worker()) as child,
            progress.track(f"running {model.path}", self.batches.runs) as advance,
            self.loaded(child),
        ):
            feeds, size = self.batches.feeds(self._runs), 1
            while chunk := list(itertools.islice(feeds, size)):
                started, shapes = (
                    time.monotonic(),
                    display.listing([display.shape(values.shape) for values in chunk[0]]),
                )
                # The runtime may refuse our random inputs and not the model.
                refusal = RunError if source == RANDOM else RefusedRunError
                answers = self.call(child, f"run it on {shapes} from {source}", "ask", "run", chunk, refusal=refusal)
                # Quick runs go to the child many at a time.
                held = sum(getattr(array, "nbytes", 0) for arrays in (*chunk, *answers) for array in arrays)
                size *= 2 if time.monotonic() - started < _CHUNK_SECONDS and held < _CHUNK_BYTES and size < 256 else 1
                yield from answers
                advance(len(chunk))

    @contextmanager
    def loaded(self, child: Child, threads: int = 0) -> Iterator[Job]:
        """Loads the model in a worker, and keeps its files on disk until the block ends."""
        with on_disk(self._analysis.tree, self._analysis.model.files) as places:
            job = self._job(places)._replace(threads=threads)
            self.runtime = f"{self._runtime.title} {self.call(child, 'start', 'start', self._runtime.driver)}"
            self.call(child, "load it", "ask", "load", [job], refusal=RefusedRunError)
            yield job

    def _job(self, places: dict[str, str]) -> Job:
        model, (file, place) = self._analysis.model, next(iter(places.items()))
        # A lone C array goes by its source file, which is no file of the model.
        is_array = model.path in self._analysis.tree.containers(file)
        path = place if is_array else os.path.normpath(os.path.join(place, seen_from(model.path, file)))
        signature = model.signature and model.signature.key
        graph = list(model.graphs).index(model.entry.name) if model.entry else 0
        return Job(
            path,
            files=tuple(places.values()),
            format=model.format,
            tags=model.tags,
            signature=signature or None,
            graph=graph,
            inputs=self._inputs,
            taps=self._taps,
            has_state=bool(self._analysis.dialect.types_with("makes_state")),
        )

    def call(self, child: Child, action: str, *arguments: Any, refusal: type[RunError] = RunError) -> Any:
        """Calls the worker, and turns its failure into this model's error."""
        try:
            return child.call(*arguments, seconds=limits.RUNTIME_SECONDS)
        except StoppedError as error:
            raise RunError(self._analysis.model.path, f"{self._runtime.title} {error}", self._remedy()) from error
        except RefusedError as error:
            cause = f"{self.runtime} could not {action}: {error}"
            raise refusal(self._analysis.model.path, cause, self._remedy()) from error

    def _remedy(self) -> str:
        variables = [weight for weight in self._analysis.model.weights if weight.kind == "variable"]
        if variables and not any(weight.values for weight in variables):
            return "Its variables have no values: give --checkpoint, or `checkpoint` in the config."
        if unranked := [port.names[0] for port in self._inputs if port.shape is None]:
            return f"It does not say the shape of {unranked[0]}: give --input-shape, or `input-shapes` in the config."
        return (
            f"Check that the model runs in {self._runtime.title} on these samples, or upgrade {self._runtime.package}."
        )


def new_worker() -> Child:
    return Child("modelgate.analysis.run.worker", "Worker")


def with_ports(analysis: Analysis) -> Analysis:
    """Returns a model as its runtime takes it. A booster, which has no graph, takes a table and gives a prediction."""
    return analysis.once(_as_table_function) if analysis.format.runtime and not analysis.model.inputs else analysis


def _as_table_function(analysis: Analysis) -> Analysis:
    width = analysis.model.tabular.feature_count if analysis.model.tabular else None
    table = Port("features", "float64", (None, width), tensor="features")
    model = replace(analysis.model, inputs=(table,), outputs=(Port("prediction", None, None, tensor="prediction"),))
    return Analysis(model, analysis.format, analysis.tree)


def open_samples(analysis: Analysis, path: str, others: Sequence[Analysis] = ()) -> Arrays:
    if path != RANDOM:
        return Arrays.of(analysis.tree.file(path))
    from modelgate.analysis.run.random_inputs import generate

    return generate(analysis, others)


def sized(analysis: Analysis, ports: Sequence[Port]) -> list[Port]:
    return [port._replace(shape=analysis.input_shapes.get(port.name, port.shape)) for port in ports]


def installed_runtime(analysis: Analysis) -> Runtime:
    runtime = runtime_of(analysis)
    if problem := missing_package(runtime.module, runtime.package):
        raise RunError(analysis.model.path, f"running it needs {runtime.title}, which is not installed", problem)
    return runtime


def runtime_of(analysis: Analysis) -> Runtime:
    model = analysis.model
    if runtime := analysis.format.runtime or (model.entry and analysis.dialect.runtime):
        return runtime
    measure = "Measure it where it runs, and give the numbers as `measurements` for the rule `scores`."
    if model.entry is None:
        raise RunError(model.path, f"a {model.format} file has no graph to run", f"{measure} Or export it to ONNX.")
    raise RunError(model.path, f"modelgate has no runtime for the {model.format} format", measure)


def missing_package(module: str, package: str) -> str | None:
    """Returns how to install a package, if it is not there."""
    if importlib.util.find_spec(module) is not None:
        return None
    return f"Run `pip install {package}`; for pre-commit, add `additional_dependencies: [{package}]` to the hook."
