import numpy as np
import pytest
from onnx import TensorProto

from modelgate.analysis import cost, metrics
from modelgate.analysis.graph import wiring
from tests.fixtures.compute.graphs import function, graph, node, ones, onnx_model, recorded, tf_input, tf_model, tf_node
from tests.support import analyse, write

FLAG = (TensorProto.BOOL, [])


def test_flops_are_tfprofs(tmp_path):
    analysis, answers = recorded(tmp_path, "training.pb")
    # tfprof has no formula for some products, and counts a convolution's gradients by the wrong side.
    compared = [
        each
        for each in cost.graph_costs(analysis, "main", declared=True)
        if analysis.dialect.describe(each.op).family not in ("einsum", "transposed_convolution")
    ]
    ours = {each.op.name: None if each.flops_unknown else each.flops for each in compared}
    assert ours == {name: answers["flops"][name] for name in ours}
    assert sum(map(bool, ours.values())) > 100


@pytest.mark.parametrize("name", ["vision", "attention", "signal", "einsum"])
def test_a_model_has_the_same_macs_in_tensorflow_and_tflite(tmp_path, name):
    first, second = (metrics.figure(recorded(tmp_path, name + suffix)[0], "macs") for suffix in (".pb", ".tflite"))
    assert first[:2] == second[:2] == (first.value or None, None)


@pytest.mark.parametrize("name", ["vision", "sequence"])
def test_quantizing_and_fusing_keep_the_macs(tmp_path, name):
    first, second = (
        metrics.figure(recorded(tmp_path, name + suffix)[0], "macs") for suffix in (".onnx", "_fused.onnx")
    )
    assert first[:2] == second[:2] == (first.value or None, None)


@pytest.mark.parametrize(
    ("operator", "inputs", "macs", "other_flops"),
    [
        (node("Conv", "a,b,c", "y", group=2), [[1, 4, 5, 5], [6, 2, 3, 3], [6]], 54 * 18, 54),
        (node("ConvTranspose", "a,b", "y", strides=[2]), [[1, 4, 5], [4, 6, 3]], 20 * 18, 0),
        (node("Gemm", "a,b", "y", transA=1), [[3, 2], [3, 5]], 30, 0),
        (node("MatMul", "a,b", "y"), [[7, 1, 2, 3], [4, 3, 5]], 28 * 30, 0),
        (node("Einsum", "a,b,c", "y", equation="ij,jk,kl->il"), [[2, 3], [3, 4], [4, 5]], 24 + 40, 0),
        (node("GRU", "a,b,c", "y", hidden_size=2), [[5, 3, 4], [1, 6, 4], [1, 6, 2]], 15 * 36, 0),
        (node("Attention", "a,b,c", "y"), [[1, 2, 3, 4], [1, 2, 5, 4], [1, 2, 5, 6]], 30 * (4 + 6), 0),
        (node("com.microsoft::Attention", "a,b,c", "y", num_heads=2), [[1, 5, 4], [4, 12], [12]], 240 + 200, 0),
        (node("com.microsoft::FusedMatMul", "a,b", "y", transBatchA=1), [[5, 2, 3], [2, 3, 4]], 40 * 3, 0),
        (node("com.microsoft::FusedMatMul", "a,b", "y", transBatchA=1, transA=1), [[5, 2, 3], [2, 5, 4]], 24 * 5, 0),
        (node("AveragePool", "a", "y", kernel_shape=[2, 2]), [[1, 1, 3, 3]], 0, 16),
        (node("ReduceSum", "a", "y"), [[4, 5]], 0, 19),
        (node("Softmax", "a", "y"), [[4, 5]], 0, 100),
        (node("Tanh", "a", "y"), [[4, 5]], 0, 0),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_formulas(tmp_path, operator, inputs, macs, other_flops):
    analysis = onnx_model(tmp_path, [operator], dict(zip("abc", inputs, strict=False)), opset=23)
    assert metrics.figure(analysis, "macs")[:2] == (macs, None)
    assert metrics.figure(analysis, "flops")[:2] == (2 * macs + other_flops, None)


def test_an_unknown_operator_leaves_a_lower_bound(tmp_path):
    analysis = onnx_model(tmp_path, [node("MatMul", "x,x", "h"), node("local::Warp", "h", "y")], {"x": [2, 2]})
    assert metrics.figure(analysis, "macs").value == 8
    assert "local::Warp" in metrics.figure(analysis, "macs").incomplete
    assert list(metrics.figure(analysis, "macs").parts()) == [("h", 8)]


def test_a_gradient_operator_is_not_free(tmp_path):
    gradient = node("ai.onnx.preview.training::Gradient", "x", "y", xs=["x"], y="x")
    assert "Gradient" in metrics.figure(onnx_model(tmp_path, [gradient], {"x": [2]}), "macs").incomplete


def squares(count):
    return graph([node("MatMul", "x,x", f"s{count}_{at}") for at in range(count)], {})


def test_a_branch_counts_its_dearer_side_unless_the_sizes_decide(tmp_path):
    branch = [node("If", "flag", "y", then_branch=squares(1), else_branch=squares(3))]
    assert metrics.figure(onnx_model(tmp_path, branch, {"x": [2, 2], "flag": FLAG}), "macs")[:2] == (24, None)
    assert metrics.figure(onnx_model(tmp_path, branch, {"x": [2, 2]}, {"flag": True}), "macs")[:2] == (24, None)
    by_size = [node("Size", "x", "size"), node("Less", "size,limit", "flag"), *branch]
    assert metrics.figure(onnx_model(tmp_path, by_size, {"x": [2, 2]}, {"limit": 5}), "macs")[:2] == (8, None)


def test_a_tensorflow_1_branch_counts_its_dearer_side(tmp_path):
    analysis = tf_model(
        tmp_path,
        tf_input("x", 2, 2),
        tf_input("flag", dtype="DT_BOOL"),
        tf_node("switch", "Switch", "x flag"),
        tf_node("cheap", "MatMul", "switch:0 switch:0"),
        tf_node("dear", "MatMul", "switch:1 switch:1"),
        tf_node("dearer", "MatMul", "dear dear"),
        tf_node("merge", "Merge", "cheap dearer"),
        tf_node("y", "MatMul", "merge merge"),
    )
    assert list(metrics.figure(analysis, "macs").parts()) == [("dear", 8), ("dearer", 8), ("y", 8)]


@pytest.mark.parametrize(("operator", "counts_macs"), [("MatMul", False), ("Add", True)])
def test_a_loop_is_incomplete_for_the_work_that_it_holds(tmp_path, operator, counts_macs):
    turn = [node(operator, "h,h", "next"), node("Identity", "go", "again")]
    body = graph(turn, {"turn": (TensorProto.INT64, []), "go": FLAG, "h": [2, 2]})
    body.output.add(name="next")
    nodes = [node("Loop", "turns,,x", "last", body=body), node("MatMul", "last,x", "y")]
    analysis = onnx_model(tmp_path, nodes, {"x": [2, 2], "turns": (TensorProto.INT64, [])})
    assert metrics.figure(analysis, "macs").value == 8
    assert (metrics.figure(analysis, "macs").incomplete is None) == counts_macs
    assert "loop" in metrics.figure(analysis, "flops").incomplete


def test_calls_that_double_at_each_level_are_counted_without_being_unrolled(tmp_path):
    levels = [function("F0", [node("MatMul", "x,x", "y")])]
    for at in range(50):
        levels.append(function(f"F{at + 1}", [node(f"local::F{at}", "x", "h"), node(f"local::F{at}", "h", "y")]))
    analysis = onnx_model(tmp_path, [node("local::F50", "x", "y")], {"x": [2, 2]}, functions=levels)
    assert metrics.figure(analysis, "macs")[:2] == (8 * 2**50, None)
    assert "too many" in metrics.figure(analysis, "peak_activation_bytes").incomplete


def test_a_signature_counts_the_calls_that_it_needs_and_each_function_whole(tmp_path):
    calls = 'attr { key: "f" value { func { name: "f" } } } attr { key: "Tout" value { list { type: DT_FLOAT } } }'
    main = tf_input("x", 2, 2) + "".join(tf_node(name, "PartitionedCall", "x", calls) for name in ("y", "unasked"))
    body = (tf_node("product", "MatMul", "a a") + tf_node("penalty", "Square", "a")).replace("node {", "node_def {")
    text = f"""meta_graphs {{
        meta_info_def {{ tags: "serve" }}
        graph_def {{ {main} library {{ function {{
            signature {{ name: "f" input_arg {{ name: "a" type: DT_FLOAT }} output_arg {{ name: "b" type: DT_FLOAT }} }}
            {body} ret {{ key: "b" value: "product:product:0" }}
        }} }} }}
        signature_def {{ key: "serving_default" value {{
            inputs {{ key: "x" value {{ name: "x:0" }} }} outputs {{ key: "y" value {{ name: "y:0" }} }}
        }} }}
    }}"""
    write(tmp_path / "model/saved_model.pbtxt", text)
    assert list(metrics.figure(analyse(tmp_path / "model"), "flops").parts()) == [("product", 16), ("penalty", 4)]


def test_a_recursive_function_is_incomplete(tmp_path):
    functions = [function("F", [node("local::F", "x", "y")])]
    analysis = onnx_model(tmp_path, [node("local::F", "x", "y")], {"x": [2]}, functions=functions)
    assert "recurse" in metrics.figure(analysis, "macs").incomplete


def test_a_function_that_nothing_calls_costs_nothing_but_can_be_asked_about(tmp_path):
    stored = node("Constant", "", "w", value_floats=np.ones(4).tolist())
    del stored.input[:]
    functions = [function("F", [stored, node("Neg", "w", "y")])]
    analysis = onnx_model(tmp_path, [node("Relu", "x", "y")], {"x": [2]}, functions=functions)
    assert metrics.figure(analysis, "flops")[:2] == (0, None)
    assert [each.flops for each in cost.graph_costs(analysis, "local::F")] == [0, 4]


def test_the_tables_name_kernels_and_biases(tmp_path):
    analysis = onnx_model(tmp_path, [node("Conv", "x,w,b", "y")], {"x": [1, 1, 2]}, {"w": ones(1, 1, 1), "b": ones(1)})
    (op,) = analysis.model.main.ops
    described = analysis.dialect.describe(op)
    assert [wiring.present(op, places) for places in (described.kernels, described.biases)] == [["w"], ["b"]]
