"""A `config.pbtxt` against itself, its files, its model and its ensemble."""

import os
import shutil
from pathlib import Path

import pytest

from tests.gate.repos import commit
from tests.releases.triton.repositories import CONFIG, network, tensor, write_chain
from tests.support import copy, git, read, write

NET, PREPARE, CHAIN = (f"models/{name}/config.pbtxt" for name in ("net", "prepare", "chain"))
MODEL = "models/net/1/model.onnx"


@pytest.fixture(autouse=True)
def _chain(repo):
    write_chain()


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    write(path, text.replace(old, new))


def said(checked, severity="error", rule="config-mismatch"):
    return [each["message"] for each in checked.findings if (each["rule"], each["severity"]) == (rule, severity)]


def test_a_config_is_listed_only_where_no_model_goes_with_it(check):
    checked = check()
    assert {path: model["format"] for path, model in checked.models.items()} == {
        CHAIN: "triton",
        MODEL: "onnx",
        PREPARE: "triton",
    }
    assert (checked.findings, set(check(NET).models)) == ([], {MODEL, CHAIN})


@pytest.mark.parametrize(
    "config",
    [
        "",
        "max_batch_size: 16",
        'platform: "onnxruntime_onnx"\n' + tensor("output", "y", [3]),
        CONFIG.replace("max_batch_size: 8", "").replace("dims: [", "dims: [-1, "),
        CONFIG.replace("dims: [4]", "dims: [2, 2] reshape { shape: [4] }"),
        CONFIG + "dynamic_batching { preferred_batch_size: [4, 8] } instance_group [{ kind: KIND_CPU count: 2 }]",
        "\ufeff# ${not a template}\n" + CONFIG.replace("\n", "\r\n"),
    ],
    ids=range(7),
)
def test_what_triton_loads_passes(check, config):
    write(NET, config)
    assert check(MODEL).findings == []


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"x"', '"image"', "has the input image, but the model's are x"),
        ('"y"', '"scores"', "has the output scores, but the model's are y"),
        ("FP32 dims: [4]", "FP16 dims: [4]", "TYPE_FP16 in config.pbtxt, but TYPE_FP32"),
        ("[4]", "[5]", "so [-1, 5] with the batch, but is [-1, 4]"),
        ("[4]", "[-1]", "so [-1, -1] with the batch, but is [-1, 4]"),
        ("[3]", "[-1, 3]", "so [-1, -1, 3] with the batch"),
        ("[4]", "[5] reshape { shape: [4] }", "differ in their elements"),
        ("data_type: TYPE_FP32 dims: [3]", "dims: [3]", "output y has no data_type"),
        ('"net"', '"other"', "its folder is net"),
        ('"onnxruntime"', '"tensorrt"', "loads model.plan, which version 1 lacks: it has model.onnx"),
        ('"onnxruntime"', '"onnxruntime" platform: "tensorrt_plan"', "does not go with"),
        ('"onnxruntime"', '"pytorch" default_model_filename: "model.onnx"', "does not load the format onnx"),
        ("size: 8", 'size: 8 default_model_filename: "net.onnx"', "loads net.onnx"),
        ("size: 8", "size: 8 version_policy { specific { versions: 2 } }", "asks for version 2"),
        ("size: 8", "size: 8 dynamic_batching { preferred_batch_size: 16 }", "preferred_batch_size 16"),
        ("max_batch_size", "max_batchsize", "did you mean max_batch_size?"),
        ("TYPE_FP32", "TYPE_FLOAT", "does not parse at line 4"),
        ("[3]", '[3] label_filename: "labels.txt"', "labels.txt of output y is missing"),
        ("[3]", '[3] label_filename: "../chain/labels.txt"', "outside the model's folder"),
    ],
)
def test_what_triton_refuses_is_one_error(check, old, new, words):
    edit(NET, old, new)
    (message,) = said(check(MODEL))
    assert words in message


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (network({"x": [1, 4]}, ("y", [1, 3])), "max_batch_size 8, but the model's input x is [1, 4]"),
        (network({"x": ["batch", 4], "mask": ["batch", 4]}), "needs the input mask"),
    ],
    ids=["fixed", "more"],
)
def test_a_model_that_leaves_its_config_behind(check, model, words):
    write(MODEL, model)
    (message,) = said(check())
    assert words in message


def test_the_inputs_that_triton_supplies_count(check):
    write(MODEL, network({"x": ["batch", 4], "START": ["batch", 1]}))
    edit(
        NET,
        "size: 8",
        'size: 8 sequence_batching { control_input { name: "START" control { fp32_false_true: [0, 1] } } }',
    )
    assert said(check()) == []


@pytest.mark.parametrize("text", ["max_batch_size: ${batch}", "max_batch_size: 8 a_later_feature { on: true }"])
def test_what_cannot_be_told_is_a_warning(check, text):
    edit(NET, "max_batch_size: 8", text)
    checked = check()
    assert (checked.code, len(said(checked, "warning"))) == (0, 1)


@pytest.mark.parametrize(("policy", "errors"), [("", 0), ("all {}", 1), ("latest { num_versions: 2 }", 1)])
def test_only_the_versions_that_are_served_must_fit(check, policy, errors):
    write("models/net/2/model.onnx", network())
    write(MODEL, network(output=("old", ["batch", 3])))
    write(NET, CONFIG + (policy and f"version_policy {{ {policy} }}"))
    assert len(said(check())) == errors


def test_a_config_without_its_model_passes_unless_the_folder_is_misnamed(check):
    os.rename("models/net/1", "models/net/v1")
    assert "Triton ignores v1" in said(check())[0]
    shutil.rmtree("models/net/v1")
    assert check().findings == []


@pytest.mark.parametrize(
    ("fixture", "name", "config", "words"),
    [
        ("weights/state.pt", "model.pt", 'backend: "pytorch"', "no TorchScript"),
        ("weights/script.pt", "model.pt", 'backend: "pytorch"', None),
        (
            "core/ranker",
            "model.savedmodel",
            'platform: "tensorflow_savedmodel" input { name: "nope" }',
            "the input nope",
        ),
        ("core/ranker", "model.savedmodel", 'backend: "tensorflow"', None),
        ("tabular/xgboost.json", "xgboost.json", tensor("input", "input__0", [4]), "takes 3 features"),
        ("tabular/xgboost.json", "xgboost.json", tensor("input", "input__0", [3]), None),
    ],
)
def test_other_backends(check, fixture, name, config, words):
    forest = 'backend: "fil" max_batch_size: 8 parameters { key: "model_type" value { string_value: "xgboost_json" } }'
    copy(fixture, f"other/m/1/{name}")
    write("other/m/config.pbtxt", config + forest * name.endswith("json"))
    assert [words in message for message in said(check("other"))] == ([True] if words else [])


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        (PREPARE, "[4]", "[2, 2]", "between has dims [-1, 2, 2] in prepare, but [-1, 4] in net"),
        (PREPARE, "FP32 dims: [4]", "INT8 dims: [4]", "TYPE_INT8 in prepare, but TYPE_FP32 in net"),
        (PREPARE, '"ready"', '"done"', "maps the output ready of prepare, whose outputs are done"),
        (PREPARE, "size: 8", "size: 4", "prepare takes at most 4"),
        (PREPARE, "size: 8", "size: 8 " + tensor("input", "more", [1]), "no tensor is mapped to the input more"),
        (CHAIN, '"prepare"', '"prepair"', "did you mean prepare?"),
        (CHAIN, '"net" model_version: -1', '"net" model_version: 3', "version 3 of net, of which Triton serves 1"),
        (CHAIN, 'key: "x" value: "between"', 'key: "x" value: "IN"', "no step reads it"),
        (CHAIN, "size: 8", "size: 8 instance_group { count: 1 }", "instance_group may not be set"),
        ("models/chain/labels.txt", "c\n", "", "has 2 labels, but the output has 3 classes"),
    ],
)
def test_an_ensemble_is_held_against_its_steps_also_in_the_hook(check, path, old, new, words):
    commit()
    edit(path, old, new)
    git("add", "--all")
    for checked in (check(), check(path, command="hook")):
        (message,) = said(checked)
        assert words in message


def test_a_step_that_leaves_its_tensors_to_the_model(check):
    write(NET, "max_batch_size: 8")
    assert check().findings == []
    write(MODEL, network({"x": ["batch", 5]}))
    assert said(check()) == [
        "in the ensemble chain, the tensor between has dims [-1, 4] in prepare, but [-1, 5] in net"
    ]


def test_a_tensor_that_is_left_to_the_model_is_held_against_every_step_that_takes_it(check):
    write(NET, "max_batch_size: 8")
    steps = ""
    for name, dims in (("loose", [-1]), ("strict", [5])):
        ports = tensor("input", "scores", dims) + tensor("output", "label", [1])
        write(f"models/{name}/config.pbtxt", 'backend: "python"\nmax_batch_size: 8\n' + ports)
        write(f"models/{name}/1/model.py", "")
        steps += f""", {{ model_name: "{name}" model_version: -1
            input_map {{ key: "scores" value: "inner" }} output_map {{ key: "label" value: "{name}" }} }}"""
    edit(CHAIN, 'value: "OUT" } }', 'value: "inner" } }' + steps)
    edit(CHAIN, 'name: "OUT"', 'name: "loose"')
    edit(CHAIN, "dims: [3]", "dims: [1]")
    edit(CHAIN, "ensemble_scheduling", tensor("output", "strict", [1]) + "ensemble_scheduling")
    assert said(check()) == ["in the ensemble chain, the tensor inner has dims [-1, 3] in net, but [-1, 5] in strict"]


@pytest.mark.parametrize(
    ("path", "old", "new", "severity", "expected"),
    [
        (CHAIN, '"OUT"', '"SCORES"', "error", "output OUT renamed in config.pbtxt: OUT -> SCORES"),
        (CHAIN, "size: 8", "size: 4", "warning", "parameter max_batch_size changed in config.pbtxt: 8 -> 4"),
        ("models/chain/labels.txt", "a\nb", "b\na", "error", "labels reordered in labels.txt: a, b -> b, a"),
    ],
)
def test_the_config_is_the_interface(run, check, path, old, new, severity, expected):
    run("check", "--save-baseline", "saved.json")
    commit()
    edit(path, old, new)
    for base in (("--base", "HEAD"), ("--baseline", "saved.json")):
        assert said(check(*base), severity, "interface-change") == [expected]


def test_the_config_is_found_from_inside_a_version(check, monkeypatch):
    edit(NET, '"y"', '"z"')
    monkeypatch.chdir("models/net/1")
    assert len(said(check("model.onnx"))) == 1


def test_a_model_can_join_its_config(check):
    os.remove(MODEL)
    commit()
    write(MODEL, network())
    checked = check("--base", "HEAD")
    assert (checked.findings, checked.changes[MODEL], NET in checked.models) == ([], "added", False)


@pytest.mark.parametrize(("extra", "errors"), [(0, 0), (1, 1)])
def test_openvino_takes_the_shapes_of_its_model(check, extra, errors):
    for ending in ("xml", "bin"):
        copy(f"apps/blocks.{ending}", f"other/m/1/model.{ending}")
    model = read("other/m/1/model.xml")
    inputs = "".join(tensor("input", port.name, [*port.shape[:-1], port.shape[-1] + extra]) for port in model.inputs)
    write("other/m/config.pbtxt", inputs)
    assert len(said(check("other"))) == errors
