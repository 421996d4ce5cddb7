"""A numbered version's base is the newest version that the base had."""

import shutil

import pytest

from tests.gate.repos import commit
from tests.releases.triton.repositories import network
from tests.support import copy, git, write

BASES = [("--base", "HEAD"), ("--baseline", "saved.json"), ("--against", "../released")]
RENAMED = network(output=("scores", ["batch", 3]), seed=1)
BREAKS = [("interface-change", "error", "violation")]


@pytest.fixture
def released(repo, run):
    write("models/net/config.pbtxt", 'backend: "onnxruntime"')
    write("models/net/2/model.onnx", network(output=("first", ["batch", 3])))
    write("models/net/9/model.onnx", network())
    run("check", "--save-baseline", "saved.json")
    commit()
    shutil.copytree("models", "../released/models")


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("removed", [(), ("2",), ("9",), ("2", "9")])
def test_a_new_version_is_compared_whether_or_not_the_old_stay(released, check, base, removed):
    for number in removed:
        shutil.rmtree(f"models/net/{number}")
    write(new := "models/net/10/model.onnx", network(seed=1))
    checked = check(*base)
    assert (checked.rules, checked.models[new]["base"]["path"]) == ([], "models/net/9/model.onnx")
    assert checked.changes[new] == ("renamed" if "9" in removed else "added")
    write(new, RENAMED)
    assert check(*base).rules == BREAKS


def test_the_hook_compares_it_too(released, check):
    write(new := "models/net/10/model.onnx", RENAMED)
    git("add", "--all")
    assert check(new, command="hook").rules == [("interface-change", "warning", "violation")]


def test_a_rollback_is_compared_with_what_was_served(released, check):
    shutil.rmtree("models/net/9")
    (finding,) = check("--base", "HEAD").findings
    assert finding["message"] == "output y renamed: y -> first"


def test_removing_every_version_breaks_the_clients(released, check):
    shutil.rmtree("models")
    assert set(check("--base", "HEAD").rules) == set(BREAKS)


def test_one_entry_covers_the_family(released, run, check):
    run("init")
    commit()
    write("models/net/10/model.onnx", network({"x": ["batch", 4], "unused": [1] * 200}))
    assert "max-file-bytes" in {rule for rule, *_ in check("--base", "HEAD").rules}


def test_a_total_counts_a_version_that_stays_once(released, check):
    commit("totals: [{name: all, path: models/, rules: {max-growth: {file-bytes: 10%}}}]")
    write("models/net/10/model.onnx", network(seed=1))
    checked = check("--base", "HEAD")
    assert checked.code == 1 and "max-growth" in str(checked.json["findings"] + checked.json["totals"])


def test_tensorflow_serving(repo, check):
    copy("core/ranker", "ranker/00000123")
    commit()
    copy("activations/saved", "ranker/1700000000")
    checked = check("--base", "HEAD")
    assert checked.models["ranker/1700000000"]["base"]["path"] == "ranker/00000123" and BREAKS[0] in checked.rules
    copy("core/ranker", "ranker/1700000001")
    shutil.rmtree("ranker/00000123"), shutil.rmtree("ranker/1700000000")
    assert check("--base", "HEAD").code == 0


@pytest.mark.parametrize(("old", "new"), [("224/model.onnx", "320/model.onnx"), ("1/fold.onnx", "2/fold.onnx")])
def test_other_numbered_folders_are_no_versions(repo, check, old, new):
    write(old, network())
    commit()
    write(new, RENAMED)
    assert check("--base", "HEAD").rules == []
