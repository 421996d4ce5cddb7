import gzip
import json
import os
from pathlib import Path

import pytest

import modelgate
from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, commit, said
from tests.support import FIXTURES, copy, git, write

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
    # The model's digest, and the kernel and the bias, each among the weights and in the flow.
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 5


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


def test_a_baseline_that_is_saved_again_accepts_the_growth_and_shows_it(repo, check, run):
    network("build/m.onnx"), network("build/gone.onnx", (3, 2)), write(".gitignore", "build\n")
    write("modelgate.yaml", STRICT), check("build", "--save-baseline", "b.json"), commit()
    before = os.path.getsize("build/m.onnx")
    network("build/m.onnx", WIDER), os.remove("build/gone.onnx"), check("build", "--save-baseline", "b.json")
    compared = ("build", "--base", "HEAD", "--baseline", "b.json", "--strict")
    done = check(*compared)
    assert (done.code, done.changes) == (0, {"build/m.onnx": "modified", "build/gone.onnx": "removed"})
    assert done.models["build/m.onnx"]["base"]["metrics"]["file_bytes"] == before
    assert "2 models changed" in run("check", *compared, "--format", "markdown").out
    network("build/m.onnx", (8, 61, 4))
    assert check(*compared).code == 1


def test_a_baseline_that_no_model_matches(repo, check):
    network("rel/v1/m.onnx"), network("rel/v2/m.onnx", WIDER)
    check("rel/v1", "--save-baseline", "b.json")
    done = check("rel/v2", "--baseline", "b.json", "--strict")
    assert (done.code, "no model matched the baseline b.json, which holds rel/v1/m.onnx" in said(done)) == (1, True)
    assert said(check("rel", "--baseline", "b.json")) == ""


def test_a_figure_that_was_corrected_since_the_baseline_is_no_growth(repo, check):
    write("m.tflite", gzip.decompress((FIXTURES / "loops/builtin.tflite.gz").read_bytes()))
    write(
        "modelgate.yaml",
        "extends: []\nmodels: [{path: m.tflite, rules: {max-growth: {macs: 0, params: 0, peak-activation-bytes: 0}}}]",
    )
    check("--save-baseline", "b.json")
    saved = json.loads(Path("b.json").read_text())
    (model,) = saved["models"]
    model["metrics"] |= {"macs": 84, "peak_activation_bytes": 1, "params": 1}
    model |= {"digest": "sha256:0", "incomplete": {"macs": "a loop"}}
    write("b.json", json.dumps(saved))
    assert len(check("--baseline", "b.json").findings) == 3
    del model["revision"]
    write("b.json", json.dumps(saved))
    done = check("--baseline", "b.json")
    assert ([each["subject"] for each in done.findings], "save the baseline again" in said(done)) == (["params"], True)


@pytest.mark.parametrize("in_git", [True, False])
def test_a_baseline_holds_from_a_subfolder(project, check, monkeypatch, in_git):
    if in_git:
        git("init")
    network("a/m.onnx")
    network("b/m.onnx")
    write("modelgate.yaml", STRICT)
    monkeypatch.chdir("b")
    check("..", "--save-baseline", "saved.json")
    network("../a/m.onnx", WIDER)
    done = check("..", "--baseline", "saved.json")
    assert (done.changes, done.rules) == ({"../a/m.onnx": "modified", "m.onnx": "unchanged"}, [GROWTH])
