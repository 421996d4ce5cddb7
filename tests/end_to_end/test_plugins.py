import importlib.metadata
import json
import os
import runpy
import shutil
import subprocess
import sys

import numpy as np
import pytest

import modelgate
from modelgate import plugin
from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import ROOT, copy_source, git, write

PACKAGE = ROOT / "examples/plugin"
EXAMPLE = PACKAGE / "example_model_rules/__init__.py"
GIVEN = ("--plugin", EXAMPLE)


@pytest.fixture(autouse=True)
def _model(repo):
    network("m.onnx")


def own(body, name="ours"):
    write("modelgate.yaml", f"extends: []\nrules: {{{name}: error}}")
    write("ours.py", f"from modelgate.plugin import *\n@rule('{name}')\ndef ours(model):\n    {body}\n")
    return "--plugin", "ours.py"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    site = tmp_path / "site"
    shutil.copytree(EXAMPLE.parent, site / EXAMPLE.parent.name)
    write(site / "example-1.dist-info/METADATA", "Name: example\nVersion: 1\n")
    points = "[modelgate.rules]\nok = example_model_rules\nbad = absent_module\n"
    write(
        site / "example-1.dist-info/entry_points.txt",
        f"{points}[modelgate.packs]\nexample-policy = example_model_rules",
    )
    monkeypatch.syspath_prepend(site)


def test_it_is_configured_ignored_documented_and_reported_like_ours(check, run):
    write("modelgate.yaml", "rules: {max-rank: {limit: 1, ignore: '*_0', message: Ask us.}}")
    (finding,) = check(*GIVEN).findings
    assert (finding["subject"], finding["advice"], finding["severity"]) == ("onnx::Gemm_2", "Ask us.", "error")
    assert "Our accelerator" in run("rules", "max-rank", *GIVEN).out
    write("r.json", run("check", *GIVEN, "--format", "json").out)
    assert "Our accelerator" in run("report", "r.json", "--format", "sarif").out
    assert not modelgate.check(plugins=EXAMPLE)
    assert "--plugin FILE" in run("check").err
    write("modelgate.yaml", "rules: {max-rank: many}")
    assert "modelgate.yaml:1: `many` is not a count" in run("check", *GIVEN).err


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "base.json")])
def test_a_rule_sees_the_base(check, base):
    commit("extends: []\nrules: {max-shrinkage: 10%}")
    check(*GIVEN, "--save-baseline", "base.json")
    network("m.onnx", (8, 2, 4))
    done = check(*GIVEN, *base)
    assert done.findings[0]["message"] == "its parameters fell from 82 to 30"
    assert done.models["m.onnx"]["accept"]


@pytest.mark.parametrize(
    "body, words",
    [
        ("1 / 0", "the plugin ours.py failed (ZeroDivisionError: division by zero, at ours.py:4)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("return False", "where a Problem belongs"),
        ("print('noise'); model.weights[0].name = 'x'", "FrozenInstanceError"),
        ("model.operators['x'] = 1", "TypeError"),
    ],
)
def test_one_that_raises_is_unchecked(check, body, words):
    done = check(*own(body))
    assert (done.code, done.rules) == (1, [("ours", "error", "unchecked")])
    assert words in done.findings[0]["message"]


def test_a_figure_is_never_a_lower_bound(check):
    network("m.onnx", tail=("Own", {"domain": "ours"}))
    safetensors("w.safetensors", {"w": np.ones(1, "f4")})
    done = check(*own("model.figure('macs')"))
    assert done.rules == [("ours", "error", "unchecked")]
    assert done.models["w.safetensors"]["skipped"][0]["rule"] == "ours"


@pytest.mark.parametrize("source", ["import absent_module", "def (", "raise SystemExit", "", None])
def test_one_that_does_not_load_is_exit_2(run, source):
    if source is not None:
        write("ours.py", source)
    done = run("check", "--plugin", "ours.py")
    assert done.code == 2 and "the plugin ours.py" in done.err


def test_it_cannot_replace_one_of_ours(run):
    assert "which modelgate has already" in run("check", *own("pass", "max-params")).err


def test_entry_points(installed, check, run):
    write("modelgate.yaml", "extends: [example-policy]\nrules: {max-rank: 1}")
    assert {each["rule"] for each in check().findings} == {"max-rank"}
    assert "(plugin example)" in run("rules").out and "example-policy" in run("rules").out
    write("modelgate.yaml", "rules: {of-the-broken-one: error}")
    assert "the plugin example cannot be loaded (ModuleNotFoundError" in run("check").err
    write("modelgate.yaml", "extends: []")
    safetensors("w.safetensors", {"w": np.ones((1,) * 5, "f4")})
    assert [each["location"]["file"] for each in check("--policy", "example-policy").findings] == ["<example-policy>"]


def test_entry_points_are_not_looked_at_for_our_own_rules(check, monkeypatch):
    monkeypatch.delattr(importlib.metadata, "entry_points")
    write("modelgate.yaml", "extends: [mobile]\nrules: {max-params: 1}")
    assert check("--policy", "strict").code == 1


def test_try_rule():
    rules = runpy.run_path(EXAMPLE)
    network("small.onnx", (8, 2, 4))
    assert plugin.try_rule(rules["max_rank"], "m.onnx", limit=2) == []
    assert plugin.try_rule(rules["max_rank"], "m.onnx", limit="1")[0].subject == "onnx::Gemm_0"
    assert len(plugin.try_rule(rules["max_shrinkage"], "small.onnx", base="m.onnx", limit="10%")) == 1
    with pytest.raises(modelgate.ModelgateError, match="needs `limit`"):
        plugin.try_rule(rules["max_rank"], "m.onnx")


def test_no_internal_type_is_exposed():
    types = set()

    @plugin.rule("looks")
    def looks(model):
        values = [getattr(model, name) for name in dir(model) if name[0] != "_" and name != "figure"]
        items = (item for each in values for item in (each if isinstance(each, tuple) else [each]))
        types.update(type(each).__module__ for each in items)

    plugin.try_rule(looks, "m.onnx", base="m.onnx")
    assert types == {"builtins", "modelgate.plugin"}
    assert {getattr(plugin, name).__module__ for name in plugin.__all__} == {"modelgate.plugin"}


@pytest.mark.slow
def test_the_example_under_the_real_pre_commit(tmp_path, monkeypatch):
    program = shutil.which("pre-commit", path=os.path.dirname(sys.executable)) or pytest.skip("needs pre-commit")
    source, package = copy_source(tmp_path / "modelgate"), shutil.copytree(PACKAGE, tmp_path / "package")
    for command in (["init"], ["add", "."], ["commit", "-m", "release"]):
        git(*command, cwd=source)
    hook = {"id": "modelgate", "args": ["--policy=example-policy"], "additional_dependencies": [str(package)]}
    repos = [{"repo": str(source), "rev": git("rev-parse", "HEAD", cwd=source), "hooks": [hook]}]
    write(".pre-commit-config.yaml", json.dumps({"repos": repos}))
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    subprocess.run([program, "install"], check=True, capture_output=True)
    commit("extends: []")
    safetensors("w.safetensors", {"w": np.ones((1,) * 5, "f4")})
    with pytest.raises(subprocess.CalledProcessError) as refused:
        commit()
    assert "w has 5 dimensions" in refused.value.stderr and "from the policy example-policy" in refused.value.stderr


def test_two_rules_with_one_remedy_each_have_a_section(run):
    declared = "@rule('{0}')\ndef {0}(model):\n    '''Flags it.\n\n    ## Fix\n    Export it again.\n    '''\n"
    write("ours.py", f"from modelgate.plugin import *\n{declared.format('one')}{declared.format('other')}")
    headings = run("rules", "--plugin", "ours.py", "--format", "markdown").out.splitlines()
    assert {"## one", "## other"} <= set(headings)
    assert headings.count("## Budgets") == 1
