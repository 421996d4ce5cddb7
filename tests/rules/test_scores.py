import hashlib
import json
import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.analysis.behaviour import segmenter
from tests.analysis.behaviour.strokes import SAMPLES, configure, needs_litert, put
from tests.gate.repos import commit
from tests.support import FIXTURES, copy, write

pytestmark = pytest.mark.usefixtures("repo", "in_process")
EXAMPLE = FIXTURES.parents[1] / "examples/plugin/example_model_rules/__init__.py"
BASES = [("--base", "HEAD"), ("--baseline", "../b.json")]


def entry(rules, settings="sample-inputs: street.npz, sample-labels: masks"):
    write("modelgate.yaml", f"extends: []\nmodels:\n  - {{path: m.onnx, {settings}, rules: {{{rules}}}}}")


@pytest.fixture
def images():
    pytest.importorskip("onnxruntime")
    segmenter.save()
    return segmenter.save_samples()


@pytest.mark.parametrize("base", BASES)
def test_a_retraining_is_judged_by_its_score(check, images, base):
    entry("scores: {iou: {min: 50%, max-drop: 0.05}}, output-drift: {only-if-same-weights: true}")
    commit()
    assert check("--save-baseline", "../b.json").models["m.onnx"]["scores"] == {"iou": {"old": None, "new": 1}}
    segmenter.save(threshold=0.52, seed=1)
    assert check(*base).rules == []
    segmenter.save(threshold=0.7, seed=1)
    done, iou = check(*base), (images > 0.7).sum() / (images > 0.5).sum()
    assert done.rules == [("scores", "error", "violation")]
    assert done.models["m.onnx"]["scores"] == {"iou": {"old": 1, "new": pytest.approx(iou, abs=1e-3)}}


def test_a_conversion_must_keep_the_outputs(check):
    needs_litert()
    configure("output-drift: {only-if-same-weights: true}", "float.tflite")
    commit()
    put("int8.tflite")
    assert check("--base", "HEAD").rules == []
    put("miscalibrated.tflite")
    assert check("--base", "HEAD").rules == [("output-drift", "error", "violation")]


def test_the_comment_has_the_scores_above_the_sizes_and_a_saved_report_too(run, images):
    entry("scores: {iou: {min: 0.8}, mae: {max-rise: 900%}}")
    commit()
    segmenter.save(threshold=0.7, layers=1)
    run("check", "--base", "HEAD", "--format", "json", "--output", "../r.json")
    comment = run("report", "../r.json", "--format", "markdown").out
    assert comment.index("| ❌ | `iou` | 100.0% → 60") < comment.index("| size")
    assert "Scores" in run("report", "../r.json", "--format", "html").out


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_diff_leads_with_a_broken_score(run, images, form):
    segmenter.save("good.onnx", dtype="float16")
    segmenter.save("bad.onnx", threshold=0.9)
    flags = "--inputs", "street.npz", "--labels", "masks", "--format", form
    broken, sound = (run("diff", "m.onnx", new, *flags).out for new in ("bad.onnx", "good.onnx"))
    assert broken.index("fell from 100.0% to") < broken.index("ame structure") and "fell from" not in sound
    assert "the same on" not in broken


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("scores: {acuracy: {min: 1}}", "accuracy"),
        ("scores: {top5: {min: 1}}", "no output fits"),
        ("scores: {iou: {min: 1, output: boxes}}", "its outputs are mask"),
    ],
)
def test_a_score_that_cannot_be_had_is_unchecked(check, images, rules, words):
    entry(rules)
    done = check()
    assert done.rules == [("scores", "error", "unchecked")] and words in done.findings[0]["message"]


@pytest.mark.parametrize("limits", ["{}", "{output: y}", "{min: high}", "{minimum: 1}", "0.8"])
def test_limits_that_say_nothing_are_refused(run, images, limits):
    entry(f"scores: {{iou: {limits}}}")
    done = run("check")
    assert done.code == 2 and "modelgate.yaml:3" in done.err + done.out


def test_a_looser_limit_is_listed(check, images):
    entry("scores: {iou: {min: 0.8, max-drop: 1%}, f1: {min: 0.5}}")
    commit()
    entry("scores: {iou: {min: 70%, max-drop: 1%}, f1: {min: 0.6}}")
    (change,) = check("--base", "HEAD").json["limit_changes"]
    assert "min of iou lowered from 0.8 to 70%" in change["message"]


def measure(latency, digest=None, name="eval.json"):
    numbers = {"latency_ms": {"pixel8": latency}} | ({"model_sha256": digest} if digest else {})
    write(name, json.dumps(numbers, indent=None if digest else 2))


def own_digest():
    return hashlib.sha256(Path("m.onnx").read_bytes()).hexdigest()


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("name", ["eval.json", "eval.yaml"])
def test_measurements_count_only_for_their_model(check, base, name):
    segmenter.save()
    entry("scores: {latency_ms.pixel8: {max: 15, max-rise: 10%}}", f"measurements: {name}")
    measure(10, name=name)
    commit()
    assert check("--save-baseline", "../b.json").code == 0
    first = own_digest()
    segmenter.save(seed=1)
    assert check(*base).rules == [("scores", "error", "unchecked")]
    write(name, '{"latency_ms": {"pixel8": 10}}')
    assert "is stale: the model changed" in check(*base).findings[0]["message"]
    measure(10.5, first, name)
    assert check().rules == check(*base).rules == [("scores", "error", "unchecked")]
    measure(11, own_digest()[:12], name)
    assert check(*base).models["m.onnx"]["scores"] == {"latency_ms.pixel8": {"old": 10, "new": 11}}
    assert check(*base).rules == []
    measure(11.1, name=name)
    assert check(*base).rules == [("scores", "error", "violation")]


@pytest.mark.parametrize("text", ["", "[1]", "{", '{"wer": NaN}', '{"wer": "0.1"}', '{"wer": true}', "[" * 9999])
@pytest.mark.parametrize("name", ["eval.json", "eval.yaml"])
def test_measurements_without_the_number_are_unchecked(check, text, name):
    segmenter.save()
    entry("scores: {wer: {max: 5}}", f"measurements: {name}")
    write(name, text)
    done = check()
    assert done.rules == [("scores", "error", "unchecked")] and name in done.findings[0]["message"]


def test_a_model_that_is_not_read_has_measurements_and_inspect_prints_its_digest(check, run):
    write("m.onnx", b"a model of some vendor")
    entry("scores: {latency_ms.pixel8: {max: 15}}", "opaque: true, measurements: eval.json")
    measure(16, f"sha256:{own_digest()}")
    assert check().rules == [("scores", "error", "violation")]
    segmenter.save()
    assert own_digest() in run("inspect", "m.onnx").out


def test_a_plugin_scores_both_sides_and_its_failure_is_unchecked(check, images):
    head = "from modelgate.plugin import score\n@score('area')\ndef area(outputs, labels):\n    return "
    write("../own.py", head + "(outputs['mask'] > 0.5).sum() / labels['masks'].sum()")
    entry("scores: {area: {max-drop: 10%}}", "sample-inputs: street.npz")
    commit()
    segmenter.save(threshold=0.7)
    done = check("--base", "HEAD", "--plugin", "../own.py")
    assert done.code == 1 and done.models["m.onnx"]["scores"]["area"]["old"] == 1
    write("../own.py", head + "outputs['boxes']")
    assert "KeyError" in check("--base", "HEAD", "--plugin", "../own.py").findings[0]["message"]


def test_the_example_gives_a_detector_its_mean_average_precision():
    near, far = [0, 0, 10, 10], [20, 20, 30, 30]
    outputs = {"boxes": [[near, near, far]], "scores": [[0.9, 0.8, 0.7]], "classes": [[0, 0, 0]]}
    labels = {"true_boxes": [[near, far, far, near]], "true_classes": [[0, 0, 1, -1]]}
    arrays = ({name: np.array(values) for name, values in side.items()} for side in (outputs, labels))
    # The first class has a hit, a repeat and a hit. The second is never found.
    assert runpy.run_path(str(EXAMPLE))["mean_average_precision"](*arrays) == pytest.approx((1 + 2 / 3) / 2 / 2)


def test_outputs_that_traded_places_are_named(run, images):
    for path, order in (("a.onnx", "low, high"), ("b.onnx", "high, low")):
        first, second = order.split(", ")
        ports = ", ".join(f"float[1,1,16,16] {name}" for name in ("low", "high"))
        body = f"{first} = Neg(image) {second} = Exp(image)"
        text = f'<ir_version: 8, opset_import: ["": 17]> g (float[1,1,16,16] image) => ({ports}) {{ {body} }}'
        onnx.save(onnx.parser.parse_model(text), path)
    assert "the outputs low and high traded places" in run("diff", "a.onnx", "b.onnx", "--inputs", "street.npz").out


def test_init_gives_each_model_its_own_samples_and_score(run, check, images):
    copy("behaviour/strokes.onnx", "strokes.onnx")
    copy(SAMPLES, "strokes.npz")
    done = run("init", "--inputs", "street.npz", "strokes.npz", ".", "--labels", "masks", "--labels", "labels")
    assert "additional_dependencies: [onnxruntime]" in done.out
    assert {path: list(model["scores"]) for path, model in check().models.items()} == {
        "m.onnx": ["iou"],
        "strokes.onnx": ["accuracy"],
    }


def test_log_has_the_measurements_of_each_version(run):
    entry("scores: {latency_ms.pixel8: {max: 15}}", "measurements: eval.json")
    for seed, latency in enumerate((10, 12, 12)):
        segmenter.save(seed=seed)
        measure(latency)
        commit()
    revisions = json.loads(run("log", "m.onnx", "--format", "json").out)["revisions"]
    assert [it["scores"] for it in revisions] == [{}, {"latency_ms.pixel8": 12}, {"latency_ms.pixel8": 10}]
    assert all(
        "latency_ms.pixel8" in run("log", "m.onnx", "--format", form).out for form in ("text", "markdown", "html")
    )
