import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import modelgate
from modelgate.sources.objects import Objects
from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, clone, commit
from tests.support import copy, git, link, write

pytestmark = pytest.mark.usefixtures("repo")


def test_each_kind_of_change(check, run):
    for name in ("same", "grown", "moved"):
        network(f"{name}.onnx", seeds=[name, name])
    copy("core/kws.tflite", "dropped.tflite")
    base = commit(STRICT)
    network("grown.onnx", WIDER)
    git("mv", "moved.onnx", "elsewhere.onnx")
    os.remove("dropped.tflite")
    copy("core/ranker", "fresh")
    done = check("--base", "main")
    assert done.changes == {
        "dropped.tflite": "removed",
        "elsewhere.onnx": "renamed",
        "fresh": "added",
        "grown.onnx": "modified",
        "same.onnx": "unchanged",
    }
    assert (done.code, done.json["base_commit"]) == (1, base)
    assert done.rules == [("interface-change", "error", "violation"), GROWTH]
    assert done.models["dropped.tflite"]["base"]["metrics"]["params"] == 198
    assert [path for path, model in done.models.items() if model["diff"]] == ["grown.onnx"]
    assert {"macs", "peak_activation_bytes"} <= done.models["grown.onnx"]["base"]["metrics"].keys()
    assert "macs" not in done.models["same.onnx"]["metrics"]
    assert done.models["same.onnx"]["skipped"] == []
    shown = run("check", "--base", "main").out
    assert all(words in shown for words in ("renamed from moved.onnx", "fc0 (kernel)", "accept:", base[:12]))
    assert modelgate.check(base="main").to_dict() == done.json


def test_the_base_is_where_the_branch_left(check):
    network("m.onnx")
    fork = commit(STRICT)
    network("m.onnx", WIDER)
    commit()
    git("switch", "--create", "topic", fork)
    done = check("--base", "main")
    assert (done.json["base_commit"], done.changes) == (fork, {"m.onnx": "unchanged"})


def test_nothing_is_written_and_nothing_unchanged_is_read_from_git(check, tmp_path, monkeypatch):
    network("same.onnx")
    network("touched.onnx")
    network("grown.onnx", seeds="ab")
    commit(STRICT)
    network("grown.onnx", WIDER)
    os.utime("touched.onnx", (1, 1))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    written, write_out = set(), Objects._write_out
    monkeypatch.setattr(Objects, "_write_out", lambda tree, blob: written.add(blob) or write_out(tree, blob))
    index = Path(".git/index").read_bytes()
    assert check("--base", "HEAD").changes["touched.onnx"] == "unchanged"
    # A file as small as a pointer is looked at.
    assert written - {git("rev-parse", "HEAD:touched.onnx")} == {git("rev-parse", "HEAD:grown.onnx")}
    assert (Path(".git/index").read_bytes(), list(scratch.iterdir())) == (index, [])


def test_a_change_that_git_was_told_to_overlook(check):
    network("m.onnx")
    commit(STRICT)
    git("update-index", "--assume-unchanged", "m.onnx")
    network("m.onnx", WIDER)
    assert check("--base", "HEAD").rules == [GROWTH]


def test_models_of_several_files(check):
    network("net/m.onnx", data="weights.bin")
    copy("core/ranker", "ranker")
    copy("core/training", "training")
    commit(STRICT)
    network("net/m.onnx", seeds="xy", data="weights.bin")
    os.remove("ranker/assets/labels.txt")
    done = check("--base", "HEAD")
    assert done.changes == {"net/m.onnx": "modified", "ranker": "modified", "training/model.ckpt.meta": "unchanged"}
    assert done.models["net/m.onnx"]["diff"]["summary"] == "same structure, new values"
    for folder in ("net", "ranker"):
        shutil.rmtree(folder)
    assert check("--base", "HEAD").changes == {
        "net/m.onnx": "removed",
        "ranker": "removed",
        "training/model.ckpt.meta": "unchanged",
    }


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("kws_v7.onnx", "kws_v8.onnx", "", ""),
        ("small.onnx", "export/large.onnx", "", ""),
        ("a.onnx", "b.onnx", "models: [{path: '*.onnx'}]", "models: [{path: '*.onnx'}]"),
        ("a.onnx", "b.onnx", "models: [{path: a.onnx}]", "models: [{path: b.onnx}]"),
    ],
)
def test_renaming_does_not_escape_the_base_rules(check, old, new, before, after):
    network(old)
    commit(STRICT + before)
    os.remove(old)
    # With an entry to go by, nothing else needs to be alike.
    network(new, **({"widths": (9, 70, 70, 5), "input": "i", "output": "o"} if before else {"widths": WIDER}))
    commit(STRICT + after)
    for paths in ((), (new,)):
        done = check(*paths, "--base", "HEAD~")
        assert (done.changes, done.models[new]["base"]["path"]) == ({new: "renamed"}, old)
        assert GROWTH in done.rules
        assert done.loosened == []


def test_several_renames_find_their_own(check):
    copy("core/ranker", "ranker/7")
    copy("core/kws.tflite", "a.tflite")
    network("b.onnx")
    commit(STRICT + "models: [{path: '**'}]")
    git("mv", "ranker/7", "ranker/8")
    write("ranker/8/assets/labels.txt", "other")
    git("rm", "a.tflite", "b.onnx")
    copy("core/kws_wider.tflite", "b.tflite")
    network("a.onnx", seeds="xy")
    pairs = {path: model["base"]["path"] for path, model in check("--base", "HEAD").models.items()}
    assert pairs == {"a.onnx": "b.onnx", "b.tflite": "a.tflite", "ranker/8": "ranker/7"}


def test_only_what_is_searched_is_reported_as_removed(check, monkeypatch):
    for path in ("a/kept.onnx", "a/gone.onnx", "b/gone.onnx", "a/data/excluded.onnx"):
        network(path)
    write("a/notes.pb", "not a model")
    commit(STRICT + "exclude: [a/data]")
    git("rm", "a/gone.onnx", "b/gone.onnx", "a/notes.pb", "a/data/excluded.onnx")
    assert check("a/kept.onnx", "--base", "HEAD").changes == {"a/kept.onnx": "unchanged"}
    monkeypatch.chdir("a")
    done = check("--base", "HEAD")
    assert done.changes == {"gone.onnx": "removed", "kept.onnx": "unchanged"}
    assert done.models["gone.onnx"]["accept"] == "a/gone.onnx: removed"


def test_a_model_that_became_something_else_is_broken(check):
    copy("core/frozen.pb", "graph.pb")
    commit(STRICT)
    write("graph.pb", "some text")
    checked = check("--base", "HEAD")
    assert checked.code == 2 and "the base has a model here (graphdef)" in checked.models["graph.pb"]["error"]


def test_an_unreadable_base_does_not_block_its_repair(check):
    write("m.onnx", b"\xff" * 50)
    write("junk.tflite", b"\xff" * 60)
    commit(STRICT + "bad-key: 1")
    network("m.onnx")
    os.remove("junk.tflite")
    write("modelgate.yaml", STRICT)
    done = check("--base", "HEAD", "--strict")
    assert (done.code, done.changes) == (0, {"junk.tflite": "removed", "m.onnx": "modified"})
    assert "the base cannot be read" in done.models["m.onnx"]["skipped"][0]["reason"]
    assert len(done.json["notes"]) == 2


def test_a_model_that_the_change_breaks(check):
    network("m.onnx")
    commit(STRICT)
    write("m.onnx", b"\xff" * 50)
    done = check("--base", "HEAD")
    assert (done.code, done.changes) == (2, {"m.onnx": "modified"})


def test_the_base_is_read_with_its_own_settings_where_todays_do_not_fit(check):
    entry = "models: [{path: m.onnx, input-shapes: {%s: [5, 8]}}]"
    network("m.onnx")
    commit(STRICT + entry % "x")
    network("m.onnx", input="features")
    write("modelgate.yaml", STRICT + entry % "features")
    model = check("--base", "HEAD").models["m.onnx"]
    assert model["base"]["metrics"]["macs"] == model["metrics"]["macs"] == 5 * 72


def test_what_git_never_had_has_no_base(check, tmp_path):
    write(".gitignore", "build/")
    commit(STRICT)
    done = check(network("build/m.onnx"), network(tmp_path / "outside.onnx"), "--base", "HEAD")
    assert set(done.changes.values()) == {None}
    assert "--baseline" in done.json["notes"][0]


def test_links_are_followed_in_the_base(check):
    network("store/small.onnx")
    network("store/large.onnx", WIDER)
    link("store/small.onnx", "latest.onnx")
    link("loop.onnx", "loop.onnx")
    commit(STRICT)
    os.remove("loop.onnx")
    assert check("--base", "HEAD").changes["latest.onnx"] == "unchanged"
    os.remove("latest.onnx")
    link("store/large.onnx", "latest.onnx")
    assert check("latest.onnx", "--base", "HEAD").rules == [GROWTH]


def test_a_model_in_a_submodule(check, monkeypatch, project):
    git("init", "zoo")
    monkeypatch.chdir("zoo")
    network("m.onnx")
    commit()
    monkeypatch.chdir(project)
    commit(STRICT)
    assert check("--base", "HEAD").changes == {"zoo/m.onnx": "unchanged"}
    network("zoo/m.onnx", WIDER)
    git("commit", "-am", "wider", cwd="zoo")
    assert check("--base", "HEAD").rules == [GROWTH]


def test_a_base_that_cannot_be_had(run):
    network("m.onnx")
    assert "needs a git repository with a commit" in run("check", "--base", "main").err
    commit()
    for name in ("nope", "", "--output=x"):
        done = run("check", f"--base={name}")
        assert (done.code, "no such commit" in done.err) == (2, True)


def test_a_check_without_a_base_loads_nothing_of_it():
    copy("core/kws.tflite", "kws.tflite")
    code = (
        "import sys, modelgate; modelgate.check(); print([m for m in sys.modules if 'commit' in m or 'compari' in m])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize("has_model", [False, True])
def test_a_bumped_submodule_at_depth_one(repo, submodule, check, monkeypatch, has_model):
    source, bump = submodule
    write(source / "firmware.bin", bytes(range(99)))
    if has_model:
        network(source / "n.onnx")
    bump(), commit(STRICT)
    if has_model:
        network(source / "n.onnx", WIDER)
    write(source / "README.md", "new"), bump(), commit()
    clone(repo, "--recurse-submodules", "--shallow-submodules")
    done = check("--base", "HEAD~", "--strict")
    assert done.code == (2 if has_model else 0)
    if has_model:
        assert "fetch origin" in done.models["lib/n.onnx"]["error"]
        assert check("--base", "HEAD~", "--fetch").rules == [GROWTH]


def test_added_and_removed_models_have_their_compute(repo, check):
    copy("core/kws.tflite", "kws.tflite")
    commit("extends: []")
    os.remove("kws.tflite")
    network("m.onnx")
    found = check("--base", "main").models
    removed, added = found["kws.tflite"]["base"]["metrics"], found["m.onnx"]["metrics"]
    assert (removed["macs"], removed["peak_activation_bytes"], added["macs"]) == (1904, 280, 8 * 6 + 6 * 4)
