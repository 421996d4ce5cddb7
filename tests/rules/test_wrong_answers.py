"""Graphs on which a rule or a figure is easy to get wrong."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from modelgate.analysis import metrics
from tests.readers.test_tflite import build, tensor
from tests.rules.linting import LINTS, findings, parse, save, subjects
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


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        ("MatMul(x)", "has 1 input"),
        ("Relu(x, x)", "has 2 inputs"),
        ("Concat(x, x)", "lacks its attribute axis"),
        ('Add("", x)', "lacks its input A"),
    ],
)
def test_an_operator_that_lacks_an_operand_is_invalid(run, operator, words):
    (finding,) = findings(run, save(parse(f"(float[2, 2] x) => (y) {{ y = {operator} }}")), "invalid-graph")
    assert words in finding["message"]


@pytest.mark.parametrize(
    ("shape", "words"), [([1, 8], "Reshape"), ([2, 8], "Reshape"), ([1, -1], "at any batch size"), ([-1, 8], None)]
)
def test_a_batch_that_is_declared_dynamic_must_be_so(run, shape, words):
    model = parse("(float[n, 2, 4] x) => (float[n, m] y) { y = Reshape(x, shape) }", shape=np.array(shape))
    assert [words in each["message"] for each in findings(run, save(model), "dynamic-batch")] == [True] * bool(words)


def test_a_dtype_has_its_short_names_wherever_it_is_written(run):
    path = save(parse("(float[2] x) => (float[2] y) { y = Add(x, w) }", w=np.ones(2, "float32")))
    assert findings(run, path, "inputs", [{"name": "x", "dtype": "fp32"}]) == []
    assert findings(run, path, "required-weights", [{"name": "w", "dtype": "F32"}]) == []
    assert len(findings(run, path, "outputs", [{"name": "y", "dtype": "half"}])) == 1


@pytest.mark.parametrize(("protocol", "expected"), [(2, []), (3, []), (4, ["protocol"]), (5, ["protocol"])])
def test_torch_refuses_the_later_pickle_protocols(run, protocol, expected):
    with zipfile.ZipFile(LINTS / "plain.pt") as source, zipfile.ZipFile("m.pt", "w") as target:
        for name in source.namelist():
            content = source.read(name)
            target.writestr(name, bytes([0x80, protocol]) + content[2:] if name.endswith("data.pkl") else content)
    assert subjects(run, Path("m.pt"), "unsafe-pickle") == expected


def test_absurd_sizes_fail_that_model_alone(run):
    save(parse(f"(float[{','.join([str(2**62)] * 18)}] x) => (y) {{ y = MatMul(x, x) }}"))
    write("modelgate.yaml", json.dumps({"rules": {"max-macs": "1G"}}))
    assert "impossible shape" in run("check", "--format", "json").findings[0]["message"]
    for command in ("inspect", "profile", "advise"):
        assert run(command, "model.onnx", "--format", "text").code == 0
