import sys

import numpy as np
import pytest

from tests.analysis.run.networks import SAMPLES, WEIGHTS, network_figures, node, save_network, save_onnx
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def read_back():
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    return lambda folder: accumulator.EventAccumulator(folder).Reload()


def test_tensorboard_reads_what_is_written(summarize, read_back):
    pytest.importorskip("onnxruntime")
    path = save_network()
    for _ in range(2):
        found = summarize(path, "--inputs", SAMPLES, "--tensorboard", "logs/run")["named"]
    events = read_back("logs/run")
    layers = ("healthy", "saturating", "dead")
    assert set(events.Tags()["histograms"]) == {*WEIGHTS, *(f"{name}/activation" for name in layers)}
    assert set(events.Tags()["scalars"]) == {"zero", "six", "saturating/sixes", *(f"{name}/zeros" for name in layers)}
    assert [event.value for event in events.Scalars("saturating/sixes")] == [network_figures()[1]["sixes"]]
    histogram, values = events.Histograms("dead_kernel")[0].histogram_value, WEIGHTS["dead_kernel"]
    figures = (histogram.min, histogram.max, histogram.num, histogram.sum, histogram.sum_squares)
    assert figures == pytest.approx((values.min(), values.max(), values.size, values.sum(), (values**2).sum()))
    assert histogram.bucket == found["dead_kernel"]["histogram"]["counts"]


def test_values_at_the_ends_of_the_range(summarize, read_back):
    stored = {"nan": np.float32([np.nan] * 2), "huge": np.float64([1e200, -1e200]), "one": np.float64(1e300)}
    summarize(save_onnx([node("Relu", ["x"], ["y"])], stored), "--tensorboard", "logs")
    events = read_back("logs")
    assert [events.Histograms(name)[0].histogram_value.num for name in ("nan", "huge")] == [0, 2]


def test_a_folder_that_cannot_be_made(run, read_back):
    done = run("summarize", save_network(), "--tensorboard", write("taken", ""))
    assert done.code == 2 and "cannot write it" in done.err


def test_without_tensorboard(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert "pip install tensorboard" in run("summarize", save_network(), "--tensorboard", "logs").err
