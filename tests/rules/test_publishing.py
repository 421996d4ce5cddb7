"""What a file that strangers download should, and should not, hold."""

import zipfile
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from modelgate.core.model import PickleContents
from modelgate.formats import loading
from modelgate.rules.rule import Target
from modelgate.rules.unsafe_pickle import unsafe_pickle
from modelgate.sources.stack import Stack
from tests.rules.linting import LINTS, check, findings, parse, save, subjects
from tests.support import FIXTURES, read

pytestmark = pytest.mark.usefixtures("project")


def tiny():
    return parse("(float[1] x) => (float[1] y) { y = Relu(x) }")


def named(names):
    model = replace(read(LINTS / "plain.pt"), pickle=lambda: PickleContents(tuple(names)))
    return [problem.subject for problem in unsafe_pickle.check(Target(loading.analyse(Stack(), model, {}), {}))]


def test_pickles_of_objects_are_flagged_and_plain_ones_pass(run):
    assert subjects(run, "objects.pt", "unsafe-pickle") == ["pickled objects other than tensors"]
    assert subjects(run, "objects.pt", "unsafe-pickle", {"ignore": "argparse.*"}) == ["torch.nn.modules"]
    assert subjects(run, "plain.pt", "unsafe-pickle") == []


def test_a_name_cannot_hide_behind_a_trusted_prefix():
    names = ["builtins.setattr", "torch.float32.__class__", "torch.hub.load", "torch.nn.modules.module.torch.load"]
    assert sorted(named(names)) == names


@pytest.mark.frameworks
def test_all_that_torch_accepts_passes():
    assert named(pytest.importorskip("torch._weights_only_unpickler")._get_allowed_globals()) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('File "/home/ada/net.py", line 3', ["/home/ada"]),
        ("/Users/ada/net.py(3): forward", ["/Users/ada"]),
        ("file:///mnt/c/Users/ada/net.py", ["/Users/ada"]),
        (r"C:\Users\Ada L\net.py", [r"C:\Users\Ada L"]),
        (r'{"path": "C:\\Users\\ada\\net.py"}', [r"C:\Users\ada"]),
        ("/root/net.py", ["/root"]),
        ("https://example.org/home/models", []),
        ("/usr/lib/python3/torch/nn.py", []),
        ("encoder/home/dense, /Users/Shared/net.py and tree/root/left", []),
    ],
)
def test_home_folders(run, text, expected):
    in_node, in_metadata = tiny(), tiny()
    in_node.graph.node[0].doc_string = text
    onnx.helper.set_model_props(in_metadata, {"source": text})
    for model in (in_node, in_metadata):
        assert subjects(run, save(model), "leaked-paths") == expected


def test_required_metadata(run):
    model = tiny()
    onnx.helper.set_model_props(model, {"commit": " "})
    assert subjects(run, save(model), "required-metadata") == ["version", "license"]
    assert subjects(run, save(model), "required-metadata", ["commit"]) == ["commit"]
    model.model_version = 3
    onnx.helper.set_model_props(model, {"Licence": "MIT"})
    assert subjects(run, save(model), "required-metadata") == []


def test_a_format_without_metadata_is_skipped(run):
    (model,) = check(run, LINTS / "served", rules={"required-metadata": "error"}).json["models"]
    assert [skipped["rule"] for skipped in model["skipped"]] == ["required-metadata"]


def test_a_keras_lambda_leaks_the_path_of_its_source(run):
    (finding,) = findings(run, "lambda.keras", "leaked-paths")
    assert finding["subject"] == "/home/ada"
    assert finding["details"][0] == "such as: /home/ada/net.py"
    assert "Lambda" in finding["details"][1]
    assert subjects(run, FIXTURES / "weights/net.keras", "leaked-paths") == []


def test_a_skipped_rule_names_the_format_with_its_article(run):
    (model,) = check(run, save(tiny()), rules={"unsafe-pickle": "error"}).json["models"]
    assert model["skipped"][0]["reason"] == "an onnx file holds no pickle"


def test_the_strings_of_a_pickle(run):
    with zipfile.ZipFile(LINTS / "plain.pt") as plain, zipfile.ZipFile("leaky.pt", "w") as leaky:
        for name in plain.namelist():
            leaky.writestr(name, plain.read(name).replace(b"X\x07\0\0\0classes", b"X\x0b\0\0\0/home/ada/x"))
    assert subjects(run, Path("leaky.pt"), "leaked-paths") == ["/home/ada"]
    assert subjects(run, "plain.pt", "leaked-paths") == []
