"""Text, Markdown and HTML say the same, since they share a result and its wording."""

import html
import json
import re

import h5py
import numpy as np
import pytest

from modelgate.core.results.metrics import Metrics, Side
from modelgate.report import changes
from tests.analysis.compare.models import network
from tests.analysis.run.networks import FOLDER, node, save_onnx
from tests.report.html.models import save_convolutions, save_encoder
from tests.support import FIXTURES, git, write

pytestmark = pytest.mark.usefixtures("project")
EVERY_FORMAT = pytest.mark.parametrize("format", ["text", "markdown", "html"])
TEXT_AND_HTML = pytest.mark.parametrize("format", ["text", "html"])


@pytest.fixture
def words(run):
    """Gives a report's words, with single spaces and without markup."""

    def read(*arguments, format):
        text = run(*arguments, "--format", format).out
        if format == "html":
            text = html.unescape(re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", text))
        return " ".join(re.sub(r"[`|]", "", text).replace("→", "->").split())

    return read


def widgets(run, name, *arguments):
    page = run(*arguments, "--format", "html").out
    return [json.loads(data) for data in re.findall(f'data-widget="{name}"><script[^>]*>(.*?)</script>', page)]


@TEXT_AND_HTML
def test_what_needs_an_input_shape_is_unknown(words, run, format):
    assert run("inspect", save_encoder(), "--format", "json").json["metrics"]["peak_activation_bytes"] > 0
    said = words("inspect", "m.onnx", format=format)
    assert "MACs unknown FLOPs unknown peak memory unknown" in said
    assert "set --input-shape for x" in said
    assert not re.search("at least|input-shapes|eak memory: |Live memory", said)


@EVERY_FORMAT
def test_a_diff_of_unknown_figures_shows_no_bound_and_names_the_flag(words, format):
    said = words("diff", save_encoder("old.onnx"), save_encoder(layers=3), format=format)
    assert "MACs unknown" in said and "peak memory unknown" in said and "set --input-shape for x" in said
    assert not re.search("at least|input-shapes", said)


def test_a_compiled_model_keeps_the_bound_that_its_tensors_give():
    metrics = Metrics({"macs": 0, "peak_activation_bytes": 83_000, "op_output_elements": 2})
    side = Side("m.tflite", metrics, "tflite", {"macs": "hidden", "peak_activation_bytes": "hidden"})
    assert [changes.shown(side, name).text for name in side.incomplete] == ["unknown", "at least 83 KB"]


@TEXT_AND_HTML
def test_a_bound_that_tells_something_is_kept_and_claims_no_peak(words, format):
    nodes = [node("MatMul", ["x", "w"], ["h"], "known"), node("Concat", ["h", "more"], ["y"], "joined", axis=1)]
    inputs = {"x": ("float32", [1, 6]), "more": ("float32", [1, "length"])}
    said = words("inspect", save_onnx(nodes, {"w": np.ones((6, 4), "f4")}, inputs), format=format)
    assert "peak memory at least 40 B" in said and "highest known at MatMul known" in said


@pytest.mark.parametrize(
    ("command", "format"),
    [("inspect", "text"), ("inspect", "html"), ("diff", "text"), ("diff", "markdown"), ("diff", "html")],
)
def test_a_report_says_at_which_shape_it_measured(words, command, format):
    models = [save_encoder()] * (2 if command == "diff" else 1)
    said = words(command, *models, "--input-shape", "x=1,3,8", format=format)
    assert "--input-shape x=1,3,8" in said and "MACs 384" in said


def test_a_filtered_page_says_what_it_leaves_out(words):
    said = words("inspect", save_encoder(layers=4, length=3), "--match", "*layer.1*", format="html")
    assert "With --match *layer.1*, " in said and "2 weights (288 B of 1.15 KB) and 1 operator (192 MACs)" in said
    assert "Nothing matches" in words("inspect", "m.onnx", "--match", "layer", format="html")


def test_inspect_and_diff_put_a_weight_in_the_same_place(run):
    inspected = run("inspect", save_encoder(), "--format", "json").json["weights"]
    compared = run("diff", save_encoder("old.onnx", width=4), "m.onnx", "--format", "json").json["weights"]
    places = [{w["name"]: (w["scope"], w["short_name"], w["label"]) for w in each} for each in (inspected, compared)]
    scope = ["encoder", "layer.1", "dense"]
    assert places[0] == places[1]
    assert places[0]["onnx::MatMul_1"] == (scope, "kernel", "encoder/layer.1/dense (kernel)")
    assert places[0]["encoder.layer.1.dense.bias"] == (scope, "bias", "encoder.layer.1.dense.bias")


@EVERY_FORMAT
def test_the_parts_of_a_change_add_up_under_the_same_names(words, run, format):
    models = FIXTURES / "core/kws.tflite", FIXTURES / "core/kws_wider.tflite"
    result, said = run("diff", *models, "--format", "json").json, words("diff", *models, format=format)
    rows = result["attribution"][0]["rows"]
    old, new = (result[side]["metrics"]["file_bytes"] for side in ("old", "new"))
    assert sum(row["new"] - row["old"] for row in rows) == new - old and rows[-1]["remainder"]
    assert any(row["name"].endswith("(bias)") for row in rows)
    for row in rows:
        assert row["name"] in said and f"+{row['new'] - row['old']} B" in said


@pytest.mark.parametrize("model", [FOLDER / "frozen.pb", FOLDER / "int8.tflite", FIXTURES / "profile/torch.onnx"])
def test_the_memory_chart_numbers_operators_as_the_flag_does(run, model):
    (chart,) = widgets(run, "memory", "inspect", model)
    assert len(chart["steps"]) > 2
    for _, _, operator, name in chart["steps"]:
        index, kind = re.fullmatch(r"operator (\d+): (.*)", operator).groups()
        (graph,) = run("inspect", model, "--operator", index, "--format", "json").json["subgraphs"]
        (listed,) = graph["operators"]
        assert listed["type"] == kind and name in listed["name"]


def test_a_table_ranks_the_operators_by_macs(run):
    nodes = [node("MatMul", ["x", "a"], ["h"], "small"), node("MatMul", ["h", "b"], ["y"], "large")]
    model = save_onnx(nodes, {"a": np.ones((6, 2), "f4"), "b": np.ones((2, 18), "f4")})
    (table,) = [each for each in widgets(run, "table", "inspect", model) if each["noun"] == "operators"]
    rows = [(name, index[0], macs[0], share[0]) for name, _, index, _, macs, share in table["rows"]]
    assert rows == [("large", "1", "36", "75.0%"), ("small", "0", "12", "25.0%")]


@TEXT_AND_HTML
def test_summaries_state_their_scale_and_their_filter(words, format):
    said = words("summarize", save_convolutions(layers=2), "--filter", "model/conv2d_1", format=format)
    assert "the square root of its count" in said and "--filter model/conv2d_1" in said


def test_a_pinned_shape_is_one_span_in_markdown(run):
    git("init")
    pin = "rules: {{outputs: [{{name: y, shape: [1, {}]}}]}}"
    write("modelgate.yaml", pin.format(4))
    git("add", network("m.onnx", batch=1), "modelgate.yaml")
    git("commit", "-m", "base")
    write("modelgate.yaml", pin.format(5))
    network("m.onnx", (8, 6, 5), batch=1)
    assert "from `[1, 4]` to `[1, 5]`" in run("check", "--base", "HEAD", "--format", "markdown").out


def save_keras(path, dtype="float32", units=4):
    with h5py.File(path, "w") as file:
        file.create_group("vars")
        for layer in ("dense", "dense_1", "dense_2"):
            file[f"layers/{layer}/vars/0"] = np.ones((units, units), dtype)
            file[f"layers/{layer}/vars/1"] = np.ones(units, dtype)
    return path


@EVERY_FORMAT
@pytest.mark.parametrize(("change", "verb"), [({"dtype": "float16"}, "retyped"), ({"units": 8}, "reshaped")])
def test_weights_that_changed_alike_are_one_change_to_the_interface(words, format, change, verb):
    said = words("diff", save_keras("old.weights.h5"), save_keras("m.weights.h5", **change), format=format)
    assert re.search(f"[Ii]nterface (- )?6 weights {verb}", said) and f"kernel {verb}" not in said
