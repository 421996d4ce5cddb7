"""A rule is one registry row, whatever it reads."""

import numpy as np
import pytest

from modelgate.analysis.behaviour.trial import Trial
from modelgate.config import model_options
from modelgate.core.dependency import Dependency
from modelgate.core.options.kinds import COUNT, TEXT, Option
from modelgate.report import formats
from modelgate.rules.rule import Problem, rule
from modelgate.sources.paths import join, parent
from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import git, write


def test_a_rule_that_raises_is_one_unchecked_finding(project, add_rule, check, monkeypatch):
    add_rule(rule("fragile")(lambda target: 1 / 0))
    network("m.onnx")
    write("modelgate.yaml", "extends: []\nrules: {fragile: error, max-params: 1}")
    with pytest.raises(ZeroDivisionError):
        check()
    monkeypatch.delenv("MODELGATE_DEBUG")
    found = check().models["m.onnx"]["findings"]
    assert [(each["rule"], each["kind"]) for each in found] == [("fragile", "unchecked"), ("max-params", "violation")]


def test_a_rule_on_the_set_is_reported_in_every_format(project, add_rule, run):
    @rule("max-count", Option("limit", COUNT, "", required=True), scope="set")
    def max_count(models, limit):
        return [Problem(f"{len(models)} models are too many")] if len(models) > limit else []

    add_rule(max_count)
    network("a.onnx"), network("b.onnx")
    write("modelgate.yaml", "rules: {max-count: 1}")
    done = run("check", "--format", "json", "-o", "r.json")
    for name in formats("check"):
        done = run("report", "r.json", "--format", name)
        assert done.code == 1 and "2 models are too many" in done.out, name
    assert run("check", "a.onnx").code == 0


def test_the_hook_follows_a_rules_companions(repo, add_rule, check):
    add_rule(
        rule("carded", dependencies=lambda path: [Dependency(join(parent(path), "labels.txt"))])(lambda target: [])
    )
    network("a/m.onnx"), network("b/m.onnx")
    commit("rules: {carded: error}")
    assert list(check(write("a/labels.txt", ""), command="hook").models) == ["a/m.onnx"]
    assert list(check(write("a/README.md", ""), command="hook").models) == []


def test_a_per_model_setting_is_one_row(repo, add_rule, check):
    row = model_options.ModelOption(Option("card", TEXT, ""), names_file=lambda value: "file")
    model_options.MODEL_OPTIONS.append(row)
    try:
        add_rule(rule("echo")(lambda target: [Problem(target.options["card"])]))
        network("app/m.onnx")
        write("app/modelgate.yaml", "models: [{path: m.onnx, card: ../a.txt, rules: {echo: error}}]")
        commit()
        assert check(write("a.txt", ""), command="hook").models["app/m.onnx"]["findings"][0]["message"] == "a.txt"
        write("app/modelgate.yaml", "models: [{path: m.onnx, card: ../b.txt, rules: {echo: error}}]")
        assert [each["message"] for each in check("--base", "HEAD").json["limit_changes"]] == [
            "card changed from a.txt to b.txt"
        ]
    finally:
        model_options.MODEL_OPTIONS.remove(row)


def test_a_rule_can_run_the_base_beside_the_model(repo, add_rule, check):
    pytest.importorskip("onnxruntime")

    @rule("widths", scope="change")
    def widths(target):
        found = Trial(target.analysis, "x.npy").beside(target.compared.old.origin, "base")
        yield Problem(found.behaviour.outputs[0].problem)

    add_rule(widths)
    np.save("x.npy", np.ones((1, 8), "float32"))
    network("m.onnx", data="weights.data")
    commit("extends: []\nrules: {widths: error}")
    git("rm", "weights.data")
    network("m.onnx", (8, 6, 2), data="weights.data")
    assert check("--base", "HEAD").models["m.onnx"]["findings"][0]["message"] == "is 2, not 4, for sample 0"
