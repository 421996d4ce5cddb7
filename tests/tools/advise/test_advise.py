import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from tests.analysis.compare.models import safetensors, values
from tests.analysis.run.networks import node, save_onnx
from tests.support import FIXTURES, write

HERE = FIXTURES / "profile"


def advice(run, *arguments):
    done = run("advise", *arguments, "--format", "json")
    assert done.code == 0
    return {each["subject"]: each for each in done.json["advice"]}


def onnx_file(nodes, weights, shape):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("x", nodes[-1].output[0])]
    stored = [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()]
    return write("m.onnx", helper.make_model(helper.make_graph(nodes, "g", *ends, stored)).SerializeToString())


def text_graph(*nodes):
    return write(
        "g.pbtxt", "".join(f"node {{ {node} attr {{ key: 'T' value {{ type: DT_FLOAT }} }} }}\n" for node in nodes)
    )


def test_each_weight_is_saved_once(run, project):
    random = np.random.default_rng(0)
    kernel = random.normal(size=(32, 32))
    unused = {f"old.{n}": random.normal(size=(8, 8)) for n in range(12)}
    nodes = [helper.make_node("MatMul", ["x", "a"], ["h"]), helper.make_node("MatMul", ["h", "b"], ["y"])]
    found = advice(
        run, onnx_file(nodes, {"spare": kernel, "a": kernel, "b": kernel, **unused}, [1, 32]), "--checker", "size"
    )
    assert {name: each["saved_bytes"] for name, each in found.items()} == {
        "unused-weights": 4096 + 12 * 256,
        "duplicate-weights": 4096,
        "int8": 3072,
        "float16": 2048,
    }
    assert list(found) == ["unused-weights", "duplicate-weights", "int8", "float16"]


@pytest.mark.parametrize(
    ("dtype", "messages"),
    [
        ("float32", ["quantize float32 kernels to int8 (1 tensor)", "store float32 weights as float16 (1 tensor)"]),
        ("float16", ["quantize float16 kernels to int8 (1 tensor)"]),
    ],
)
def test_narrowing_names_the_dtype_that_the_model_has(run, project, dtype, messages):
    model = safetensors("m.safetensors", {"w": values(0, 64, 64, dtype=dtype)})
    result = run("advise", model, "--format", "json").json
    assert [each["message"] for each in result["advice"]] == messages
    assert any("alternatives" in note for note in result["notes"]) == (len(messages) > 1)


def test_optimizer_state(run):
    model = next((FIXTURES / "core/training").glob("*.meta"))
    metrics = run("inspect", model, "--format", "json").json["metrics"]
    assert advice(run, model)["optimizer-state"]["saved_bytes"] == metrics["optimizer_bytes"] > 0


def test_overhead_is_what_the_weights_leave(run):
    metrics = run("inspect", HERE / "torch.onnx", "--format", "json").json["metrics"]
    overhead = advice(run, HERE / "torch.onnx")["overhead"]
    assert overhead["current_bytes"] == metrics["file_bytes"] - metrics["weight_bytes"]
    assert sum(part["amount"] for part in overhead["parts"]) == overhead["current_bytes"] > overhead["saved_bytes"]
    assert "stack traces" in overhead["parts"][0]["name"]


def test_values_that_are_not_stored_cannot_be_saved(run):
    assert not {"float16", "int8"} & advice(run, HERE / "train.pb").keys()


def test_expensive_types_are_those_of_the_profile(run):
    traced = (HERE / "train.pb", "--trace", HERE / "step0.runmeta")
    types = run("profile", *traced, "--view", "op", "--format", "json").json["rows"][1:4]
    found = advice(run, *traced, "--checker", "ExpensiveOperationChecker")
    assert [(part["name"], part["amount"]) for part in found["types"]["parts"]] == [
        (t["name"], t["micros"]) for t in types
    ]
    assert {each["checker"] for each in found.values()} == {"expensive-operations"}


def test_without_a_trace_flops_decide(run):
    found = advice(run, HERE / "torch.onnx")
    assert found["scopes"]["parts"][0]["name"] == "block"
    assert [part["depth"] for part in found["code"]["parts"]] == [0, 1, 1]
    assert "needs --trace" in run("advise", HERE / "torch.onnx").out


def test_batch_norm_as_arithmetic(run, project):
    source = "name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } }"
    scale = "name: 'BatchNorm/{}/mul' op: 'Mul' input: 'x' input: 'x'"
    assert "unfused-batch-norm" in advice(run, text_graph(source, scale.format("batchnorm")))
    assert "unfused-batch-norm" not in advice(run, text_graph(source, scale.format("AssignMovingAvg")))


def test_batch_norm_after_a_convolution(run, project):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["h"]),
        helper.make_node("BatchNormalization", ["h", *"ssss"], ["y"], "bn"),
    ]
    model = onnx_file(nodes, {"w": np.ones((2, 2, 1, 1)), "s": np.ones(2)}, [1, 2, 4, 4])
    assert advice(run, model)["foldable-batch-norm"]["message"].endswith("at bn")


def test_checkers_can_be_listed_with_commas(run):
    done = run("advise", HERE / "torch.onnx", "--checker", "size,OperationChecker", "--format", "json")
    assert done.json["checkers"] == ["size", "operations"]
    assert run("advise", HERE / "torch.onnx", "--checker", "size,speed").code == 2


def test_nothing_is_ranked_while_the_products_have_no_size(run, project):
    nodes = [node("Mul", ["scale", "scale"], ["squared"]), node("MatMul", ["x", "w"], ["y"])]
    stored = {"scale": np.ones(4, np.float32), "w": np.ones((4, 4), np.float32)}
    path = save_onnx([*nodes, node("Add", ["y", "squared"], ["z"])], stored, {"x": ("float32", [1, "time", 4])})
    assert "input-shape" in run("advise", path, "--format", "json").json["skipped"]["expensive-operations"]
    assert advice(run, path, "--input-shape", "x=1,5,4")["types"]["parts"][0]["name"] == "MatMul"
