"""A metric is one row, in any unit; and a score is one function and one row."""

import json
import subprocess
import sys

import numpy as np
import pytest

from modelgate.core.meters import Confusion
from modelgate.core.scores import SCORES, Score
from tests.analysis.compare.models import network
from tests.gate.repos import WIDER, commit
from tests.support import write

# The rules are made from the table as they are imported, so the row is added in a process of its own.
WITH_LATENCY = """
import sys
from modelgate.analysis.metrics import METRICS, Figure, Metric
from modelgate.core.units import Unit

show = lambda seconds: f"{1000 * seconds:g} ms"
parse = lambda text: float(text.removesuffix("ms")) / 1000
SECONDS = Unit("a time", ("20 ms", "2 ms"), parse, show, show, (" s",), is_whole=False)
measure = lambda analysis: Figure(sum(weight.params for weight in analysis.model.weights) / 10_000)
METRICS["latency"] = Metric("latency", "latency", SECONDS, "the time of one inference", measure)

from modelgate import cli
sys.exit(cli.main(sys.argv[1:]))
"""
CONFIG = """
extends: []
rules: {max-latency: 50 ms, max-growth: {latency: 10%}}
totals: [{name: app, path: "*.onnx", rules: {max-latency: 60 ms, max-growth: {latency: 5 ms}}}]
"""


def modelgate(*arguments):
    return subprocess.run([sys.executable, "-c", WITH_LATENCY, *arguments], capture_output=True, text=True)


@pytest.fixture
def _grown(repo):
    network("m.onnx")
    commit(CONFIG)
    assert modelgate("check", "--save-baseline", "../baseline.json").returncode == 0
    write("../v1/m.onnx", (repo / "m.onnx").read_bytes())
    network("m.onnx", WIDER)


@pytest.mark.usefixtures("_grown")
@pytest.mark.parametrize(
    "command",
    [
        ("check", "--base", "HEAD"),
        ("check", "--baseline", "../baseline.json"),
        ("check", "--against", "../v1"),
        ("hook", "m.onnx"),
    ],
)
def test_a_metric_in_seconds_meets_every_limit_and_base(command):
    result = json.loads(modelgate(*command, "--format", "json").stdout)
    assert [finding["message"] for owner in (*result["models"], result) for finding in owner["findings"]] == [
        "78.4 ms is over the limit of 50 ms by 28.4 ms (56.8%)",
        "latency grew by 70.2 ms (856.1%), from 8.2 ms to 78.4 ms; 10% is allowed",
        "app: 78.4 ms is over the limit of 60 ms by 18.4 ms (30.7%)",
        "app: latency grew by 70.2 ms (856.1%), from 8.2 ms to 78.4 ms; 5 ms is allowed",
    ]


@pytest.mark.usefixtures("_grown")
def test_a_metric_in_seconds_is_saved_shown_and_accepted():
    modelgate("check", "--base", "HEAD", "--format", "json", "--output", "../report.json")
    for name in ("text", "markdown", "html", "junit", "sarif"):
        done = modelgate("report", "../report.json", "--format", name)
        assert (done.returncode, "78.4 ms" in done.stdout) == (1, True), name
    assert "78.4 ms" in modelgate("inspect", "m.onnx").stdout
    with open("../report.json") as stream:
        line = json.load(stream)["models"][0]["accept"]
    write("modelgate.yaml", CONFIG.replace("0 ms", "00 ms") + f"accept:\n  {line}")
    assert modelgate("check", "--base", "HEAD").returncode == 0


@pytest.mark.usefixtures("project", "in_process")
def test_a_score_is_measured_and_shown(run, monkeypatch):
    pytest.importorskip("onnxruntime")
    count = Score("positions", False, Confusion, lambda meter: meter.positions, is_share=False)
    monkeypatch.setitem(SCORES, count.name, count)
    np.savez("samples.npz", x=np.ones((2, 8), "float32"), labels=np.array([1, 2]))
    entry = "sample-inputs: samples.npz, sample-labels: labels, rules: {scores: {positions: {max: 1}}}"
    write("modelgate.yaml", f"models: [{{path: {network('a.onnx')}, {entry}}}]")
    assert "positions 2 on 2 samples is above the limit of 1" in run("check").out
