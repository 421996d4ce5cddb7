import numpy as np
from onnx import TensorProto

import modelgate
from modelgate.analysis import metrics
from modelgate.analysis.cost import memory
from tests.fixtures.compute.graphs import function, node, ones, onnx_model


def live(analysis):
    return memory.timeline(analysis).live_bytes


def test_a_skip_connection_stays_alive_and_weights_do_not_count(tmp_path):
    nodes = [node("MatMul", "x,up", "wide"), node("MatMul", "wide,down", "h"), node("Add", "h,x", "y")]
    analysis = onnx_model(tmp_path, nodes, {"x": [1, 2]}, {"up": ones(2, 10), "down": ones(10, 2)})
    assert live(analysis) == [48, 56, 24]
    peak = metrics.figure(analysis, "peak_activation_bytes")
    assert (peak.value, peak.incomplete, list(peak.parts())) == (56, None, [("x", 8), ("wide", 40), ("h", 8)])
    note = modelgate.inspect(tmp_path / "model.onnx").notes["peak_activation_bytes"]
    assert note == "at MatMul h; a lower bound, not a runtime's arena"


def test_a_call_has_the_peak_of_its_operators(tmp_path):
    body = [node("Concat", "x,x,x", "wide", axis=0), node("Neg", "wide", "h"), node("ReduceSum", "h", "y")]
    called = onnx_model(tmp_path, [node("local::F", "x", "y")], {"x": [2]}, functions=[function("F", body)])
    assert live(called) == live(onnx_model(tmp_path, body, {"x": [2]})) == [32, 48, 28]


def test_types_under_a_byte_are_packed(tmp_path):
    quantize = node("QuantizeLinear", "x,scale", "y", output_dtype=TensorProto.INT4)
    assert live(onnx_model(tmp_path, [quantize], {"x": [5]}, {"scale": np.float32(1)})) == [20 + 3]


def test_a_string_has_no_size(tmp_path):
    analysis = onnx_model(tmp_path, [node("Identity", "x", "y")], {"x": (TensorProto.STRING, [1])})
    assert "x is a string" in metrics.figure(analysis, "peak_activation_bytes").incomplete
