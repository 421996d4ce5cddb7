import os

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import copy, git, write

pytestmark = pytest.mark.usefixtures("repo")
BUDGET = "weight-budgets: [{match: '*', max-params: %s}]"


@pytest.fixture
def loosened(check):
    def compare(before, after, folder="."):
        copy("core/kws.tflite", "models/a.tflite")
        copy("core/kws.tflite", "b.tflite")
        write("team.yaml", "rules: {max-ops: 50, max-params: 9k}")
        commit(before)
        os.remove("modelgate.yaml") if after is None else write(f"{folder}/modelgate.yaml", after)
        return check("--base", "HEAD")

    return compare


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("max-params: 25k", "max-params: 30k", "max-params: limit raised from 25k to 30k"),
        ("max-params: 25k", "max-params: 25000", None),
        ("max-params: 25k", "max-params: 20k", None),
        ("", "max-params: 20k", None),
        ("max-params: 25k", "", "max-params: turned off or removed (was limit: 25k)"),
        ("", "new-ops: off", "new-ops: turned off or removed (was warning)"),
        ("new-ops: error", "", "new-ops: lowered from error to warning"),
        ("new-ops: {ignore: ['A*']}", "new-ops: {ignore: [ADD, MUL]}", "new-ops: now ignores MUL"),
        ("max-ops: 9", "max-ops: {limit: 9, allow-incomplete: true}", "max-ops: allow-incomplete turned on"),
        ("max-growth: {ops: 5%}", "max-growth: {ops: [5%, 9]}", "max-growth: ops raised from 5% to [5%, 9]"),
        ("max-growth: {ops: 5%}", "max-growth: {ops: 4%, params: 1}", None),
        ("max-growth: {ops: 5%}", "max-growth: {params: 1}", "max-growth: the allowance of 5% for ops is removed"),
        ("allowed-ops: [A, B]", "allowed-ops: [A, C]", "allowed-ops: now allows C"),
        ("forbidden-ops: [A, B]", "forbidden-ops: [A, C]", "forbidden-ops: no longer forbids B"),
        (BUDGET % "1k", BUDGET % "2k", "weight-budgets: max-params for * raised from 1k to 2k"),
        (BUDGET % "2k", BUDGET % "1k", None),
        ("unused-weights: 1 KB", "unused-weights: 2 KB", "unused-weights: min-bytes raised from 1 KB to 2 KB"),
        ("max-runtime-version: 2.9", "max-runtime-version: 2.14", "max-runtime-version: limit raised from 2.9 to 2.14"),
        ("max-runtime-version: 2.14", "max-runtime-version: 2.9", None),
        ("max-op-versions: {limits: {ADD: 2}}", "max-op-versions: {limits: {ADD: 1, MUL: 1}}", None),
        ("max-ops: {limit: 9, allow-incomplete: true}", "max-ops: 9", None),
        ("signatures: [a, b]", "signatures: [a]", "signatures: no longer requires b"),
        ("outputs: [scores]", "outputs: [scores, tap]", "outputs: now expects tap"),
        ("outputs: [a, b]", "outputs: [b, a]", "outputs: now expects the order b, a"),
        ("inputs: [audio]", "inputs: [{name: audio, dtype: int8}]", None),
        ("inputs: [{name: a, dtype: int8}]", "inputs: [a]", "inputs: the dtype of a is no longer pinned (was int8)"),
        ("required-weights: [a, b]", "required-weights: [a, c]", "required-weights: no longer expects b"),
    ],
)
def test_rules(loosened, before, after, message):
    assert loosened(f"rules: {{{before}}}", f"rules: {{{after}}}").loosened == ([message] if message else [])


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "exclude: [models]", [("exclude", [])]),
        ("rules: {max-ops: 9}", "models: [{path: '**', rules: {max-ops: 9}}]", []),
        ("rules: {max-ops: 9}", "models: [{path: b.tflite, rules: {max-ops: 9}}]", [("severity", ["models/a.tflite"])]),
        ("models: [{path: b.tflite, rules: {max-ops: 9}}]", "", [("severity", ["b.tflite"]), ("entry", [])]),
        ("models: [{path: b.tflite, rules: {max-ops: 9}}]", "models: [{path: b.*, rules: {max-ops: 9}}]", []),
        ("models: [{path: out/x.onnx, generated: true}]", None, [("entry", [])]),
        ("extends: [recommended, team.yaml]", "", [("pack", ["b.tflite", "models/a.tflite"])]),
        ("", "models: [{path: b.tflite, input-shapes: {audio: [1, 2, 2, 1]}}]", [("option", ["b.tflite"])]),
    ],
)
def test_the_rest_of_the_config(loosened, before, after, expected):
    assert [(each["kind"], each["models"]) for each in loosened(before, after).json["limit_changes"]] == expected


def test_a_nested_config_that_shadows_the_limits(loosened):
    (change,) = loosened("rules: {max-ops: 9}", "rules: {max-ops: 90}", "models").json["limit_changes"]
    assert (change["models"], change["location"]) == (["models/a.tflite"], {"file": "models/modelgate.yaml", "line": 1})


def test_an_edited_pack_and_a_model_moved_out_of_its_entry(loosened, check, run):
    config = "extends: [team.yaml]\nmodels: [{path: '**/a.tflite', generated: true, rules: {max-ops: 9}}]"
    assert loosened(config, config).loosened == []
    write("team.yaml", "rules: {max-ops: 50, max-params: 10k}")
    git("mv", "models/a.tflite", "models/z.tflite")
    assert check("--base", "HEAD").loosened == [
        "max-params: limit raised from 9k to 10k",
        "max-ops: limit raised from 9 to 50",
    ]
    assert "max-ops: limit raised from 9 to 50 (models/z.tflite)" in run("check", "--base", "HEAD").out


@pytest.mark.parametrize(
    ("before", "after", "is_looser"),
    [
        ("{'*': 1}", "{'*': 1, FULLY_CONNECTED: 99}", True),
        ("{'*': 1}", "{'*': 1, '*CONV_2D': 9}", True),
        ("{'CONV*': 1}", "{'CONV*': 1, '*_2D': 9}", True),
        ("{'*': 9, 'CONV*': 1}", "{'CONV*': 1, '*': 9}", True),
        ("{'*': 9}", "{'*': 9, FULLY_CONNECTED: 4}", False),
        ("{'*': 9, ADD: 9}", "{'*': 9}", False),
        ("{ADD: 1}", "{ADD: 1, MUL: 9}", False),
    ],
)
def test_a_new_key_can_loosen_a_glob(repo, check, before, after, is_looser):
    copy("core/kws.tflite", "m.tflite")
    commit(f"rules: {{max-op-versions: {before}}}")
    write("modelgate.yaml", f"rules: {{max-op-versions: {after}}}")
    assert bool(check("--base", "HEAD").loosened) == is_looser


def test_a_format_that_escapes_a_budget_is_a_loosening(repo, check):
    network("a.onnx")
    commit("rules: {max-macs: 1k, max-params: 1M, max-op-versions: {'*': 1}}")
    os.remove("a.onnx"), copy("weights/state.pt", "a.pt")
    assert check("--base", "HEAD").loosened == [
        "max-macs: no longer applies, since a pytorch file has no MACs to measure"
    ]
