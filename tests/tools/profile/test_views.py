import json

import pytest
from onnx import TensorProto, helper

from modelgate.analysis.graph import scopes
from modelgate.formats.registry import format_named
from modelgate.report.terminal import Terminal
from tests.support import FIXTURES, write

HERE = FIXTURES / "profile"
TORCH = HERE / "torch.onnx"
TRACED = (HERE / "train.pb", "--trace", HERE / "step0.runmeta", HERE / "step1.runmeta")


def rows(run, *arguments):
    return {row["name"]: row for row in run("profile", *arguments, "--format", "json").json["rows"]}


def onnx_file(path, nodes, output, shape=(1, 4)):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("t0", output)]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
    return write(
        path, helper.make_model(helper.make_graph(nodes, "g", *ends), opset_imports=opsets).SerializeToString()
    )


@pytest.mark.parametrize(
    ("name", "model_format", "op_type", "expected"),
    [
        ("net/conv.1/kernel", "graphdef", "", ("net", "conv.1", "kernel")),
        ("/encoder/layers.0/MatMul", "onnx", "MatMul", ("encoder", "layers.0", "MatMul")),
        ("encoder.layers.0.bias", "onnx", "", ("encoder", "layers", "0", "bias")),
        ("input.4", "onnx", "Relu", ("input.4",)),
        ("blk.0.attn_q.weight", "gguf", "", ("blk", "0", "attn_q", "weight")),
        ("m/relu/Relu;m/conv_1/Conv2D;m/dw/depthwise", "tflite", "CONV_2D", ("m", "conv_1", "Conv2D")),
        ("m/dw/depthwise;m/conv_4/Conv2D", "tflite", "DEPTHWISE_CONV_2D", ("m", "dw", "depthwise")),
        ("m/dw_3/depthwise;m/dw_2/depthwise", "tflite", "DEPTHWISE_CONV_2D", ("m", "dw_3", "depthwise")),
        ("torch.nn.Linear_4;;1", "tflite", "", ("torch.nn.Linear_4",)),
        ("/", "onnx", "Add", ("/",)),
    ],
)
def test_scope_paths(name, model_format, op_type, expected):
    assert scopes.path(name, format_named(model_format), op_type or None) == expected


def test_a_scope_has_its_own_amounts_and_those_below():
    entries = [(("a",), 1, 1), (("a", "b"), 2, -5), (("a", "b"), 3, 2)]
    root = scopes.build((path, item, scopes.Amounts(n=amount)) for path, item, amount in entries)
    found = [root, root.children["a"], root.children["a"].children["b"]]
    assert [(s.items, s.own["n"], s.total["n"]) for s in found] == [([], 0, -2), ([1], 1, -2), ([2, 3], -3, -3)]


@pytest.mark.parametrize("view", ["scope", "graph", "op"])
@pytest.mark.parametrize(
    "model", ["core/kws.tflite", "core/signatures.tflite", "core/mlp.onnx", "core/frozen.pb", "profile/torch.onnx"]
)
def test_the_root_has_the_models_metrics(run, model, view):
    metrics = run("inspect", FIXTURES / model, "--format", "json").json["metrics"]
    root = rows(run, FIXTURES / model, "--view", view)["_TFProfRoot"]
    figures = ("params", "weight_bytes", "macs", "flops")
    assert [root[f"total_{name}"] for name in figures] == [metrics[name] for name in figures]
    assert root["total_micros"] is None


def test_a_saved_models_cost_is_on_the_operators_of_its_functions(run):
    found = rows(run, FIXTURES / "core/ranker", "--view", "op")
    assert (
        found["MatMul"]["macs"]
        == run("inspect", FIXTURES / "core/ranker", "--format", "json").json["metrics"]["macs"]
        > 0
    )


def test_pytorchs_modules_are_scopes(run):
    found = rows(run, TORCH)
    assert found["block"]["total_params"] == 8 * 32 + 32 + 32 * 8 + 8
    assert found["block/up"]["total_macs"] == 4 * 8 * 32


def test_pytorchs_stacks_are_the_code_view(run):
    found = run(
        "profile", TORCH, "--view", "code", "--max-depth", 3, "--show-name-regexes", "make.*", "--format", "json"
    )
    assert [(row["depth"], row["total_params"]) for row in found.json["rows"]] == [
        (0, 570),
        (1, 552),
        (2, 288),
        (2, 264),
        (1, 18),
    ]


def test_torchscripts_stacks_come_innermost_first(run, project):
    node = helper.make_node("Relu", ["t0"], ["t1"], doc_string="lib/act.py(7): relu\nC:\\me\\net.py(30): forward\n")
    assert list(rows(run, onnx_file("m.onnx", [node], "t1"), "--view", "code"))[1:] == [
        "net.py:30:forward",
        "act.py:7:relu",
    ]


def test_a_checkpoint_has_scopes_and_no_compute(run):
    index = next((FIXTURES / "core/ranker/variables").glob("*.index"))
    root = rows(run, index)["_TFProfRoot"]
    assert root["total_params"] > 0
    assert root["total_flops"] is None
    refused = run("profile", index, "--view", "op")
    assert refused.code == 2
    assert "has no graph" in refused.err


def test_an_unknown_cost_is_not_zero(run, project):
    nodes = [
        helper.make_node("Add", ["t0", "t0"], ["t1"], "a/add"),
        helper.make_node("Odd", ["t1"], ["t2"], "a/odd", domain="acme"),
    ]
    found = rows(run, onnx_file("m.onnx", nodes, "t2"))
    assert found["a/odd"]["flops"] is found["a/odd"]["total_flops"] is None
    assert (found["a"]["total_flops"], found["a"]["incomplete"]) == (4, ["macs", "flops"])
    text = run("profile", "m.onnx").out
    assert "4+" in text
    assert "incomplete:" in text


def test_a_chain_deeper_than_pythons_stack(run, project):
    nodes = [helper.make_node("Neg", [f"t{n}"], [f"t{n + 1}"], f"n{n}") for n in range(3000)]
    found = rows(run, onnx_file("m.onnx", nodes, "t3000"), "--view", "graph")
    assert (found["n0"]["depth"], found["n2999"]["total_occurrence"]) == (3000, 3000)


@pytest.mark.parametrize("view", ["scope", "graph", "op", "code"])
def test_the_default_is_one_screen_with_the_largest(run, monkeypatch, view):
    monkeypatch.setattr("modelgate.cli.output._terminal", lambda: Terminal(width=80, unicode=False))
    monkeypatch.chdir(HERE)
    text = run("profile", *TRACED, "--op-log", "train.oplog", "--view", view).out
    assert len(text.splitlines()) <= 25
    assert max(map(len, text.splitlines())) <= 80
    assert text.isascii()
    assert ("make.py" if view == "code" else "Conv2D") in text


def test_top_keeps_the_totals(run):
    everything, few = (run("profile", *TRACED, "--top", top, "--format", "json").json for top in (0, 3))
    assert len(few["rows"]) == 4
    assert few["rows_left_out"] == len(everything["rows"]) - 4
    assert few["rows"][0] == everything["rows"][0]


def test_select_adds_details(run):
    select = ("--select", "params,device,op_types,input_shapes,tensor_value")
    found = rows(run, *TRACED, *select)
    assert found["net/head/MatMul"]["input_shapes"] == [[[2, 64], [64, 3]]]
    assert found["net/head/MatMul"]["device"] == ["/job:localhost/replica:0/task:0/device:cpu:0"]
    assert found["net/head/bias/Initializer/zeros"]["tensor_value"] == [[0, 0, 0]]
    assert "(2x64, 64x3)" in run("profile", *TRACED, *select, "--top", 0).out


def test_a_comma_inside_a_regex_does_not_split_it(run):
    assert list(rows(run, TORCH, "--show-name-regexes", "h[a-z]{1,3},nothing"))[1:] == ["head"]


def test_the_timeline_has_each_run(run):
    events = json.loads(run("profile", *TRACED, "--step", 1, "--format", "timeline").out)["traceEvents"]
    total = rows(run, *TRACED, "--step", 1)["_TFProfRoot"]["total_micros"]
    assert sum(event["dur"] for event in events if event["ph"] == "X") == total


def test_the_timeline_of_code_is_a_flame_chart(run):
    traced = (TORCH, "--trace", HERE / "torch.ort.json", "--view", "code")
    bars = [
        event for event in run("profile", *traced, "--format", "timeline").json["traceEvents"] if event["ph"] == "X"
    ]
    assert max(bar["ts"] + bar["dur"] for bar in bars) == rows(run, *traced)["_TFProfRoot"]["total_micros"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((HERE / "train.pb", "--view", "code"), "--op-log"),
        ((FIXTURES / "core/mlp.onnx", "--view", "code"), "dynamo=True"),
        ((TORCH, "--order-by", "micros"), "needs --trace"),
        ((TORCH, "--format", "timeline"), "Pass --trace"),
        ((*TRACED, "--step", 2), "The steps are 0 to 1"),
        ((TORCH, "--hide-name-regexes", "*"), "is not a regex"),
        ((TORCH, "--select", "speed"), "is not one of"),
    ],
)
def test_what_is_missing_is_said(run, arguments, message):
    done = run("profile", *arguments)
    assert done.code == 2
    assert message in done.err


def test_figures_go_by_their_headings_too(run):
    by_heading = run("profile", *TRACED, "--order-by", "time", "--select", "FLOPs,weights").out
    assert by_heading == run("profile", *TRACED, "--order-by", "micros", "--select", "float_ops,weight_bytes").out != ""


def test_a_filter_that_leaves_nothing_says_what_there_is(run):
    assert "a regex must match a whole name, such as" in run("profile", TORCH, "--show-name-regexes", "lock").out
    assert "Gemm" in run("profile", TORCH, "--account-type-regexes", "gemm").out


def test_a_least_time_can_have_a_unit(run):
    assert (
        rows(run, *TRACED, "--min-micros", "0.5ms") == rows(run, *TRACED, "--min-micros", "500") != rows(run, *TRACED)
    )
