import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from flatbuffers import flexbuffers
from onnx import TensorProto, helper

from modelgate.analysis import metrics, shapes
from modelgate.analysis.shapes import algebra, folding
from modelgate.core.model import Graph, Op, Tensor, Values, Weight
from modelgate.formats import loading
from modelgate.formats.tflite import flex
from modelgate.formats.tflite.model import TfliteModel
from modelgate.sources.stack import Stack
from tests.fixtures.compute.graphs import (
    RECORDED,
    function,
    node,
    ones,
    onnx_model,
    recorded,
    tf_input,
    tf_model,
    tf_node,
)
from tests.support import FIXTURES, analyse

FIGURES = ("op_output_elements", "macs", "flops", "peak_activation_bytes")


def shape(analysis, key):
    return shapes.for_inference(analysis).tensor("main", key).shape


@pytest.mark.parametrize("name", RECORDED)
def test_every_shape_is_the_frameworks(tmp_path, name):
    analysis, answers = recorded(tmp_path, name)
    known = shapes.for_inference(analysis) if "inputs" in answers else shapes.declared(analysis)
    facts = {str(key): fact for key, fact in known.entry.facts.items() if str(key) in answers["shapes"]}
    assert {key: None if fact.shape is None else list(fact.shape) for key, fact in facts.items()} == answers["shapes"]
    assert {key: facts[key].dtype for key in answers.get("dtypes", ())} == answers.get("dtypes", {})
    assert shapes.declared(analysis).contradictions == ()


@pytest.mark.parametrize("name", ["training.pb", "training_any_batch.pb", "features.pb"])
def test_output_elements_are_tf_slims(tmp_path, name):
    analysis, answers = recorded(tmp_path, name)
    assert metrics.figure(analysis, "op_output_elements").value == answers["op_output_elements"]
    assert metrics.figure(analysis, "op_output_elements").incomplete


def test_a_bare_graphs_outputs_are_inferred_whatever_sizes_are_given(tmp_path):
    nodes = tf_input("x", -1, 3), tf_input("w", 3, 10), tf_node("y", "MatMul", "x w")
    for given in (None, {"x": (4, 3)}):
        assert [(p.dtype, p.shape) for p in metrics.outputs(tf_model(tmp_path, *nodes, given=given))] == [
            ("float32", (None, 10))
        ]


def test_assumptions_are_stated(tmp_path):
    inputs = {"a": ["batch", "length"], "b": ["batch", "length"]}
    analysis = onnx_model(tmp_path, [node("Add", "a,b", "y")], inputs)
    assert "set input-shapes for a" in metrics.figure(analysis, "flops").incomplete
    assert analysis.assumptions == ["batch size 1"]
    assert shapes.declared(analysis).tensor("main", "y").shape == (None, None)
    analysis = onnx_model(tmp_path, [node("Add", "a,b", "y")], inputs, given={"a": (2, 5)})
    assert metrics.figure(analysis, "flops")[:2] == (10, None)
    assert analysis.assumptions == ["batch is 2 in every input", "length is 5 in every input"]


def test_overriding_a_fixed_size_sets_the_stored_shapes_aside(tmp_path):
    nodes = [node("local::Mystery", "x", "h"), node("Relu", "h", "y")]
    assert shape(onnx_model(tmp_path, nodes, {"x": [1, 3]}, stored={"h": [1, 3]}), "y") == (1, 3)
    analysis = onnx_model(tmp_path, nodes, {"x": [1, 3]}, stored={"h": [1, 3]}, given={"x": (4, 3)})
    assert shape(analysis, "y") is None
    assert analysis.assumptions == ["x is resized to 4x3, though the model fixes it at 1x3"]


@pytest.mark.parametrize(
    ("operator", "weight", "size", "why"),
    [
        ("Reshape", np.array([1, 12]), (2, 3, 2, 2), "does not reshape"),
        ("Conv", ones(1, 3, 5, 5), (1, 3, 2, 2), "does not fit"),
        ("Conv", ones(1, 3, 1, 1), (1, 4, 2, 2), "4 channels"),
        ("MatMul", ones(3, 3), (1, 3, 2, 2), "must be equal"),
        ("Add", ones(3), (1, 3, 2, 2), "do not broadcast"),
    ],
)
def test_a_size_that_cannot_run_makes_every_figure_incomplete(tmp_path, operator, weight, size, why):
    analysis = onnx_model(tmp_path, [node(operator, "x,w", "y")], {"x": [None] * 4}, {"w": weight}, given={"x": size})
    for name in FIGURES:
        assert why in metrics.figure(analysis, name).incomplete


@pytest.mark.parametrize("name", ["vision.pb", "vision.tflite"])
def test_an_image_too_small_for_the_model(tmp_path, name):
    analysis, _ = recorded(tmp_path, name, x=(1, 2, 2, 3))
    assert "cannot run" in metrics.figure(analysis, "macs").incomplete


def test_a_stale_stored_shape_is_a_contradiction_and_is_not_used(tmp_path):
    analysis = onnx_model(
        tmp_path, [node("Relu", "x", "h"), node("Neg", "h", "y")], {"x": [2, 3]}, stored={"h": [1, 3]}
    )
    assert [each.message for each in shapes.declared(analysis).contradictions] == ["h is stored as 1x3, but is 2x3"]
    assert metrics.figure(analysis, "flops")[:2] == (6, None)


def test_sizes_left_from_before_an_input_was_made_dynamic_are_not_used(tmp_path):
    nodes, weights = [node("Relu", "x", "h"), node("MatMul", "h,w", "y")], {"w": ones(3, 2)}
    analysis = onnx_model(tmp_path, nodes, {"x": [1, "length", 3]}, weights, stored={"h": [1, 7, 3]})
    assert metrics.figure(analysis, "macs").incomplete.endswith("set input-shapes for x")


def test_the_remedy_survives_the_arithmetic_of_a_shape(tmp_path):
    nodes = [
        node("Shape", "x", "size"),
        node("Identity", "size", "same"),
        node("ConstantOfShape", "same", "h"),
        node("MatMul", "h,h", "y"),
    ]
    assert metrics.figure(onnx_model(tmp_path, nodes, {"x": [2, "length"]}), "macs").incomplete.endswith(
        "input-shapes for x"
    )


def test_what_a_loop_stacks_up_is_known_once_every_input_has_a_size(tmp_path):
    floats = 'attr { key: "dtype" value { type: DT_FLOAT } } '
    resized = 'attr { key: "element_shape" value { shape { dim { size: 3 } } } }'

    def whole(name, value):
        tensor = f'attr {{ key: "value" value {{ tensor {{ dtype: DT_INT32 int_val: {value} }} }} }}'
        return tf_node(name, "Const", "", f'{tensor} attr {{ key: "dtype" value {{ type: DT_INT32 }} }}')

    nodes = (
        *(tf_input("image", -1, -1), tf_input("w", 3, 5), whole("zero", 0), whole("one", 1), whole("two", 2)),
        tf_node("array", "TensorArrayV3", "two", floats),
        tf_node("length", "TensorArraySizeV3", "array array:1"),
        tf_node("places", "Range", "zero length one"),
        tf_node("stacked", "TensorArrayGatherV3", "array places array:1", floats + resized),
        tf_node("y", "MatMul", "stacked w"),
    )
    assert metrics.figure(tf_model(tmp_path, *nodes), "macs").incomplete.endswith("set input-shapes for image")
    assert metrics.figure(tf_model(tmp_path, *nodes, given={"image": (2, 9)}), "macs")[:2] == (30, None)


@pytest.mark.parametrize(
    ("kind", "options", "size", "gives"),
    [
        ("AudioSpectrogram", {"window_size": 480, "stride": 160}, (16000, 1), (1, 98, 257)),
        ("Mfcc", {"dct_coefficient_count": 40}, (1, 98, 257), (1, 98, 40)),
        ("TFLite_Detection_PostProcess", {"max_detections": 10}, (1, 1917, 4), (1, 10, 4)),
    ],
)
def test_the_interpreters_own_custom_operators_have_shapes_but_no_cost(kind, options, size, gives):
    op = Op("y", kind, (0,), (1,), SimpleNamespace(attributes=options))
    main = Graph("main", [op], {0: Tensor("x", "float32", size), 1: Tensor("y", "float32", ())}, (0,), (1,))
    analysis = loading.analyse(
        Stack(), TfliteModel("m.tflite", "tflite", {}, (), {"main": main}, custom_types={kind}), {}
    )
    assert shape(analysis, 1) == gives
    assert metrics.figure(analysis, "peak_activation_bytes").incomplete is None
    assert kind in metrics.figure(analysis, "macs").incomplete


def test_a_slip_in_a_rule_is_not_blamed_on_the_model(tmp_path, monkeypatch):
    monkeypatch.setattr(algebra, "elementwise", lambda facts, function: facts[0].no_such_field)
    with pytest.raises(AttributeError):
        metrics.figure(onnx_model(tmp_path, [node("Neg", "x", "y")], {"x": [2]}), "flops")


def test_rarer_operators_are_left_to_the_onnx_package(tmp_path):
    analysis = onnx_model(tmp_path, [node("GridSample", "x,grid", "y")], {"x": [1, 3, 8, 8], "grid": [1, 4, 5, 2]})
    assert shape(analysis, "y") == (1, 3, 4, 5)


def test_common_models_need_neither_onnx_nor_numpy(tmp_path):
    recorded(tmp_path, "sequence.onnx")
    code = "import sys, modelgate; modelgate.inspect(sys.argv[1]); print(*{'onnx', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "sequence.onnx"], text=True).strip() == ""


def test_a_function_takes_its_callers_attributes_or_its_defaults(tmp_path):
    flatten = node("Flatten", "x", "y")
    flatten.attribute.add(name="axis", ref_attr_name="at", type=2)
    functions = [function("F", [flatten], attribute_protos=[helper.make_attribute("at", 2)])]
    calls = [node("local::F", "x", "a", at=0), node("local::F", "x", "b")]
    analysis = onnx_model(tmp_path, calls, {"x": [2, 3, 4]}, functions=functions)
    assert (shape(analysis, "a"), shape(analysis, "b")) == ((1, 24), (6, 4))


def test_folding_never_builds_a_large_tensor(tmp_path):
    nodes = [
        node("ConstantOfShape", "huge", "a"),
        node("Range", "zero,far,one", "b"),
        node("Expand", "one,huge", "c"),
        *(node("Mul", f"p{at},p{at}", f"p{at + 1}") for at in range(80)),
    ]
    weights = {"huge": [2**20, 2**20], "zero": 0, "one": 1, "far": 2**40, "p0": [3]}
    analysis = onnx_model(tmp_path, nodes, {}, weights)
    assert metrics.figure(analysis, "op_output_elements")[:2] == (3 * 2**40 + 80, None)


@pytest.mark.parametrize(
    "operator",
    [
        node("Conv", "x", "y"),
        node("Conv", "x,x", "y", strides=[0, 0]),
        node("Conv", "x,x", "y", pads=[1]),
        node("MaxPool", "x", "y"),
        node("Transpose", "x", "y", perm=[0, 0, 1, 2]),
        node("Concat", "x,x", "y", axis="first"),
        node("Einsum", "x,x", "y", equation="ab,bc"),
        node("Einsum", "x,x", "y", equation=3),
        node("Conv", "x,x", "y", auto_pad=1),
        node("ConstantOfShape", "x", "y", value=1),
        node("Gemm", "x,x", "y"),
        node("Relu", "y", "y"),
    ],
    ids=lambda operator: operator.op_type,
)
def test_a_malformed_operator_gives_incomplete_figures(tmp_path, operator):
    analysis = onnx_model(tmp_path, [operator], {"x": [1, 1, 4, 4]})
    for name in FIGURES:
        assert operator.op_type in metrics.figure(analysis, name).incomplete


def test_a_shape_that_depends_on_data_says_so(tmp_path):
    analysis = onnx_model(tmp_path, [node("NonZero", "x", "a"), node("Neg", "a", "y")], {"x": (TensorProto.BOOL, [5])})
    assert "NonZero a gives depends on the data" in metrics.figure(analysis, "flops").incomplete
    assert metrics.figure(analysis, "macs")[:2] == (0, None)


def test_a_deep_chain_stored_backwards(tmp_path):
    nodes = [node("Neg", f"t{at}", f"t{at + 1}") for at in reversed(range(5000))]
    assert metrics.figure(onnx_model(tmp_path, nodes, {"t0": [2]}), "flops")[:2] == (10_000, None)


def test_sizes_alone_infer_nothing(tmp_path):
    recorded(tmp_path, "vision.tflite")
    analysis = analyse(tmp_path / "vision.tflite")
    assert not metrics.figures(analysis).keys() & set(FIGURES)
    assert metrics.outputs(analysis) is analysis.model.outputs
    assert analysis.assumptions == []


def test_a_shared_buffer_is_read_in_each_tensors_own_dtype():
    zero = Weight("zero", "constant", "float32", (), 1, 4, Values(lambda size: iter([bytes(4)])))
    fact = folding.weight(Tensor("axis", "int32", (1,), zero))
    assert (fact.shape, [type(item) for item in fact.value]) == ((1,), [int])


def test_custom_options_are_read_from_a_flexbuffer():
    options = bytes(flexbuffers.Dumps({"max_detections": 300, "threshold": 0.5}))
    assert flex.counts(options) == {"max_detections": 300}
    assert flex.counts(options[:5]) == flex.node_attributes(options[:2]) == {}


def test_a_flex_operator_is_measured_like_tensorflows(tmp_path):
    analysis = analyse(FIXTURES / "compute/flex.tflite", {"x": (2, 6, 3)})
    assert "FlexEinsum" in analysis.model.op_counts
    assert metrics.figure(analysis, "macs")[:2] == (2 * 6 * 3 * 3, None)
