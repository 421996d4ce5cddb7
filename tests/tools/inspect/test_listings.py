import pytest
from onnx import TensorProto, helper

from modelgate.report.terminal import Terminal
from tests.support import FIXTURES, write

GRAPH, TORCH, KWS = FIXTURES / "profile/train.pb", FIXTURES / "profile/torch.onnx", FIXTURES / "core/kws.tflite"
CHECKPOINT = FIXTURES / "core/ranker/variables/variables.index"
MODELS = [GRAPH, TORCH, KWS, FIXTURES / "core/signatures.tflite", FIXTURES / "core/ranker", FIXTURES / "core/frozen.pb"]


def listed(run, *arguments):
    return run("inspect", *arguments, "--format", "json").json


def test_variables(run):
    assert run("inspect", GRAPH, "--vars", "--match", "net/stem/*").out.splitlines() == [
        "net/stem/kernel (float32 3x3x1x4) [36, bytes: 144]",
        "net/stem/bias (float32 4) [4, bytes: 16]",
        "Total size of variables: 40",
        "Total bytes of variables: 160",
    ]


def test_a_weight_matches_by_its_user(run):
    assert [w["name"] for w in listed(run, TORCH, "--match", "node_linear")["weights"]] == [
        "block.up.weight",
        "block.up.bias",
    ]


@pytest.mark.parametrize("model", MODELS, ids=lambda path: path.name)
def test_totals_are_the_metrics(run, model):
    result = listed(run, model, "--weights", "--ops", "-v", 2)
    metrics, totals = result["metrics"], result["subgraph_totals"]
    assert (result["weight_totals"]["params"], result["weight_totals"]["bytes"]) == (
        metrics["params"],
        metrics["weight_bytes"],
    )
    assert sum(op["elements"] or 0 for op in result["op_outputs"]) == metrics["op_output_elements"]
    assert (totals["ops"], totals["op_counts"]) == (metrics["ops"], result["op_counts"])
    assert sum(op["macs"] for op in result["operators"]) == totals["cost"]["macs"] == metrics["macs"]
    assert max(op["live_bytes"] for op in result["operators"]) == metrics["peak_activation_bytes"]


def test_plain_json_has_no_listing(run):
    assert listed(run, KWS, "--ops").keys() - listed(run, KWS).keys() == {"listings", "op_outputs", "operators"}


def test_ops(run):
    assert run("inspect", GRAPH, "--ops", "--match", "net/stem/Conv2D").out.splitlines() == [
        "net/stem/Conv2D (Conv2D) -> (float32 2x4x4x4) [128]",
        "Total size of operator outputs: 128",
    ]


def test_an_unknown_shape_is_not_zero_and_names_stay_text(run, project):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", "m"])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"], "::error::\x1b[2J")], "g", *ends)
    model = write("m.onnx", helper.make_model(graph).SerializeToString())
    text = run("inspect", model, "--ops", "-v", 2).out
    assert "(float32 ?x?) [?]" in text
    assert "unknown FLOPs" in text
    assert "2 of unknown size" in text
    assert "\x1b" not in text
    assert not text.startswith("::")
    assert "[6]" in run("inspect", model, "--ops", "--input-shape", "x=2,3").out


def test_levels_add_to_each_other(run):
    texts = [run("inspect", KWS, "-v", level).out for level in (0, 1, 2)]
    assert [["memory of filled" in t, "#0 " in t, "options: " in t, "MACs" in t] for t in texts] == [
        [True, False, False, False],
        [True, True, True, False],
        [True, True, True, True],
    ]


def test_memory_of_all_and_of_filled_tensors(run):
    totals = listed(run, TORCH, "-v", 0)["subgraph_totals"]
    assert totals["filled_bytes"] == 570 * 4
    assert totals["total_bytes"] - totals["filled_bytes"] == 4 * (8 + 32 + 32 + 8 + 2) * 4


def test_an_operator_has_its_tensors_options_and_quantization(run):
    ((operator,),) = [graph["operators"] for graph in listed(run, KWS, "--operator", 0)["subgraphs"]]
    kernel = operator["inputs"][1]
    assert (operator["type"], operator["fused_activation"]) == ("CONV_2D", "RELU")
    assert operator["options"]["padding"] in ("SAME", "VALID")
    assert len(kernel["quantization"]["scales"]) == kernel["shape"][0]
    for given in (kernel["index"], kernel["name"]):
        assert listed(run, KWS, "--tensor", given)["subgraphs"][0]["tensors"] == [kernel]
    assert f"buffer {kernel['buffer']}, filled" in run("inspect", KWS, "--tensor", kernel["index"]).out


def test_a_tensor_that_is_not_there(run):
    done = run("inspect", KWS, "--tensor", 0, 999)
    assert done.code == 2
    assert "no tensor 999" in done.err


def test_io(run):
    assert run("inspect", TORCH, "--io").out.split() == "1 input x float32 4x8 1 output linear_2 float32 4x2".split()


@pytest.mark.parametrize("flags", [["--ops"], ["--io"], ["-v", 0], ["--operator", 0]])
def test_listings_that_need_a_graph_say_so(run, flags):
    done = run("inspect", CHECKPOINT, *flags)
    assert done.code == 2
    assert "has no graph" in done.err


def test_a_file_without_a_graph_has_tensors(run):
    first = listed(run, CHECKPOINT)["weights"][0]
    (tensor,) = listed(run, CHECKPOINT, "--tensor", first["name"])["subgraphs"][0]["tensors"]
    assert (tensor["bytes"], len(tensor["first_values"])) == (first["bytes"], min(first["params"], 8))


@pytest.mark.parametrize("model", [*MODELS, CHECKPOINT], ids=lambda path: path.name)
def test_the_summary_fits_a_narrow_screen(run, monkeypatch, model):
    monkeypatch.setattr("modelgate.cli.output._terminal", lambda: Terminal(width=64, unicode=False))
    monkeypatch.chdir(FIXTURES)
    text = run("inspect", model).out
    assert text.isascii()
    assert len(text.splitlines()) <= 34
    assert max(map(len, text.splitlines())) <= 64


def test_block_quantized_values_are_not_cut_to_integers(run):
    (weights,) = listed(run, FIXTURES / "weights/blocks.gguf", "--tensor")["subgraphs"]
    first = next(tensor["first_values"] for tensor in weights["tensors"] if tensor["dtype"] == "q8_0")
    assert any(value % 1 for value in first)


def test_flags_as_people_type_them(run):
    assert run("inspect", "-v", KWS).out == run("inspect", KWS, "-v").out == run("inspect", KWS, "-v", "1").out
    assert run("inspect", KWS, "--tensor", "1,2").out == run("inspect", KWS, "--tensor", "1", "2").out
    (graph,) = listed(run, KWS, "--operator", "CONV_2D")["subgraphs"]
    assert {op["type"] for op in graph["operators"]} == {"CONV_2D"}


def test_an_empty_listing_says_why(run):
    assert "--weights lists them" in run("inspect", KWS, "--vars").out
    assert "the whole name" in run("inspect", GRAPH, "--vars", "--match", "stem").out
    assert "the whole name" in run("inspect", GRAPH, "--ops", "--match", "stem").out
