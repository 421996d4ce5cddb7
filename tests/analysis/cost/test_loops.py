import gzip

import numpy as np
import pytest
from onnx import TensorProto

from modelgate.analysis import metrics
from tests.fixtures.compute.graphs import graph, node, ones, onnx_model, tf_input, tf_model, tf_node
from tests.support import FIXTURES, analyse, write

COUNTER, FLAG = (TensorProto.INT64, []), (TensorProto.BOOL, [])
# Three gates, each a product with the input and one with the state; then the dense layer.
GRU_STEP = 3 * 4 * (5 + 4) + 4 * 3


def fixture(folder, name, **shapes):
    return analyse(write(folder / name, gzip.decompress((FIXTURES / f"loops/{name}.gz").read_bytes())), shapes)


def figure(analysis, name="macs"):
    return metrics.figure(analysis, name)[:2]


def body(nodes, outputs, state=(2, 2), **weights):
    made = graph(nodes, {"turn": COUNTER, "go": FLAG, "h": list(state)}, weights)
    made.ClearField("output")
    for name in outputs.split():
        made.output.add(name=name)
    return made


@pytest.mark.parametrize("name", ["builtin.tflite", "flex.tflite", "functional.pb", "lowered.pb", "dynamic_rnn.pb"])
def test_a_recurrent_layer_costs_its_steps(tmp_path, name):
    assert figure(fixture(tmp_path, name)) == (7 * GRU_STEP, None)


def test_the_turns_follow_the_given_sizes(tmp_path):
    assert figure(fixture(tmp_path, "dynamic_rnn.pb", Placeholder=(2, 7, 5))) == (2 * 7 * GRU_STEP, None)


def test_nested_loops_multiply_and_the_condition_runs_once_more(tmp_path):
    analysis = fixture(tmp_path, "nested.pb")
    assert figure(analysis) == (3 * (5 * 32 + 16), None)
    flops = dict(metrics.figure(analysis, "flops").parts())
    assert (flops["while/Less"], flops["while/while/Less"]) == (3 + 1, 3 * (5 + 1))


@pytest.mark.parametrize(
    ("most", "flag", "turns"), [(5, "", 5), (5, "yes", 3), (2, "yes", 2), (None, "yes", 3), (5, "no", 0), (0, "", 0)]
)
def test_an_onnx_loop_ends_at_its_count_or_its_condition(tmp_path, most, flag, turns):
    turn = body([node("MatMul", "h,h", "next"), node("Less", "turn,two", "again")], "again next", two=np.int64(2))
    loop = node("Loop", f"{'' if most is None else 'most'},{flag},x", "y", body=turn)
    weights = {"most": np.int64(most or 0), "yes": True, "no": False}
    assert figure(onnx_model(tmp_path, [loop], {"x": [2, 2]}, weights)) == (8 * turns, None)


def test_a_count_needs_no_replay(tmp_path):
    turn = body([node("MatMul", "h,h", "next"), node("Identity", "go", "again")], "again next")
    loop = node("Loop", "most,yes,x", "y", body=turn)
    analysis = onnx_model(tmp_path, [loop], {"x": [2, 2]}, {"most": np.int64(10**12), "yes": True})
    assert figure(analysis) == (8 * 10**12, None)


@pytest.mark.parametrize("test", [node("Identity", "go", "again"), node("GreaterOrEqual", "turn,zero", "again")])
def test_a_loop_that_never_ends_is_incomplete(tmp_path, test):
    turn = body([node("MatMul", "h,h", "next"), test], "again next", zero=np.int64(0))
    value, cause = figure(onnx_model(tmp_path, [node("Loop", ",yes,x", "y", body=turn)], {"x": [2, 2]}, {"yes": True}))
    assert (value, "any number of times" in cause) == (0, True)


def test_a_condition_on_data_is_incomplete_even_under_a_count(tmp_path):
    nodes = [node("MatMul", "h,h", "next"), node("ReduceSum", "h", "sum", keepdims=0), node("IsNaN", "sum", "again")]
    loop = node("Loop", "most,yes,x", "y", body=body(nodes, "again next"))
    assert figure(onnx_model(tmp_path, [loop], {"x": [2, 2]}, {"most": np.int64(3), "yes": True}))[1]


def test_a_state_that_grows_is_followed_turn_by_turn(tmp_path):
    nodes = [node("MatMul", "h,w", "seen"), node("Concat", "seen,x", "next", axis=0), node("Identity", "go", "again")]
    loop = node("Loop", "most,,x", "all", body=body(nodes, "again next", ("rows", 2), w=ones(2, 2)))
    analysis = onnx_model(
        tmp_path, [loop, node("MatMul", "all,v", "y")], {"x": [1, 2]}, {"most": np.int64(3), "v": ones(2, 1)}
    )
    assert figure(analysis) == ((1 + 2 + 3) * 4 + 4 * 2, None)


def test_a_scan_turns_once_for_each_slice(tmp_path):
    turn = graph([node("MatMul", "row,w", "out")], {"row": [1, 2]}, {"w": ones(2, 3)})
    scan = node("Scan", "x", "y", body=turn, num_scan_inputs=1)
    assert figure(onnx_model(tmp_path, [scan], {"x": [9, 1, 2]})) == (9 * 6, None)


def test_a_loop_adds_the_peak_of_its_body(tmp_path):
    nodes = [node("Concat", "h,h", "wide", axis=0), node("ReduceMax", "wide", "top"), node("Add", "h,top", "next")]
    loop = node("Loop", "turns,,x", "y", body=body(nodes, "go next"))
    analysis = onnx_model(tmp_path, [loop], {"x": [2, 2], "turns": COUNTER})
    outside, inside = 8 + 16 + 16, 8 + 1 + 16 + 32
    assert figure(analysis, "peak_activation_bytes") == (outside + inside, None)


def test_a_branch_adds_the_peak_of_its_larger_side(tmp_path):
    large = graph([node("Concat", "x,x", "wide", axis=0), node("ReduceMax", "wide", "a")], {})
    small = graph([node("ReduceMax", "x", "b")], {})
    analysis = onnx_model(
        tmp_path, [node("If", "c", "y", then_branch=small, else_branch=large)], {"x": [8, 8], "c": FLAG}
    )
    assert figure(analysis, "peak_activation_bytes") == ((256 + 1 + 4) + (512 + 4), None)


@pytest.mark.parametrize(("width", "macs"), [(4, 4 * 3), (8, 8 * 3), (5, None)])
def test_a_side_that_cannot_run_at_these_sizes_does_not_count(tmp_path, width, macs):
    low, high = (graph([node("MatMul", f"x,w{n}", f"y{n}")], {}, {f"w{n}": ones(n, 3)}) for n in (4, 8))
    branch = node("If", "c", "y", then_branch=low, else_branch=high)
    value, cause = figure(onnx_model(tmp_path, [branch], {"x": [1, "n"], "c": FLAG}, given={"x": (1, width)}))
    assert (value, cause) == (macs, None) if macs else "cannot run" in cause


def test_nor_does_such_a_side_of_a_tensorflow_1_branch(tmp_path):
    inputs = tf_input("x", 1, 4), tf_input("c", dtype="DT_BOOL"), tf_input("low", 4, 3), tf_input("high", 8, 3)
    sides = tf_node("s", "Switch", "x c"), tf_node("a", "MatMul", "s low"), tf_node("b", "MatMul", "s:1 high")
    after = tf_node("m", "Merge", "a b"), tf_input("last", 3, 2), tf_node("y", "MatMul", "m last")
    assert figure(tf_model(tmp_path, *inputs, *sides, *after)) == (4 * 3 + 3 * 2, None)
