import json

import numpy as np
import onnx
import pytest

from tests.analysis.compare.models import network
from tests.formats.tflite.test_model import build, tensor
from tests.gate.repos import commit
from tests.rules.linting import findings, onnx_file, parse, save, subjects
from tests.support import FIXTURES, write

pytestmark = pytest.mark.usefixtures("project")
FULLY_CONNECTED = 9


def test_an_opset_names_the_limit_the_remedy_and_the_oldest_release(run):
    path = onnx_file("(float[1] x) => (float[1] y) { y = Relu(x) }", '"": 21')
    (found,) = findings(run, path, "loads-on", ["onnxruntime 1.17", "onnxruntime 1.20", "litert 1.0"])
    assert found["message"] == "onnxruntime 1.17 does not load it: it reads opset ai.onnx up to 20, not 21"
    assert found["details"] == ["export it with opset_version=20", "the oldest that loads it is onnxruntime 1.18.1"]


@pytest.mark.parametrize(
    "graph",
    [
        "(double[1] x) => (double[1] y) { y = Erf(x) }",
        "(float16[1] x) => (float16[1] y) { y = Sin(x) }",
        "(int16[1] x) => (int16[1] y) { y = Relu(x) }",
        "(float[1] x) => (float[1] y) { s=SequenceEmpty() t=SequenceInsert(s, x) y=ConcatFromSequence<axis=0>(t) }",
        "(float[1,1,2] x, float[1,2,2] w) => (float[1,1,1,2] y) { y = RNN<hidden_size=2, layout=1>(x, w, w) }",
        "(float[1] x) => (float[1] y) { h = Cast<to=11>(x) g = Tan(h) y = Cast<to=1>(g) }",
    ],
)
def test_it_says_what_the_installed_runtime_does(run, graph):
    onnxruntime = pytest.importorskip("onnxruntime")
    path = onnx_file(graph)
    try:
        loads = bool(onnxruntime.InferenceSession(str(path)))
    except Exception:
        loads = False
    found = subjects(run, path, "loads-on", "onnxruntime " + onnxruntime.__version__.rpartition(".")[0])
    if found and found[0].startswith("?"):
        pytest.skip("the tables lack this release")
    assert (not found) == loads


def test_a_function_is_judged_by_its_body(run):
    model = parse("(int16[1] x) => (int16[1] y) { y = own.F(x) }", '"": 17, "own": 1')
    model.functions.append(
        onnx.parser.parse_function('<domain: "own", opset_import: ["": 17]> F(a) => (b) { b = Relu(a) }')
    )
    assert subjects(run, save(model), "loads-on", "onnxruntime 1.20") == ["Relu"]


def test_a_static_shape_needs_no_kernel(run):
    graph = "(float[{}] x) => (int64[1] y) {{ y = Shape(x) }}"
    found = [subjects(run, onnx_file(graph.format(size), '"": 19'), "loads-on", "onnxruntime 1.15") for size in "3N"]
    assert found == [[], ["Shape"]]


@pytest.mark.parametrize(("runtime", "expected"), [("tflite 2.14", ["FULLY_CONNECTED"]), ("litert 1.4", [])])
def test_an_operators_version(run, runtime, expected):
    code = {0: ("Int8", FULLY_CONNECTED), 2: ("Int32", 12)}
    path = write("m.tflite", build([tensor("w", [1])], [{0: np.zeros(4, "uint8")}], code))
    assert subjects(run, path, "loads-on", runtime) == expected


@pytest.mark.parametrize(
    ("model", "declared"), [("flex.tflite", {"flex": True}), ("custom.tflite", {"custom-ops": "*"})]
)
def test_an_app_can_add_operators(run, model, declared):
    assert subjects(run, model, "loads-on", "litert 1.4")
    assert subjects(run, model, "loads-on", {"runtimes": "litert 1.4", **declared}) == []


def test_ios(run):
    path = FIXTURES / "apps/palette.mlpackage"
    assert [bool(findings(run, path, "loads-on", f"ios {version}")) for version in (14, 26)] == [True, False]


def test_a_release_that_the_tables_lack_is_unchecked(run):
    assert subjects(run, "float.tflite", "loads-on", "litert 9.9") == ["?litert 9.9"]


@pytest.mark.parametrize(("given", "words"), [("2.14", "a family and a version"), ("lightrt 1.4", "litert")])
def test_a_runtime_needs_its_family(run, given, words):
    write("modelgate.yaml", json.dumps({"rules": {"loads-on": [given]}}))
    done = run("check")
    assert done.code == 2 and words in done.err


def test_a_raised_runtime_is_said_with_no_config(repo, run):
    network("m.onnx")
    commit()
    network("m.onnx", opset=21, ir=10)
    assert "onnxruntime 1.18" in run("check", "--base", "HEAD", "--format", "markdown").out
