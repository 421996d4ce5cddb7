"""The classifier in fixtures/behaviour, and what its runtimes say by themselves."""

import numpy as np
import pytest

from tests.support import FIXTURES, copy, write

FOLDER = FIXTURES / "behaviour"
SAMPLES = FOLDER / "samples.npz"
IMAGES, LABELS = np.load(SAMPLES)["image"], np.load(SAMPLES)["labels"]


def needs_litert():
    pytest.importorskip("ai_edge_litert")


def scores(name):
    runtime = pytest.importorskip("onnxruntime")
    return runtime.InferenceSession(FOLDER / name).run(None, {"image": IMAGES.transpose(0, 3, 1, 2).copy()})[0]


def configure(rules, model="strokes.onnx", samples="samples.npz", more=""):
    """Puts the model in place as m.onnx or m.tflite, with its samples and a config."""
    path = put(model)
    copy(SAMPLES, "samples.npz")
    entry = f"sample-inputs: {samples}, sample-labels: labels, " if samples == "samples.npz" else ""
    entry = entry or (f"sample-inputs: {samples}, " if samples else "")
    write("modelgate.yaml", f"extends: []\nmodels:\n  - {{path: {path}, {entry}rules: {{{rules}}}}}\n{more}")


def put(model):
    return copy(FOLDER / model, f"m.{model.partition('.')[2]}")
