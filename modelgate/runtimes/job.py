"""What passes between modelgate and the process that runs a model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from modelgate.analysis.activation_sites import Site
from modelgate.core.model import Dialect, Port, TensorKey
from modelgate.core.results.summarize import Summary, Unobserved


class Runtime(NamedTuple):
    title: str
    # To import, and to install.
    module: str
    package: str
    # The module here that drives it, with a class `Session`.
    driver: str


RUNTIMES: Mapping[Dialect, Runtime] = {
    "tflite": Runtime("LiteRT", "ai_edge_litert", "ai-edge-litert", "tflite_session"),
    "onnx": Runtime("ONNX Runtime", "onnxruntime", "onnxruntime", "onnx_session"),
    "tensorflow": Runtime("TensorFlow", "tensorflow", "tensorflow", "tensorflow_session"),
}


class Job(NamedTuple):
    runtime: Runtime
    path: str
    format: str
    files: tuple[str, ...]
    tags: tuple[str, ...]
    signature: str | None
    # The entry graph's place in the file.
    graph: int
    inputs: tuple[Port, ...]
    sites: tuple[Site, ...]
    # TFLite: each site's input and output.
    tensors: tuple[tuple[TensorKey | None, TensorKey | None], ...]
    samples: str
    # What to try if the runtime fails.
    remedy: str


class Observation(NamedTuple):
    summaries: tuple[Summary, ...] = ()
    unobserved: tuple[Unobserved, ...] = ()
    notes: tuple[str, ...] = ()
    runtime: str | None = None
    samples: int | None = None
