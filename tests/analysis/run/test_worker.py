"""The runtime's own process."""

import sys

import pytest

from tests.analysis.run.networks import FOLDER, SAMPLES, assert_network, node, save_onnx
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")
MODEL = FOLDER / "float.tflite"


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Puts a module of the test's own in LiteRT's place."""

    def install(code):
        write(tmp_path / "site/ai_edge_litert/__init__.py", code)
        monkeypatch.syspath_prepend(tmp_path / "site")

    return install


def test_the_current_folder_cannot_stand_in_for_the_runtime(run, monkeypatch):
    pytest.importorskip("ai_edge_litert")
    monkeypatch.setattr(sys, "path", ["", *sys.path])
    write("numpy.py", "raise SystemExit(9)")
    done = run("summarize", MODEL, "--collection", "activations", "--inputs", SAMPLES, "--format", "json")
    assert_network(done.json)
    assert done.err == ""


def test_noise_stays_out_of_the_output_and_a_sudden_end_is_a_message(run, stand_in):
    stand_in("import os; os.write(1, b'noise\\n'); os.write(2, b'out of luck\\n'); os._exit(7)")
    done = run("summarize", MODEL, "--inputs", SAMPLES)
    assert (done.code, done.out) == (2, "")
    assert "LiteRT stopped with status 7: out of luck." in done.err and "noise" not in done.err


def test_a_model_that_the_runtime_refuses(run):
    pytest.importorskip("onnxruntime")
    path = save_onnx([node("Unheard", ["x"], ["z"], domain="local"), node("Relu", ["z"], ["y"])])
    done = run("summarize", path, "--inputs", SAMPLES)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert "m.onnx: ONNX Runtime" in done.err and "could not load it" in done.err and "Unheard" in done.err


def test_a_missing_runtime_names_the_fix_for_pip_and_pre_commit(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    done = run("summarize", MODEL, "--inputs", SAMPLES)
    assert done.code == 2
    assert "pip install ai-edge-litert" in done.err and "additional_dependencies: [ai-edge-litert]" in done.err


def test_nothing_runs_without_inputs(run, monkeypatch):
    monkeypatch.setattr("subprocess.Popen", lambda *arguments, **options: pytest.fail("it ran"))
    assert run("summarize", MODEL).code == 0
    done = run("summarize", MODEL, "--collection", "activations")
    assert done.code == 2 and "--inputs" in done.err


def test_a_weights_file_cannot_be_run(run):
    done = run("summarize", FOLDER / "saved/variables/variables.index", "--inputs", SAMPLES)
    assert done.code == 2 and "has no graph to run" in done.err
