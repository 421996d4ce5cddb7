"""TFLite operators on which a rule or a figure is easy to get wrong."""

import numpy as np
import pytest

from modelgate.analysis import metrics
from tests.formats.tflite.test_model import build, tensor
from tests.rules.linting import subjects
from tests.support import analyse, write

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
pytestmark = pytest.mark.usefixtures("project")
RESOURCE = 13


def ints(*numbers):
    return np.array(numbers, "int32")


def tflite(tensors, operators, inputs, outputs, buffers=()):
    """An operator is its type, inputs and outputs, and perhaps further slots. A type that is no builtin is custom."""
    numbers = [getattr(schema.BuiltinOperator, each[0], 32) for each in operators]
    codes = [{1: each[0], 3: ("Int32", number)} for each, number in zip(operators, numbers, strict=True)]
    tables = [
        {0: ("Uint32", at), 1: ints(*each[1]), 2: ints(*each[2]), **dict(*each[3:])}
        for at, each in enumerate(operators)
    ]
    subgraph = {0: tensors, 1: ints(*inputs), 2: ints(*outputs), 3: tables}
    stored = [{0: np.frombuffer(each.tobytes(), "uint8")} for each in buffers]
    return write("m.tflite", build([], stored, root_extras={1: codes, 2: [subgraph]}))


def test_xnnpack_supplies_a_transposed_convolution(run):
    tensors = [tensor("x", [1, 8, 8, 4], buffer=0), tensor("w", [2, 2, 2, 4]), tensor("y", [1, 16, 16, 2], buffer=0)]
    path = tflite(tensors, [("Convolution2DTransposeBias", [0, 1], [2])], [0], [2], [np.ones(32, "float32")])
    assert subjects(run, path, "custom-ops") == []
    assert metrics.figure(analyse(path), "macs")[:2] == (8 * 8 * 4 * 2 * 2 * 2, None)


@pytest.mark.parametrize(("kind", "is_missing"), [("STABLEHLO_TANH", True), ("STABLEHLO_ADD", False), ("TANH", False)])
def test_most_stablehlo_operators_have_no_kernel(run, kind, is_missing):
    path = tflite([tensor(name, [4], buffer=0) for name in "xy"], [(kind, [0, 0], [1])], [0], [1])
    assert subjects(run, path, "custom-ops") == [kind] * is_missing


@pytest.mark.parametrize(
    ("kind", "size", "shape"), [("RELU", [1, 4], [1, 4]), ("RELU", [], []), ("Mine", [1, 4], None)]
)
def test_an_output_with_no_stored_shape_is_not_taken_for_a_scalar(run, kind, size, shape):
    path = tflite([tensor("x", size, buffer=0), tensor("y", [], buffer=0)], [(kind, [0], [1])], [0], [1])
    assert run("inspect", path, "--format", "json").json["outputs"][0]["shape"] == shape


def test_resource_variables_are_alive_throughout_and_count_once():
    names = [tensor("x", [100], buffer=0), tensor("y", [100], buffer=0), tensor("old", [10], buffer=0)]
    handles = [tensor(name, [], RESOURCE, buffer=0) for name in ("first", "second")]
    options = {3: ("Uint8", schema.BuiltinOptions.VarHandleOptions), 4: {1: "state"}}
    operators = [("RELU", [0], [1]), ("VAR_HANDLE", [], [3], options), ("READ_VARIABLE", [3], [2])]
    operators += [("VAR_HANDLE", [], [4], options), ("ASSIGN_VARIABLE", [4, 2], [])]
    path = tflite(names + handles, operators, [0], [1])
    assert metrics.figure(analyse(path), "peak_activation_bytes")[:2] == (400 + 400 + 40, None)
