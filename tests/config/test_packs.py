import importlib
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from modelgate.config import packs, parsed_default
from modelgate.config.validation import validate
from modelgate.core import package
from modelgate.core.options import yaml_parser
from modelgate.rules.registry import RULES
from modelgate.rules.rule import Rule
from tests.rules.linting import LINTS, check, onnx_file
from tests.support import copy, write

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize("name", packs.names())
def test_a_pack_is_valid_and_says_what_it_is_for(name):
    validate(yaml_parser.parse(packs.content(name), name), RULES, pack=True)
    assert packs.content(name).startswith(b"# ")
    assert packs.summary(name).endswith(".")


@pytest.mark.parametrize("name", RULES)
def test_a_rules_page_has_why_fix_and_an_example_that_loads(run, name):
    docs = RULES[name].docs
    assert "## Why" in docs and "## Fix" in docs
    examples = re.findall(r"```yaml\n(.*?)```", docs, re.DOTALL)
    assert any(name in example for example in examples)
    copy("lints/float.tflite", "model.tflite")
    for example in examples:
        write("modelgate.yaml", example)
        result = run("rules", "--for", "model.tflite")
        assert result.code == 0, result.err


@pytest.mark.parametrize(
    ("pack", "path", "errors"),
    [
        ("tflite-micro", "int8.tflite", []),
        ("tflite-micro", "float.tflite", []),
        ("tflite-micro", "fallback.tflite", []),
        ("tflite-micro", "hybrid.tflite", ["float-fallback"]),
        ("tflite-micro", "float16.tflite", ["allowed-dtypes"]),
        ("tflite-micro", "flex.tflite", ["allowed-ops"]),
        ("mobile", "hybrid.tflite", []),
        ("mobile", "flex.tflite", ["flex-ops"]),
        ("mobile", "custom.tflite", ["custom-ops"]),
        ("int8", "int8.tflite", []),
        ("int8", "float.tflite", ["float-fallback"]),
        ("int8", "hybrid.tflite", ["float-fallback"]),
        ("int8", "fallback.tflite", ["float-fallback"]),
        ("serving", "served", []),
        ("serving", "careless", ["custom-ops", "dynamic-batch", "invalid-graph", "signatures"]),
        ("hub-release", "plain.pt", []),
        ("hub-release", "objects.pt", ["unsafe-pickle"]),
        ("hub-release", "training/model.meta", ["optimizer-state"]),
    ],
)
def test_a_pack_fails_what_its_target_cannot_take(run, pack, path, errors):
    result = check(run, LINTS / path, extends=["recommended", pack])
    assert sorted({each["rule"] for each in result.findings if each["severity"] == "error"}) == errors


@pytest.mark.parametrize(
    "path", ["inference.pb", "served", "plain.pt", "float.tflite", "float16.tflite", "hybrid.tflite", "int8.tflite"]
)
def test_strict_finds_nothing_in_a_healthy_model(run, path):
    result = check(run, LINTS / path, extends=["strict"])
    assert (result.code, result.findings) == (0, [])


def test_init_ignores_todays_findings_by_subject(run):
    copy("lints", "models")
    shutil.rmtree("models/careless")
    Path("models/diverged.onnx").unlink()
    assert run("check", "--strict").code == 1
    assert run("init").code == 0
    result = run("check", "--strict", "--format", "json")
    assert (result.code, result.findings) == (0, [])
    assert b": off" not in Path("modelgate.yaml").read_bytes()


def test_recommended_loads_no_heavy_library_for_small_models():
    copy("lints", "models")
    Path("models/diverged.onnx").unlink()
    onnx_file("(float[2] x) => (float[2] y) { y = Dropout(x, , on) }", on=True)
    code = "import sys, modelgate; assert len(modelgate.check(['.']).models) > 10; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numpy", "onnx"} & set(loaded)


def test_every_declared_rule_has_its_row_in_the_registry():
    modules = [importlib.import_module(f"modelgate.rules.{name}") for name in package.stems("rules")]
    offered = [vars(each).get("RULES", vars(each).values()) for each in modules]
    assert {each.name for rules in offered for each in rules if isinstance(each, Rule)} == set(RULES)


def test_the_stored_default_pack_is_what_parsing_gives():
    parsed = yaml_parser.parse(packs.content(packs.DEFAULT), parsed_default.FILE)
    assert parsed_default.encoded(parsed_default.load()) == parsed_default.encoded(parsed)
