"""No flag replaces what a run reads, and no report outlives the run that it is about."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import BUDGET, commit
from tests.releases.hub import folders
from tests.support import FIXTURES, c_array, copy, link, write, zipped

pytestmark = pytest.mark.usefixtures("repo")
CONFIG = """
extends: [recommended, packs/ours.yaml]
rules: {labels: assets/names.txt}
models:
  - {path: models/m.onnx, sample-inputs: data/samples.npz}
  - {path: "vendor/*.table", opaque: true}
"""
INPUTS = "packs/ours.yaml assets/names.txt data/samples.npz vendor/a.table llm/config.json app.apk two.cc m.pt.dvc"


@pytest.fixture
def inputs():
    network("models/m.onnx")
    network("other/x.onnx")
    folders.release()
    model = (FIXTURES / "core/kws.tflite").read_bytes()
    write("app.apk", zipped({"assets/m.tflite": model}))
    write("two.cc", c_array(model, "a") + c_array(model, "b"))
    write("packs/ours.yaml", "rules: {max-params: 1M}")
    write("assets/names.txt", "a\nb\nc\nd\n")
    write("vendor/a.table", "1 2 3")
    write("m.pt.dvc", "outs: []")
    Path("data").mkdir()
    np.savez("data/samples.npz", x=np.ones((2, 8), "f"))
    commit(CONFIG)


@pytest.mark.parametrize("target", INPUTS.split())
@pytest.mark.parametrize(
    "command", ["check other/x.onnx -o", "check other/x.onnx --save-baseline", "inspect app.apk/assets/m.tflite -o"]
)
def test_nothing_that_a_run_would_read_is_replaced(inputs, run, command, target):
    before = Path(target).read_bytes()
    done = run(*command.split(), target)
    assert (done.code, Path(target).read_bytes()) == (2, before) and "not overwritten" in done.err


def test_a_file_that_a_broken_config_names_is_not_replaced(inputs, run):
    write("modelgate.yaml", CONFIG + "misspelt: 1")
    assert "not overwritten" in run("check", "-o", "assets/names.txt").err


@pytest.mark.parametrize("name", ["report.json", "assets/report.txt", "vendor/report.md"])
def test_an_earlier_report_is_replaced(inputs, run, name):
    write(name, "earlier")
    assert run("check", "models", "-o", name).code == 0 and "passed" in Path(name).read_text()


def test_the_report_and_the_baseline_need_two_paths(run):
    network("m.onnx")
    assert run("check", "-o", "b.json", "--save-baseline", "./b.json").code == 2 and not Path("b.json").exists()


def test_a_retry_fails_again(run):
    network("m.onnx")
    run("check", "--save-baseline", "b.json")
    network("m.onnx", output="z")
    assert [run("check", "--baseline", "b.json", "--save-baseline", "b.json").code for _ in range(2)] == [1, 1]
    shutil.copy(network("m.onnx", seeds="ab"), "n.onnx")
    assert "saved 2 models" in run("check", "--baseline", "b.json", "--save-baseline", "b.json").out


@pytest.mark.parametrize("mistake", [("--base", "nowhere"), ("--config", "absent.yaml"), ("--no-such-flag",)])
@pytest.mark.parametrize("kind", ["json", "html", "markdown", "junit", "text"])
def test_a_run_that_cannot_start_replaces_the_earlier_verdict(run, mistake, kind):
    network("m.onnx")
    commit()
    assert run("check", "--format", kind, "-o", "report").code == 0
    assert run("check", "--format", kind, "-o", "report", *mistake).code == 2
    text = Path("report").read_text()
    assert mistake[-1] in text and (kind != "json" or json.loads(text)["status"] == "error")


def test_a_commit_without_a_model_replaces_the_earlier_verdict(run):
    write("report.txt", "1 of 1 model failed")
    assert run("hook", write("README.md", ""), "-o", "report.txt").code == 0
    assert "failed" not in Path("report.txt").read_text()


@pytest.mark.parametrize("target", ["a.onnx", "b.tflite", "w.dat", "link", "modelgate.yaml"])
@pytest.mark.parametrize("command", ["check a.onnx -o", "check a.onnx --save-baseline", "inspect a.onnx -o"])
def test_an_output_never_replaces_a_model(repo, run, command, target):
    network("a.onnx", data="w.dat"), copy("core/kws.tflite", "b.tflite"), write("modelgate.yaml", BUDGET)
    if target == "link":
        link("b.tflite", "link")
    before = Path(target).read_bytes()
    done = run(*command.split(), target)
    assert (done.code, "not overwritten" in done.err, Path(target).read_bytes()) == (2, True, before)
    assert run(*command.split(), "out.json").code == run(*command.split(), "out.json").code == 0
