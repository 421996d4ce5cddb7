import json
import random
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest

from modelgate.analysis.function import focus
from tests.analysis.compare.models import safetensors, values
from tests.analysis.function.graphs import Builder, detector, pixels
from tests.gate.repos import commit
from tests.support import copy

pytestmark = pytest.mark.usefixtures("repo")
SPELLINGS = [
    "swap folded", "scale folded", "scale as a product", "pad apart", "norm folded", "clip as bounds",
    "swish decomposed", "mean for pooling", "norm decomposed", "product for gemm", "length decomposed",
]  # fmt: skip
# Each fault, with what its one finding must say. A baseline can tell those that leave every kernel's bytes alone.
IN_THE_GRAPH = {
    "swap lost": "Gather of the channels to 2, 1, 0 (RGB to BGR) is gone, before Conv stem",
    "scale lost": "Div by 255 is gone, before Conv stem",
    "other scale": "Div by 255 became Div by 127.5, before Conv stem",
    "padding moved": "Conv stem changed: padding 1+1x1+1 -> 0+2x0+2",
    "norm lost": "BatchNormalization is gone, before Conv inner",
    "relu for relu6": "the upper bound 6 of Clip is gone, before Conv inner",
    "activation lost": "HardSwish is gone, before Conv outer",
    "shortcut lost": "Add are gone, before Conv neck",
    "shortcut subtracted": "Add became Sub, before Conv neck",
    "other pooling": "MaxPool became AveragePool, before Conv neck",
    "other epsilon": "changed: epsilon 1e-05 -> 0.01",
    "softmax lost": "Softmax over 5 is gone, before output scores",
    "length lost": "LpNormalization is gone, before output embedding",
    "outputs swapped": "the outputs embedding and scores traded places",
}
IN_A_KERNEL = {
    "kernel scaled": "the kernel of Conv stem is multiplied by 0.00392 (1/255)",
    "kernel reversed": "the kernel of Conv stem has its input channels reversed, as from RGB to BGR",
    "kernel turned": "the kernel of Conv inner is transposed in height and width",
    "kernel transposed": "the kernel of MatMul square is transposed",
    "classes permuted": "the kernel of Gemm head has its output channels permuted",
}
FAULTS = IN_THE_GRAPH | IN_A_KERNEL
# A spelling that takes the place of the operator in which a fault lies.
HIDES = {
    "swap folded": ("swap lost",),
    "scale folded": ("scale lost", "other scale"),
    "scale as a product": ("scale lost", "other scale"),
    "pad apart": ("padding moved",),
    "norm folded": ("norm lost",),
    "clip as bounds": ("relu for relu6",),
    "swish decomposed": ("activation lost",),
    "length decomposed": ("length lost",),
}


def said(done):
    return [
        (finding["severity"], finding["message"]) for finding in done.findings if finding["rule"] == "function-change"
    ]


@pytest.fixture
def changed(check):
    def compare(*changes, **more):
        detector("old.onnx")
        return said(check(detector("new.onnx", *changes, **more), "--against", "old.onnx"))

    return compare


def outputs(path):
    runtime = pytest.importorskip("onnxruntime")
    return np.array(runtime.InferenceSession(path).run(None, {"x": pixels()}))


@pytest.mark.parametrize("change", [*SPELLINGS, *FAULTS])
def test_the_runtime_agrees_on_which_changes_are_harmless(change):
    old, new = outputs(detector("old.onnx")), outputs(detector("new.onnx", change))
    # No value on this image reaches the bound of 6.
    assert np.allclose(old, new, atol=1e-4) == (change in (*SPELLINGS, "relu for relu6"))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_another_spelling_passes(changed, spelling):
    assert changed(spelling) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_one_error_that_names_it(changed, fault):
    ((severity, message),) = changed(fault)
    assert severity == "error" and FAULTS[fault] in message


@pytest.mark.parametrize("change", [*SPELLINGS, *FAULTS])
def test_comparing_only_what_an_edit_reaches_says_the_same(check, monkeypatch, change):
    """Each file gets a long tail, so that the edit is a small part of it."""
    for path, changes in (("old.onnx", ()), ("new.onnx", (change,))):
        model = onnx.load(detector(path, *changes))
        names = ["x", *(f"idle{at}" for at in range(1000))]
        model.graph.node.extend(onnx.helper.make_node("Identity", [one], [other]) for one, other in pairwise(names))
        onnx.save(model, path)
    focused = said(check("new.onnx", "--against", "old.onnx"))
    monkeypatch.setattr(focus, "LEAST_OPERATORS", 10**6)
    assert focused == said(check("new.onnx", "--against", "old.onnx")) and bool(focused) == (change in FAULTS)


@pytest.mark.parametrize("seed", range(24))
def test_a_fault_shows_among_other_spellings_and_they_pass_without_it(check, seed):
    draw = random.Random(seed)
    fault = draw.choice([fault for fault in FAULTS if fault != "norm lost"])
    usable = [spelling for spelling in SPELLINGS if fault not in HIDES.get(spelling, ())]
    old, new = draw.sample(usable, 4), draw.sample(usable, 4)
    detector("old.onnx", *old)
    assert said(check(detector("same.onnx", *new), "--against", "old.onnx")) == []
    assert "error" in dict(said(check(detector("new.onnx", *new, fault), "--against", "old.onnx")))


@pytest.mark.parametrize("fault", IN_THE_GRAPH)
def test_a_baseline_says_what_a_commit_does(check, fault):
    detector("m.onnx")
    check("--save-baseline", "base.json")
    commit()
    detector("m.onnx", fault)
    assert said(check("--baseline", "base.json")) == said(check("--base", "HEAD")) != []


def test_a_baseline_passes_other_spellings_and_one_without_a_graph_says_so(check):
    detector("m.onnx")
    check("--save-baseline", "base.json")
    detector("m.onnx", *SPELLINGS)
    assert said(check("--baseline", "base.json")) == []
    stored = json.loads(Path("base.json").read_text())
    del stored["models"][0]["flow"]
    Path("base.json").write_text(json.dumps(stored))
    skipped = check("--baseline", "base.json").models["m.onnx"]["skipped"]
    assert {
        "rule": "function-change",
        "reason": "the baseline does not hold its graph; save the baseline again",
    } in skipped


@pytest.mark.parametrize("seed", range(20))
def test_a_baseline_whose_graph_was_edited_is_no_bug(check, seed):
    detector("m.onnx")
    check("--save-baseline", "base.json")
    stored, draw = json.loads(Path("base.json").read_text()), random.Random(seed)
    flow = stored["models"][0]["flow"]
    for at in draw.sample(range(len(flow)), 3):
        line = json.loads(flow[at])
        line[draw.randrange(len(line))] = draw.choice([0, -1, 3, [], [1], [1, 1, 1], "channels", "part", "sqrt", None])
        flow[at] = json.dumps(line)
    Path("base.json").write_text(json.dumps(stored))
    detector("m.onnx", "activation lost")
    assert check("--baseline", "base.json").code in (0, 1)


def test_after_a_retraining_only_the_kinds_of_the_outputs_count(changed):
    assert changed("activation lost", "scale lost", seed=1) == []
    assert changed("length decomposed", seed=1) == []
    assert changed("softmax lost", "length lost", seed=1) == [
        ("error", "output scores gave scores from 0 to 1, and now gives unbounded numbers, such as logits"),
        ("error", "output embedding gave vectors of unit length, and now gives vectors of any length"),
    ]


def test_beside_a_trained_head_a_change_is_a_warning(changed):
    assert changed("head trained") == []
    assert changed("head trained", "activation lost") == [("warning", IN_THE_GRAPH["activation lost"])]


def test_an_operator_of_unknown_meaning_is_a_warning(changed):
    assert changed("unknown operator") == [("warning", "Sin is new, before Conv neck")]


def quantized(source, target, scale=1, **options):
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        left = iter([{"x": pixels(seed) * np.float32(scale)} for seed in range(4)])

        def get_next(self):
            return next(self.left, None)

    quantization.quantize_static(source, target, Samples(), **options)


def convert(step, source, target):
    runtime = pytest.importorskip("onnxruntime")
    from onnxruntime import quantization
    from onnxruntime.transformers.float16 import convert_float_to_float16

    if step == "optimized":
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = target
        runtime.InferenceSession(source, options)
    elif step == "float16":
        onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)
    elif step == "dynamic":
        quantization.quantize_dynamic(source, target)
    else:
        quantized(source, target, quant_format=quantization.QuantFormat[step], per_channel=step == "QDQ")


@pytest.mark.parametrize("step", ["optimized", "float16", "dynamic", "QDQ", "QOperator"])
def test_a_converter_passes_and_does_not_hide_a_fault(check, step):
    detector("old.onnx")
    convert(step, "old.onnx", "same.onnx")
    assert said(check("same.onnx", "--against", "old.onnx")) == []
    for fault in ("other scale", "shortcut subtracted", "softmax lost"):
        convert(step, detector("broken.onnx", fault), "new.onnx")
        assert [severity for severity, _ in said(check("new.onnx", "--against", "old.onnx"))] == ["error"]


def test_a_calibration_on_other_data_is_a_warning(check):
    pytest.importorskip("onnxruntime")
    op = Builder()
    op("Conv", op("Mul", "x", 1 / 255), values(0, 4, 3, 3, 3), name="y")
    op.save("float.onnx", {"x": (1, 3, 8, 8)}, {"y": (1, 4, 6, 6)})
    quantized("float.onnx", "good.onnx")
    quantized("float.onnx", "ruined.onnx", 1 / 255)
    assert said(check("good.onnx", "--against", "float.onnx")) == []
    for base, words in (("float.onnx", "implies a range of 255"), ("good.onnx", "and was from 0 to 1")):
        ((severity, message),) = said(check("ruined.onnx", "--against", base))
        assert severity == "warning" and words in message


WEIGHTS = {name: values(name, 16, 16) for name in ("a.weight", "b.weight", "c.weight")}


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"a.weight": WEIGHTS["a.weight"].T}, [("error", "transposed")]),
        ({"a.weight": WEIGHTS["a.weight"] / 8}, [("error", "multiplied by 0.125 (1/8)")]),
        ({"a.weight": WEIGHTS["a.weight"][::-1]}, [("error", "rows permuted")]),
        ({"a.weight": WEIGHTS["a.weight"] / 8, "b.weight": values("new", 16, 16)}, []),
        (
            {"a.weight": WEIGHTS["a.weight"][::-1], "b.weight": WEIGHTS["b.weight"][:, ::-1]},
            [("warning", "rows permuted"), ("warning", "columns or channels permuted")],
        ),
    ],
)
def test_a_weights_file_with_a_few_rearranged_weights(check, changes, found):
    safetensors("old.safetensors", WEIGHTS)
    safetensors("new.safetensors", WEIGHTS | {name: array.copy() for name, array in changes.items()})
    messages = said(check("new.safetensors", "--against", "old.safetensors"))
    assert len(messages) == len(found)
    assert all(got[0] == severity and words in got[1] for got, (severity, words) in zip(messages, found, strict=True))


def test_a_lost_delegate_is_an_error_and_a_new_one_is_not(check):
    fast, slow = copy("apps/xnnpack.pte", "fast.pte"), copy("apps/portable.pte", "slow.pte")
    assert ("error", "it no longer runs on XnnpackBackend") in said(check(slow, "--against", fast))
    assert all("no longer runs" not in message for _, message in said(check(fast, "--against", slow)))


def test_diff_lists_the_changes_and_accept_lets_them_through(check, run):
    detector("m.onnx")
    commit()
    detector("m.onnx", "softmax lost")
    for spelling in ("text", "markdown", "html", "json"):
        assert "Softmax over 5 is gone" in run("diff", "HEAD:m.onnx", "m.onnx", "--format", spelling).out
    assert run("accept", "--base", "HEAD").code == 0
    assert check("--base", "HEAD").code == 0
