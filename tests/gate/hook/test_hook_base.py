import os
import sys

import pytest

from modelgate.gate.hook import checking
from tests.analysis.compare.models import network
from tests.gate.repos import STRICT, WIDER, commit
from tests.support import git, write

pytestmark = pytest.mark.usefixtures("repo")
WARNING = ("max-growth", "warning", "violation")


def test_before_the_first_commit(check):
    write("modelgate.yaml", STRICT)
    done = check(network("m.onnx"), command="hook")
    assert (done.code, done.changes) == (0, {"m.onnx": None})


def test_the_base_rules_only_warn(check):
    network("m.onnx")
    commit(STRICT)
    done = check(network("m.onnx", WIDER), command="hook")
    assert (done.code, done.rules) == (0, [WARNING])
    assert done.models["m.onnx"]["accept"].startswith("m.onnx: sha256:")


def test_only_a_staged_deletion_is_a_removal(check):
    for name in "abc":
        network(f"{name}.onnx")
    commit(STRICT)
    git("rm", "a.onnx")
    os.remove("b.onnx")
    done = check(command="hook")
    assert (done.code, done.changes) == (0, {"a.onnx": "removed"})


def test_a_range_is_compared_with_its_start(check, monkeypatch):
    network("m.onnx")
    monkeypatch.setenv("PRE_COMMIT_FROM_REF", commit(STRICT))
    network("m.onnx", WIDER)
    monkeypatch.setenv("PRE_COMMIT_TO_REF", commit())
    assert check("m.onnx", command="hook").rules == [WARNING]


def test_a_commit_without_models_has_no_base_to_load(check):
    commit(STRICT)
    assert check(write("a.py", ""), command="hook").json["base_commit"] is None


@pytest.mark.parametrize("how", [["--all"], ["m.onnx"]])
def test_inside_a_real_commit(how):
    network("m.onnx")
    commit(STRICT)
    script = f'#!/bin/sh\n"{sys.executable}" -m modelgate hook m.onnx --output .git/report\n'
    write(".git/hooks/pre-commit", script).chmod(0o755)
    network("m.onnx", WIDER)
    git("commit", "--message", "wider", *how)
    with open(".git/report") as report:
        assert "warning  max-growth" in report.read()


def test_the_hook_leaves_the_values_of_a_large_model_unread(repo, check, monkeypatch):
    network("m.onnx")
    commit(STRICT)
    monkeypatch.setattr(checking, "HOOK", checking.HOOK._replace(most_digested_bytes=100))
    monkeypatch.setattr("modelgate.analysis.weights.value_scan._sha256", None)
    done = check(network("m.onnx", WIDER), command="hook")
    assert done.rules == [("max-growth", "warning", "violation")]
    assert "left unread" in done.models["m.onnx"]["diff"]["notes"][0]
