"""The rules that run a model."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import modelgate
from modelgate.analysis.run import worker
from modelgate.core import limits
from tests.analysis.behaviour.strokes import FOLDER, IMAGES, LABELS, SAMPLES, configure, needs_litert, put
from tests.analysis.run.networks import node, save_onnx
from tests.gate.repos import commit
from tests.support import copy, git, write

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.usefixtures("repo")
DRIFT = "output-drift: {min-top1-agreement: 95%}"
ALL = f"runs: error, {DRIFT}, min-accuracy: {{limit: 90%, max-drop: 2%}}"


@pytest.fixture
def loads(in_process, monkeypatch):
    """The files that a runtime was given."""
    found, ask = [], worker.Worker.ask

    def noting(self, method, arguments):
        found.extend(job.path for job in arguments if method == "load")
        return ask(self, method, arguments)

    monkeypatch.setattr(worker.Worker, "ask", noting)
    return found


def test_a_healthy_retraining_passes_and_each_side_is_loaded_once(check, run, loads):
    configure(ALL)
    commit()
    put("retrained.onnx")
    assert (check("--base", "HEAD", "--strict").code, len(loads)) == (0, 2)
    comment = run("check", "--base", "HEAD", "--format", "markdown").out
    assert (
        "| ✅ | `accuracy` | 100.0% → 100.0% | min 90%, max-drop 2% |" in comment and "fine-tuned throughout" in comment
    )


def test_a_broken_one_fails_with_its_cause_until_it_is_accepted(check, loads):
    configure(DRIFT)
    commit()
    put("relabelled.onnx")
    done = check("--base", "HEAD")
    assert (done.code, done.rules) == (1, [("output-drift", "error", "violation")])
    assert "classes in another order" in done.findings[0]["details"][0]
    configure(DRIFT, "relabelled.onnx", more=f"accept:\n  {done.models['m.onnx']['accept']}\n")
    assert check("--base", "HEAD", "--strict").code == 0


def test_nothing_runs_unless_a_rule_asks_about_something_new(check, loads):
    configure(DRIFT)
    commit()
    assert check("--base", "HEAD").code == 0
    configure("max-params: 1M", "relabelled.onnx")
    assert (check("--base", "HEAD").code, loads) == (0, [])


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_the_base_and_the_samples_may_be_lfs_objects(check, loads):
    git("lfs", "install", "--local", "--skip-repo")
    git("lfs", "track", "*.onnx", "*.npz")
    configure(DRIFT)
    commit()
    put("relabelled.onnx")
    write("samples.npz", git("cat-file", "blob", "HEAD:samples.npz") + "\n")
    assert check("--base", "HEAD").rules == [("output-drift", "error", "violation")]


def test_a_baseline_keeps_the_outputs(check, loads, monkeypatch):
    configure(ALL)
    monkeypatch.setattr(limits, "SAVED_OUTPUT_BYTES", 100 * 4 * 4)
    assert check("--save-baseline", "b.json").code == 0
    put("retrained.onnx")
    done = check("--baseline", "b.json")
    assert done.code == 0 and "the first 100 samples only" in json.dumps(done.json)
    put("relabelled.onnx")
    assert ("output-drift", "error", "violation") in check("--baseline", "b.json").rules


def test_a_baseline_without_outputs_or_for_other_samples_is_unchecked(check, loads):
    configure("max-params: 1M")
    check("--save-baseline", "without.json")
    configure(DRIFT)
    check("--save-baseline", "other.json")
    put("retrained.onnx")
    np.savez("samples.npz", image=IMAGES[::-1], labels=LABELS[::-1])
    for baseline in ("without.json", "other.json"):
        (finding,) = check("--baseline", baseline).findings
        assert finding["kind"] == "unchecked" and "Save the baseline again" in finding["message"]


@pytest.mark.parametrize(("model", "code"), [("strokes.onnx", 0), ("flattened_first.onnx", 1)])
@pytest.mark.parametrize("truth", ["outputs.npz", "float.tflite"])
def test_parity(check, loads, model, code, truth):
    needs_litert()
    configure(f"output-parity: {{with: {truth}, max-abs-error: 0.001}}", model)
    copy(FOLDER / truth, truth)
    done = check("m.onnx")
    assert (done.code, done.rules) == (code, [("output-parity", "error", "violation")] * code)


def test_the_hook_follows_the_twin_and_the_samples(check, loads):
    configure("output-parity: outputs.npz", "relabelled.onnx")
    copy(FOLDER / "outputs.npz", "outputs.npz")
    commit()
    assert [check(path, command="hook").code for path in ("outputs.npz", "samples.npz")] == [1, 1]


def test_accuracy_and_its_fall(check, loads):
    configure("min-accuracy: {max-drop: 2%}")
    assert [each["rule"] for each in check().models["m.onnx"]["skipped"]] == ["min-accuracy"]
    commit()
    put("relabelled.onnx")
    assert "by more than the 2% allowed" in check("--base", "HEAD").findings[0]["message"]
    configure("min-accuracy: {limit: 90%, max-drop: 2%}", "relabelled.onnx")
    done = check()
    assert "is below the limit of 90%" in done.findings[0]["message"] and "only its limit applies" in str(done.json)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("Sub", ["x", "x"], ["y"])], "its output is constant"),
        ([node("Neg", ["x"], ["n"]), node("Sqrt", ["n"], ["y"])], "NaN or infinite"),
        ([node("Unheard", ["x"], ["y"], domain="local")], "could not load it"),
    ],
)
def test_runs(loads, nodes, words):
    (model,) = modelgate.check(save_onnx(nodes), {"extends": [], "rules": {"runs": "error"}}).models
    (finding,) = model.findings
    assert finding.kind == "violation" and words in finding.message


def test_an_output_of_text_is_unchecked(check, loads):
    import onnx

    model = onnx.load(save_onnx([node("Cast", ["x"], ["text"], to=8), node("Relu", ["x"], ["y"])]))
    model.graph.output.add(name="text")
    onnx.save(model, "m.onnx")
    write("modelgate.yaml", "models: [{path: m.onnx, sample-inputs: random, rules: {output-parity: m.onnx}}]")
    assert [(each["kind"], each["subject"]) for each in check().findings] == [("unchecked", "text")]


@pytest.mark.parametrize(
    ("runtime", "words"),
    [
        (None, "pip install ai-edge-litert"),
        ("import os; os.abort()", "LiteRT"),
        ("import time; time.sleep(60)", "seconds"),
    ],
)
def test_a_runtime_that_is_missing_crashes_or_hangs(check, monkeypatch, tmp_path, runtime, words):
    monkeypatch.delitem(sys.modules, "ai_edge_litert", raising=False)
    if runtime:
        interpreter = f"OpResolverType = type('T', (), dict(AUTO=0))\ndef Interpreter(**_): {runtime}"
        write(tmp_path / "site/ai_edge_litert/__init__.py", "__version__ = '0'")
        write(tmp_path / "site/ai_edge_litert/interpreter.py", interpreter)
        monkeypatch.syspath_prepend(tmp_path / "site")
        monkeypatch.setattr(limits, "RUNTIME_SECONDS", 3 if "sleep" in runtime else 600)
    else:
        monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    configure("runs: error", "float.tflite")
    put("strokes.onnx")
    done = check()
    assert (done.code, done.rules) == (1, [("runs", "error", "unchecked")])
    assert words in done.findings[0]["message"] and done.models["m.onnx"]["status"] == "pass"


def test_init_writes_rules_that_tell_the_two_apart(run, check, loads):
    put("strokes.onnx")
    copy(SAMPLES, "samples.npz")
    assert run("init", "--inputs", "samples.npz", "--labels", "labels").code == 0
    assert all(rule in Path("modelgate.yaml").read_text() for rule in ("runs", "only-if-same-weights", "accuracy"))
    commit()
    codes = [put(model) and check("--base", "HEAD", "--strict").code for model in ("retrained.onnx", "relabelled.onnx")]
    assert codes == [0, 1]


def test_a_saved_report_renders_alike(run, loads):
    configure(ALL)
    commit()
    put("relabelled.onnx")
    run("check", "--base", "HEAD", "--format", "json", "--output", "r.json")
    for form in ("markdown", "html"):
        assert run("report", "r.json", "--format", form).out == run("check", "--base", "HEAD", "--format", form).out
