import json
import os
from pathlib import Path

import pytest

import modelgate
from tests.base.repos import GROWTH, STRICT, WIDER, commit
from tests.diff.models import network
from tests.support import FIXTURES, copy, write

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("core/kws.tflite", "core/kws_wider.tflite"),
        ("core/signatures.tflite", "core/kws.tflite"),
        ("diff/shallow.onnx", "diff/deeper.onnx"),
        ("diff/shallow.pt", "diff/deeper.pt"),
    ],
)
def test_it_explains_a_change_as_the_model_would(repo, check, old, new):
    path = copy(old, f"m{Path(old).suffix}")
    commit(STRICT)
    check("--save-baseline", "base.json")
    copy(new, path)
    found = [check(*base).models[path.name] for base in (("--baseline", "base.json"), ("--base", "HEAD"))]
    # How far the values moved takes the values themselves.
    for model in found:
        model["diff"] |= {"values_summary": None, "layers": []}
        model["diff"]["weights"] = [each | {"relative_change": None} for each in model["diff"]["weights"]]
    assert found[0] == found[1]


def test_added_removed_renamed_and_unchanged_without_git(check):
    write("modelgate.yaml", STRICT)
    network("same.onnx", seeds="ab", data="same.data")
    network("net_v1.onnx")
    copy("core/ranker", "ranker/1")
    copy("core/kws.tflite", "gone.tflite")
    check("--save-baseline", "base.json")
    os.remove("gone.tflite")
    os.remove("net_v1.onnx")
    os.rename("ranker/1", "ranker/2")
    network("net_v2.onnx", WIDER)
    copy("core/frozen.pb", "fresh.pb")
    done = check("--baseline", "base.json")
    assert done.changes == {
        "fresh.pb": "added",
        "gone.tflite": "removed",
        "net_v2.onnx": "renamed",
        "ranker/2": "renamed",
        "same.onnx": "unchanged",
    }
    assert (done.code, done.json["baseline"], GROWTH in done.rules) == (1, "base.json", True)
    check("--save-baseline", "base.json")
    assert {model.change for model in modelgate.check(baseline="base.json").models} == {"unchanged"}


def test_it_is_the_same_from_anywhere_and_a_changed_weight_is_a_changed_line(repo, check, monkeypatch):
    network("models/m.onnx")
    check("--save-baseline", "a.json")
    monkeypatch.chdir("models")
    check(Path("m.onnx").absolute(), "--save-baseline", "b.json")
    assert Path("b.json").read_bytes() == Path("../a.json").read_bytes()
    network("m.onnx", seeds=[0, "x"])
    assert check("--baseline", "../a.json", "--save-baseline", "b.json").changes == {"m.onnx": "modified"}
    old, new = (Path(path).read_text().splitlines() for path in ("../a.json", "b.json"))
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 3


def test_with_a_commit_it_answers_for_its_own_models(repo, check):
    write(".gitignore", "build/")
    network("kept.onnx")
    write("modelgate.yaml", STRICT + "models: [{path: build/m.onnx, generated: true}]")
    check(network("build/m.onnx"), "--save-baseline", "base.json")
    commit()
    network("build/m.onnx", WIDER)
    both = ("--base", "HEAD", "--baseline", "base.json")
    assert check(*both).changes == {"build/m.onnx": "modified", "kept.onnx": "unchanged"}
    check("--save-baseline", "base.json")
    assert "rewrites the baseline" in check(*both).json["notes"][0]


def test_it_is_not_written_when_a_model_is_unreadable(check):
    network("m.onnx")
    write("bad.onnx", b"\xff")
    assert (check("--save-baseline", "base.json").code, os.path.exists("base.json")) == (2, False)


def test_version_1_stays_readable(check):
    copy("core/kws_wider.tflite", "kws.tflite")
    copy("diff/deeper.onnx", "net.onnx")
    copy("core/ranker", "ranker")
    models = check("--baseline", FIXTURES / "diff/baseline-1.json").models
    assert models["ranker"]["change"] == "unchanged"
    assert models["kws.tflite"]["base"]["metrics"]["params"] == 198
    assert models["net.onnx"]["diff"]["summary"].startswith("1 layer inserted")


def test_digests_are_still_those_of_version_1(check):
    """Otherwise a baseline that a user has would show new values in weights that kept theirs."""
    copy("core/kws.tflite", "kws.tflite")
    write("kws.tflite", Path("kws.tflite").read_bytes() + bytes(8))
    diff = check("kws.tflite", "--baseline", FIXTURES / "diff/baseline-1.json").models["kws.tflite"]["diff"]
    assert diff["summary"].startswith("same structure, same values; other bytes differ")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda document: document.update(schema_version=2), "Upgrade"),
        (lambda document: document.update(kind="check"), "not a baseline"),
        (lambda document: document.pop("models"), "damaged"),
        (lambda document: document["models"][0].pop("metrics"), "damaged"),
        (lambda document: document["models"][0].pop("digest"), "damaged"),
        (lambda document: document["models"][0]["weights"][0].pop("bytes"), "damaged"),
        (lambda document: document["models"][0]["weights"][0].update(shape="2"), "weights[0].shape"),
    ],
)
def test_a_damaged_one_is_exit_2(run, damage, words):
    network("m.onnx")
    document = json.loads((FIXTURES / "diff/baseline-1.json").read_text())
    damage(document)
    done = run("check", "--baseline", write("base.json", json.dumps(document)))
    assert (done.code, words in done.err) == (2, True)


@pytest.mark.parametrize("content", [None, "", "<<<<<<< HEAD", "[" * 100_000], ids=["absent", "empty", "text", "deep"])
def test_what_is_no_baseline_is_exit_2(run, content):
    network("m.onnx")
    done = run("check", "--baseline", "base.json" if content is None else write("base.json", content))
    assert (done.code, "--save-baseline" in done.err) == (2, True)
