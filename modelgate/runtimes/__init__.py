"""Running a model on samples, to see its activations. Nothing else in modelgate runs a model.

The runtime gets a process of its own, so that neither its log nor its crash reaches the user's output.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import IO

from modelgate.analysis.activation_sites import Site, inputs_needed
from modelgate.analysis.metrics import Analysis
from modelgate.core import display, progress
from modelgate.core.errors import ModelgateError
from modelgate.core.model import Model, Port
from modelgate.core.results.summarize import Unobserved
from modelgate.runtimes.job import RUNTIMES, Job, Observation, Runtime

# The worker sees the modules that we see, and none from the current folder, which may be the model's.
_START = "import sys; sys.path[:] = sys.argv[1:]; from modelgate.runtimes.worker import main; main()"
_LOG_TAIL = 2000


def observe(analysis: Analysis, sites: Sequence[Site], samples: str) -> Observation:
    model = analysis.model
    if model.dialect is None or model.entry is None:
        raise ModelgateError(f"{model.path}: a {model.format} file has no graph to run. Export it to ONNX or TFLite.")
    hidden = tuple(Unobserved(site.name, site.hidden) for site in sites if site.hidden)
    visible = tuple(site for site in sites if not site.hidden)
    if not visible:
        return Observation(unobserved=hidden)
    runtime = RUNTIMES[model.dialect]
    require(runtime.module, runtime.package, f"{model.path}: running it needs {runtime.title}")
    if not all(map(os.path.isfile, model.files)):
        raise ModelgateError(f"{model.path}: only a model on disk can be run. Download it or check it out.")
    ports = [
        port._replace(shape=analysis.input_shapes.get(port.name, port.shape)) for port in inputs_needed(model, visible)
    ]
    ends = [model.entry.ops[site.path[0]] for site in visible]
    job = Job(
        runtime=runtime,
        path=model.path,
        format=model.format,
        files=tuple(model.files),
        tags=model.tags,
        signature=model.signature.key if model.signature else None,
        graph=list(model.graphs).index(model.entry.name),
        inputs=tuple(ports),
        sites=visible,
        tensors=tuple((op.inputs[0], op.outputs[0]) for op in ends) if model.dialect == "tflite" else (),
        samples=samples,
        remedy=_remedy(model, ports, runtime),
    )
    seen = _in_own_process(job)
    return seen._replace(unobserved=hidden + seen.unobserved)


def _remedy(model: Model, ports: Sequence[Port], runtime: Runtime) -> str:
    if any(weight.kind == "variable" for weight in model.weights) and not any(
        f.endswith(".index") for f in model.files
    ):
        return "Its variables have no values: give --checkpoint, or `checkpoint` in the config."
    if unranked := [port.names[0] for port in ports if port.shape is None]:
        return f"It does not say the shape of {unranked[0]}: give --input-shape, or `input-shapes` in the config."
    return f"Check that the model runs in {runtime.title} on these samples, or upgrade {runtime.package}."


def require(module: str, package: str, need: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ModelgateError(
            f"{need}, which is not installed. Run `pip install {package}`; "
            f"for pre-commit, add `additional_dependencies: [{package}]` to the hook."
        )


def _in_own_process(job: Job) -> Observation:
    command = [sys.executable, "-c", _START, *filter(None, sys.path)]
    with tempfile.TemporaryFile() as log:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as worker:
            assert worker.stdin and worker.stdout
            try:
                answer = _converse(job, worker.stdin, worker.stdout)
            except BaseException:
                worker.kill()
                raise
        if isinstance(answer, ModelgateError):
            raise answer
        if answer is None:
            raise ModelgateError(_crash(job, worker.returncode, log))
        return answer


def _converse(job: Job, requests: IO[bytes], answers: IO[bytes]) -> Observation | ModelgateError | None:
    """The worker sends the number of runs, then a 1 after each, then the outcome. None if it died first."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        with requests:
            pickle.dump(job, requests)
        answer: int | Observation | ModelgateError = pickle.load(answers)
        with progress.track(f"running {job.path}", answer if isinstance(answer, int) else 0) as advance:
            while isinstance(answer, int):
                answer = pickle.load(answers)
                advance(1)
        return answer
    return None


def _crash(job: Job, status: int, log: IO[bytes]) -> str:
    log.seek(max(log.seek(0, os.SEEK_END) - _LOG_TAIL, 0))
    lines = log.read().decode(errors="replace").strip().splitlines()
    how = f"signal {-status}" if status < 0 else f"status {status}"
    words = f": {display.shorten(lines[-1], 300)}" if lines else ""
    return f"{job.path}: {job.runtime.title} stopped with {how}{words}. {job.remedy}"
