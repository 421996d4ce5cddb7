import hashlib
import os
import shutil

import pytest

from modelgate.formats import dispatch
from tests.analysis.compare.models import network
from tests.support import FIXTURES, copy, git, write, zipped


def commit(subject):
    git("add", "--all")
    git("commit", "--allow-empty", "--message", subject)
    return git("rev-parse", "HEAD")


@pytest.fixture
def log(repo, run):
    def invoke(*arguments):
        done = run("log", *arguments, "--format", "json")
        assert done.code == 0, done.err
        return [(it["tag"] or it["subject"], it["path"], it["metrics"].get("params")) for it in done.json["revisions"]]

    return invoke


@pytest.fixture
def creep(repo):
    """A model that grows, is retrained under a new name, and grows on a branch. Gives its largest step."""
    network("models/kws_v1.onnx", (8, 6, 4))
    commit("first")
    git("tag", "--annotate", "--message", "one", "v1")
    commit("unrelated")
    os.remove("models/kws_v1.onnx")
    network("models/kws_v2.onnx", (8, 60, 4), seeds="ab")
    largest = commit("wider <b>")
    git("switch", "--create", "side")
    for width in (61, 62):
        network("models/kws_v2.onnx", (8, width, 4))
        commit("on the side")
    git("switch", "main")
    git("merge", "--no-ff", "--message", "merged", "side")
    write("modelgate.yaml", "rules: {max-file-bytes: 4 KB}")
    commit("budget")
    git("tag", "v2")
    return largest


def test_each_change_is_listed_across_a_rename(creep, log, run):
    new, old = "models/kws_v2.onnx", "models/kws_v1.onnx"
    assert log(new) == log("models") == [("merged", new, 810), ("wider <b>", new, 784), ("first", old, 82)]
    assert log(new, "--tags") == [("v2", new, 810), ("v1", old, 82)]
    assert log(new, "--limit", "1") == log(new)[:1]
    assert log(old) == [("first", old, 82)]
    page = run("log", new).out
    assert f"the largest step is +2.81 KB at {creep[:8]}" in page and "of its budget of 4 KB" in page
    assert "budget 4 KB" in run("log", new, "--format", "html").out
    assert "`<b>`" in run("log", new, "--format", "markdown").out


def test_the_work_tree_is_neither_needed_nor_read(creep, log, repo):
    expected = log("models/kws_v2.onnx")
    write("models/kws_v2.onnx", "damaged")
    os.chdir("models")
    assert [row[2] for row in log("kws_v2.onnx")] == [row[2] for row in expected]
    git("clone", "--bare", repo, repo.with_name("bare"))
    os.chdir(repo.with_name("bare"))
    assert log("models/kws_v2.onnx") == expected


def test_each_content_is_read_once(log, monkeypatch):
    for width in (6, 60, 6, 60, 6, 60):
        network("m.onnx", (8, width, 4))
        commit(str(width))
    reads, read = [], dispatch.read
    monkeypatch.setattr(dispatch, "read", lambda *arguments: reads.append(arguments) or read(*arguments))
    assert [row[2] for row in log("m.onnx")] == [784, 82] * 3 and len(reads) == 2


def test_a_change_to_any_of_its_files_counts(log):
    for subject, seeds in (("first", "ab"), ("retrained", "cd")):
        network("m.onnx", seeds=seeds, data="weights.bin")
        copy("core/kws.tflite", "other.tflite")
        write("app.apk", zipped({"m.tflite": (FIXTURES / "core/kws.tflite").read_bytes(), "code": seeds}))
        commit(subject)
    assert [row[0] for row in log("m.onnx")] == ["retrained", "first"] == [row[0] for row in log("weights.bin")]
    assert log("app.apk")[0][1:] == ("app.apk/m.tflite", 198)


def test_an_absent_object_gives_its_size_and_a_damaged_version_its_cause(repo, run):
    digest = hashlib.sha256(b"").hexdigest()
    for content in (f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 5000\n", "damaged"):
        write("m.onnx", content)
        commit("step")
    network("m.onnx")
    commit("mended")
    revisions = run("log", "m.onnx", "--format", "json").json["revisions"]
    assert [(it["metrics"]["file_bytes"], bool(it["error"])) for it in revisions] == [
        (623, False),
        (7, True),
        (5000, True),
    ]
    assert "unknown" in (page := run("log", "m.onnx").out) and "Git LFS object is not here" in page


def test_numbered_versions_are_one_history(log):
    for number in (1, 2):
        copy("core/ranker", f"served/{number}")
        commit(f"version {number}")
    assert [row[1] for row in log("served")] == ["served/2", "served/1"]


def test_what_has_no_history_says_why(project, run):
    assert "needs a git repository" in run("log", "m.onnx").err
    git("init")
    network("a.onnx")
    shutil.copy("a.onnx", "b.onnx")
    commit("two")
    assert "no commit up to HEAD has it" in run("log", "m.onnx").err
    assert "Name one of them" in run("log", ".").err
    assert "no tag" in run("log", "a.onnx", "--tags").err


def test_a_model_of_a_like_name_adds_no_row(log):
    for name in ("net_1.onnx", "net_2.onnx", "net_3.onnx"):
        network(name, seeds=name[3:])
        commit(name)
    assert [row[0] for row in log("net_1.onnx") + log("net_2.onnx")] == ["net_1.onnx", "net_2.onnx"]
