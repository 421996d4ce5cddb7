import numpy as np
import pytest

import modelgate
from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import git, write

POLICY = ("--policy", "../policy.yaml")
WAIVER = "waivers: [{rule: non-finite-weights, path: m/, until: 2999-01-01, owner: a, reason: b}]"


@pytest.fixture
def nan(repo):
    safetensors("m/w.safetensors", {"w": np.array([np.nan], "float32")})
    network("ok.onnx")
    write("modelgate.yaml", "extends: []")
    write("../policy.yaml", "rules: {non-finite-weights: error}")


@pytest.mark.parametrize("command", ["check", "hook"])
@pytest.mark.parametrize(
    "path, config",
    [
        ("modelgate.yaml", "extends: []"),
        ("modelgate.yaml", "rules: {non-finite-weights: off}"),
        ("modelgate.yaml", "rules: {non-finite-weights: warning}"),
        ("modelgate.yaml", "rules: {non-finite-weights: {ignore: '*'}}"),
        ("modelgate.yaml", "rules: {non-finite-weights: {formats: onnx}}"),
        ("modelgate.yaml", "exclude: ['**']"),
        ("modelgate.yaml", "models: [{path: m/w.safetensors, opaque: true}]"),
        ("modelgate.yaml", f"extends: [strict]\n{WAIVER}"),
        ("m/modelgate.yaml", "exclude: ['*']"),
    ],
)
def test_nothing_in_the_repository_lifts_it(nan, check, command, path, config):
    write(path, config)
    done = check(*POLICY, "m/w.safetensors" if command == "hook" else ".", command=command)
    (finding,) = (each for each in done.findings if each["severity"] == "error")
    assert (done.code, finding["rule"], finding["policy"]) == (1, "non-finite-weights", True)
    assert "from the policy ../policy.yaml" in finding["details"][-1]


@pytest.mark.parametrize("own", [WAIVER, "exclude: [m/]", "models: [{path: m, rules: {non-finite-weights: off}}]"])
def test_its_own_exceptions_do(nan, check, own, monkeypatch):
    write("../policy.yaml", f"rules: {{non-finite-weights: error}}\n{own}")
    assert check(*POLICY, "--strict").code == 0
    monkeypatch.chdir("m")
    assert check("--policy", "../../policy.yaml", "--strict").code == 0


def test_what_is_for_other_repositories_is_quiet(nan, check):
    totals = "totals: [{name: App, path: android/**, rules: {max-params: 1}}]"
    write(
        "../policy.yaml",
        f"models: [{{path: ios/m.onnx}}]\nrules: {{unused-weights: {{ignore: x}}}}\n{totals}\n{WAIVER}",
    )
    done = check(*POLICY, "--strict")
    assert (done.code, done.findings, done.json["findings"], done.json["totals"]) == (0, [], [], [])


def test_accept_and_a_saved_baseline_do_not_lift_growth(repo, check):
    write("../policy.yaml", growth := "rules: {max-growth: {file-bytes: 5%}}\n")
    network("m.onnx")
    check("--save-baseline", "base.json")
    commit(growth)
    network("m.onnx", (8, 60, 4))
    line = check("--base", "HEAD").models["m.onnx"]["accept"]
    check("--save-baseline", "base.json")
    saved_again = ("--base", "HEAD", "--baseline", "base.json")
    assert (check(*saved_again).code, check(*saved_again, *POLICY).code) == (0, 1)
    write("modelgate.yaml", f"{growth}accept:\n  {line}")
    assert (check("--base", "HEAD").code, check("--base", "HEAD", *POLICY).code) == (0, 1)
    write("../policy.yaml", f"{growth}accept:\n  {line}")
    assert check("--base", "HEAD", *POLICY).code == 0


def test_its_total_counts_what_the_repository_excludes(nan, run):
    write("modelgate.yaml", "exclude: [m]")
    write("../policy.yaml", "totals: [{name: All, path: '**', rules: {max-params: 82}}]")
    done = run("check", *POLICY, "--format", "json", "ok.onnx")
    assert (done.code, done.json["findings"][0]["actual"], done.json["findings"][0]["policy"]) == (1, 83, True)


def test_a_model_that_only_the_repositorys_config_finds(nan, check):
    write(".gitignore", "m/")
    write("modelgate.yaml", "models: [{path: m/w.safetensors}]")
    assert check(*POLICY).code == 1


def test_a_name_wins_over_a_file_and_a_missing_policy_is_an_error(nan, run):
    write("strict", "rules: {}")
    assert not modelgate.check(policy="strict")
    for given in ("../absent.yaml", "strikt", ""):
        assert run("check", "--policy", given).code == 2
    write("../policy.yaml", "rules: {max-parms: 1}")
    assert "max-params" in run("check", *POLICY).err


def test_annotations_point_into_the_repository(nan, run):
    assert "::error file=m/w.safetensors," in run("check", *POLICY, "--format", "github").out
    assert "../policy.yaml:1 (policy)" in run("rules", "--for", "ok.onnx", *POLICY).out


def test_fail_on_loosened(repo, check, run):
    network("m.onnx")
    commit("rules: {max-params: 1k}")
    assert check("--base", "HEAD", "--fail-on-loosened", "--strict").code == 0
    assert check("--fail-on-loosened").json["findings"][0]["kind"] == "unchecked"
    write("modelgate.yaml", "rules: {max-params: 2k}")
    assert check("--base", "HEAD").code == 0
    for format in ("text", "markdown", "github", "html"):
        done = run("check", "--base", "HEAD", "--fail-on-loosened", "--format", format)
        assert (done.code, done.out.count("limit raised from 1k to 2k")) == (1, 1)
    git("add", ".")
    assert run("hook", "--fail-on-loosened", "modelgate.yaml").code == 1


def test_any_rule_takes_formats(nan, check, run):
    commit("rules: {max-params: 0}")
    write("modelgate.yaml", "extends: []\nmodels: [{path: '**', rules: {max-macs: {limit: 0, formats: ONNX}}}]")
    assert {path: each["status"] for path, each in check().models.items()} == {
        "m/w.safetensors": "pass",
        "ok.onnx": "fail",
    }
    write("modelgate.yaml", "rules: {max-params: {limit: 0, formats: [gguf]}}")
    assert check("--base", "HEAD").loosened == ["max-params: now only for gguf"]
    write("modelgate.yaml", "rules: {max-params: {limit: 0, formats: [safetensor]}}")
    assert "Did you mean `safetensors`?" in run("check").err


def test_a_rule_is_not_taken_for_a_pack(nan, run):
    write("modelgate.yaml", "extends: [gpu-delegate]")
    assert "`gpu-delegate` is a rule, not a pack" in run("check").err
    write("modelgate.yaml", "extends: [gpu-release]")
    assert "hub-release" in run("check").err
