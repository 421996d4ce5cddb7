import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tests.analysis.compare.models import values
from tests.analysis.function.graphs import Builder

pytestmark = pytest.mark.usefixtures("project")


def said(done):
    return [
        (finding["severity"], finding["message"]) for finding in done.findings if finding["rule"] == "invalid-graph"
    ]


@pytest.mark.parametrize("guard", ["Max", "Add", "Clip"])
@pytest.mark.parametrize(("epsilon", "count"), [(1e-12, 1), (1e-7, 0)])
def test_an_epsilon_that_float16_rounds_to_zero(check, guard, epsilon, count):
    op = Builder()
    op("Div", "x", op(guard, op("ReduceL2", "x", [-1]), np.float16(epsilon)), name="y")
    found = said(check(op.save("m.onnx", {"x": (1, 8)}, {"y": (1, 8)}, dtype=TensorProto.FLOAT16)))
    assert found == [("error", "Div y can divide by zero: its epsilon w1 is 0 in float16")] * count


def test_a_zero_in_float16_that_guards_nothing_passes(check):
    op = Builder()
    op("Div", op("Max", "x", np.float16(0)), np.float16(2), name="y")
    assert said(check(op.save("m.onnx", {"x": (1, 8)}, {"y": (1, 8)}, dtype=TensorProto.FLOAT16))) == []


@pytest.mark.parametrize(
    ("step", "last", "severities"),
    [(2.5, "Sigmoid", ["error"]), (0.5, "Sigmoid", ["warning"]), (0.004, "Sigmoid", []), (2.5, "Relu", [])],
)
def test_scores_that_share_a_coarse_step_with_boxes(check, step, last, severities):
    op = Builder()
    joined = op("Concat", op("MatMul", "x", values(0, 8, 4)), op(last, op("MatMul", "x", values(1, 8, 2))), axis=1)
    op("DequantizeLinear", op("QuantizeLinear", joined, step, np.int8(-128)), step, np.int8(-128), name="y")
    assert [severity for severity, _ in said(check(op.save("m.onnx", {"x": (1, 8)}, {"y": (1, 6)})))] == severities


@pytest.mark.parametrize(
    ("batch", "shape", "count"),
    [("n", [1, 12], 1), ("n", [1, -1], 1), ("n", [-1, 12], 0), ("n", [0, 12], 0), (1, [1, 12], 0)],
)
def test_a_dynamic_batch_that_a_reshape_fixes(check, batch, shape, count):
    op = Builder()
    op("MatMul", op("Reshape", "x", shape, name="flat"), values(0, 12, 2), name="y")
    found = said(check(op.save("m.onnx", {"x": (batch, 3, 4)}, {"y": (batch, 2)})))
    assert found == [("error", "the batch is declared dynamic, but Reshape flat fixes it at 1")] * count


def test_a_weights_file_that_is_half_unused(check):
    op = Builder()
    op("MatMul", "x", values(0, 32, 32), name="y")
    for expected in ([], [("warning", "the graph uses 4.1 KB of the 8.19 KB in m.data")]):
        # Saving again appends to the file.
        model = onnx.load(op.save("m.onnx", {"x": (1, 32)}, {"y": (1, 32)}))
        onnx.external_data_helper.convert_model_to_external_data(model, location="other.data")
        for entry in model.graph.initializer[0].external_data:
            entry.value = "m.data" if entry.key == "location" else entry.value
        onnx.save(model, "m.onnx")
        assert said(check("m.onnx")) == expected
