import onnx
import pytest

from tests.analysis.compare.models import network, safetensors, values
from tests.support import FIXTURES, copy, git, write

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture
def diff(run):
    def compare(old, new, *options):
        done = run("diff", old, new, "--format", "json", *options)
        assert done.code == 0, done.err
        for table in done.json["attribution"]:
            totals = [done.json[side]["metrics"][table["metric"]] for side in ("old", "new")]
            assert sum(row["new"] - row["old"] for row in table["rows"]) == totals[1] - totals[0]
        return done.json

    return compare


def changed(result):
    return [(each["change"], each["new_shape"] or each["old_shape"]) for each in result["weights"]]


def rows(result, by):
    return next(table["rows"] for table in result["attribution"] if table["by"] == by)


def test_a_model_equals_itself(diff):
    result = diff(network("a.onnx"), "a.onnx")
    assert (result["summary"], result["values_changed"]) == ("same structure, same values", False)
    assert not any(result[key] for key in ("weights", "op_counts", "interface", "versions", "attribution"))


@pytest.mark.parametrize(
    ("seeds", "summary"),
    [("wxyz", "same structure, new values"), ([0, 1, 2, "z"], "same structure, new values in 2 of 8 weights")],
)
def test_retraining(diff, seeds, summary):
    widths = (8, 8, 8, 8, 2)
    result = diff(network("a.onnx", widths), network("b.onnx", widths, seeds))
    assert (result["summary"], result["values_changed"], result["weights"]) == (summary, True, [])


def test_swapped_weights_are_new_values_and_another_function(diff):
    result = diff(network("a.onnx", (4, 4, 4), "ab"), network("b.onnx", (4, 4, 4), "ba"))
    assert result["summary"] == "does something else; same structure, new values"


def test_content_finds_the_inserted_one_among_equal_layers(diff):
    result = diff(network("a.onnx", (4,) * 4, "abc"), network("b.onnx", (4,) * 5, "axbc"))
    assert result["summary"] == "1 layer inserted (Gemm fc1)"
    assert [each["name"] for each in result["weights"]] == ["onnx::Gemm_2", "onnx::Gemm_3"]
    assert {each["name"]: each["old_name"] for each in result["other_weights"]}["onnx::Gemm_6"] == "onnx::Gemm_4"
    assert result["values_changed"] is False


@pytest.mark.parametrize("ending", ["tflite", "onnx", "pt"])
def test_one_inserted_layer_reads_as_one_even_after_retraining(diff, ending):
    shallow, deeper = (FIXTURES / f"diff/{stem}.{ending}" for stem in ("shallow", "deeper"))
    result = diff(shallow, deeper)
    assert changed(result) == [("added", [6, 6]), ("added", [6])]
    assert "1 layer inserted" in result["summary"]
    assert changed(diff(deeper, shallow)) == [("removed", [6, 6]), ("removed", [6])]


def test_doubled_widths_do_not_shift_the_layers(diff):
    result = diff(network("a.onnx", (2, 4, 8, 16)), network("b.onnx", (4, 8, 16, 32), "xyz"))
    assert {(each["change"], each["name"] == each["old_name"]) for each in result["weights"]} == {("resized", True)}


def test_a_layer_inserted_and_another_widened(diff):
    result = diff(network("a.onnx", (9, 7, 5, 3)), network("b.onnx", (9, 7, 7, 5, 30), "wxyz"))
    assert changed(result) == [("resized", [5, 30]), ("added", [7, 7]), ("resized", [30]), ("added", [7])]


def test_an_insertion_in_a_run_too_long_to_line_up(diff):
    widths = [2, 3] * 300
    result = diff(network("a.onnx", widths), network("b.onnx", [2, 3, 3, *widths[2:]], range(1000, 1600)))
    assert changed(result) == [("added", [3, 3]), ("added", [3])]


def test_growth_is_attributed_largest_first_with_one_remainder(diff):
    result = diff(network("a.onnx", (8,) * 6), network("b.onnx", (8, 9, 64, 10, 11, 8)))
    by_weight = rows(result, "weight")
    assert [(row["name"], row["note"]) for row in by_weight[:2]] == [
        ("fc2 (kernel)", "8x8 -> 64x10"),
        ("fc1 (kernel)", "8x8 -> 9x64"),
    ]
    assert [row["remainder"] for row in by_weight] == [False] * 6 + [True]
    assert by_weight[-1]["name"].startswith("3 other weights")
    assert [row["name"] for row in rows(result, "scope")[:2]] == ["fc2", "fc1"]
    assert [(row["name"], row["old"], row["new"]) for row in rows(result, "operator")] == [("Gemm", 320, 1486)]


def test_a_file_that_grows_with_no_weight_to_blame(diff):
    result = diff(network("a.onnx"), network("b.onnx", doc="x" * 5000))
    assert [(row["remainder"], row["new"] - row["old"] > 5000) for row in rows(result, "weight")] == [(True, True)]


def test_retyping(diff):
    result = diff(network("a.onnx"), network("b.onnx", dtype="float16"))
    assert "4 weights retyped (float32 -> float16)" in result["summary"]
    assert [(row["name"], row["new"] - row["old"]) for row in rows(result, "dtype")] == [
        ("float32", -328),
        ("float16", 164),
    ]


def test_a_quantizer_that_reorders_operators_inserts_no_layer(diff):
    model = onnx.load(network("a.onnx", (8, 6, 4, 2)))
    for kernel in model.graph.initializer[::2]:
        kernel.CopyFrom(onnx.numpy_helper.from_array(values(0, *kernel.dims, dtype="int8"), kernel.name))
    for node in model.graph.node[:3]:
        node.op_type = "Custom"
    model.graph.node.reverse()
    for index, node in enumerate(model.graph.node[1:]):
        kernel = next(each for each in model.graph.initializer if each.name == node.input[1])
        kernel.name = node.input[1] = f"q{index}"
    onnx.save(model, "b.onnx")
    assert [each["change"] for each in diff("a.onnx", "b.onnx")["weights"]] == ["retyped"] * 3


def test_another_option_is_not_the_same_structure(diff):
    old, new = (network(f"{alpha}.onnx", tail=("LeakyRelu", {"alpha": alpha})) for alpha in (0.1, 0.2))
    assert diff(old, new)["summary"] == "does something else; other options or inputs in LeakyRelu; same weights"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, {"batch": "n"}, []),
        ({}, {"batch": None}, []),
        ({}, {"batch": 1}, [("reshaped", "input", "x"), ("reshaped", "output", "y")]),
        ({}, {"output": "scores"}, [("renamed", "output", "y")]),
        ({}, {"tap": "first"}, [("added", "output", "h0")]),
        ({"tap": "last"}, {}, [("removed", "output", "h0")]),
        ({"tap": "last"}, {"tap": "first"}, [("reordered", "output", None)]),
        ({}, {"dtype": "float16"}, [("retyped", "input", "x"), ("retyped", "output", "y")]),
    ],
)
def test_interface(diff, old, new, expected):
    result = diff(network("a.onnx", **old), network("b.onnx", **new))
    assert [(each["change"], each["role"], each["name"]) for each in result["interface"]] == expected


def test_signatures_and_scales(diff):
    kws, wider, several = (FIXTURES / f"core/{name}.tflite" for name in ("kws", "kws_wider", "signatures"))
    assert {each["change"] for each in diff(kws, wider)["interface"]} == {"requantized"}
    signatures = [
        (each["change"], each["name"]) for each in diff(several, kws)["interface"] if each["role"] == "signature"
    ]
    assert signatures == [("removed", "embed"), ("removed", "repeat"), ("added", "serving_default")]


def test_a_weights_file_keeps_its_names_when_a_middle_layer_goes(diff):
    old = {f"layers.{index}.weight": values(index, 4, 4) for index in range(12)}
    new = {name: values(name, 4, 4) for name in old if name != "layers.5.weight"}
    result = diff(safetensors("a.safetensors", old), safetensors("b.safetensors", new))
    assert [(each["change"], each["name"]) for each in result["weights"]] == [("removed", "layers.5.weight")]


def test_optimizer_state_is_named_and_is_no_interface(diff):
    model = {"dense.weight": values(0, 4, 4)}
    trained = safetensors("a.safetensors", model | {"optimizer.state.0.exp_avg": values(1, 4, 4)})
    result = diff(trained, safetensors("b.safetensors", model))
    assert (result["summary"], result["interface"]) == ("64 B of optimizer state removed", [])


def test_values_that_are_absent_are_not_called_the_same(diff):
    graph = copy("core/training/model.ckpt.meta", "model.ckpt.meta")
    result = diff(graph, graph)
    assert (result["values_changed"], result["summary"]) == (None, "same structure; values not compared")


def test_either_side_may_be_in_git(diff, run, monkeypatch):
    git("init")
    network("models/a.onnx", data="a.data")
    copy("core/ranker", "models/ranker")
    git("add", ".")
    git("commit", "-m", "models")
    network("models/a.onnx", seeds="xy", data="a.data")
    assert diff("HEAD:models/a.onnx", "models/a.onnx")["summary"] == "same structure, new values"
    monkeypatch.chdir("models")
    for name in ("HEAD:models/a.onnx", "HEAD:./a.onnx", "HEAD:a.onnx"):
        assert diff("a.onnx", name)["new"]["path"] == "HEAD:a.onnx"
    assert diff("HEAD:models/ranker", "ranker")["values_changed"] is False
    for name, words in (("nope:a.onnx", "no commit nope"), ("HEAD:b.onnx", "HEAD:b.onnx: no such file")):
        done = run("diff", name, "a.onnx")
        assert (done.code, words in done.err) == (2, True)


def test_bad_input_is_exit_2(run):
    assert run("diff", network("a.onnx"), write("b.onnx", "junk")).code == 2
    assert "neither model" in run("diff", "a.onnx", "a.onnx", "--input-shape", "z=1").err


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_names_stay_text(run, form):
    name = "\x1b[2J\n::error::<img src=x>|@all"
    old, new = (safetensors(f"{size}.safetensors", {name: values(0, size, 2)}) for size in (2, 50))
    shown = run("diff", old, new, "--format", form).out
    assert "+384 B" in shown
    assert "\x1b" not in shown
    assert "\n::error" not in shown
