"""What keeps a large project quick must not change any result. The benchmark has the times."""

import json
import os
import subprocess
import sys
import tempfile

import pytest

import modelgate
from modelgate.config.patterns import PathPattern
from modelgate.gate import workers
from modelgate.sources import commit_entries
from modelgate.sources.disk import DiskTree
from modelgate.sources.revision import GitTree
from tests.analysis.compare.models import network
from tests.gate.repos import STRICT, WIDER, commit
from tests.support import FIXTURES, MODELS, copy, write

pytestmark = pytest.mark.usefixtures("repo")
forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares the models out")
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"
# Gives the status, how many models this very process read, and what it imported.
WATCHED = """
import json, sys
from modelgate import cli
from modelgate.core import cpu_count
cpu_count.usable, read = lambda: 2, []
if sys.argv[1] == "check":
    from modelgate.gate.evaluate import visiting
    evaluate = visiting.evaluate
    visiting.evaluate = lambda *given: read.append(1) or evaluate(*given)
print(json.dumps([cli.main(sys.argv[1:]), len(read), *sys.modules]))
"""


def watched(*arguments):
    return json.loads(subprocess.run([sys.executable, "-c", WATCHED, *arguments], capture_output=True).stdout)


def test_a_commit_of_source_code_waits_for_no_config_and_no_rule():
    copy("core/mlp.onnx", "mlp.onnx")
    write("train.py", "")
    commit(STRICT)
    status, _, *imported = watched("hook", "train.py")
    assert (status, {"modelgate.rules.rule", "modelgate.analysis"} & {*imported}) == (0, set())


@forks
def test_forked_workers_give_the_report_of_one_process(tmp_path, monkeypatch):
    for name in ("core", "lints", "weights", "apps"):
        copy(name, name)
    for at in range(8):
        network(f"grown{at}.onnx", seeds=[at, "b"])
    commit(STRICT.replace("[]", "[strict]"))
    for at in range(8):
        network(f"grown{at}.onnx", WIDER, seeds=[at, "b"])
    write("cut.onnx", (FIXTURES / "core/mlp.onnx").read_bytes()[:900])
    write("crlf.tflite", (FIXTURES / "core/kws.tflite").read_bytes().replace(b"\n", b"\r\n"))
    write("pointer.onnx", POINTER)
    write("other.pb", "no model")
    os.remove(network("lost/m.onnx", data="m.data").replace("onnx", "data"))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    status, read_here, *_ = watched("check", "--base", "main", "--format", "json", "-o", report := tmp_path / "r.json")
    alone = modelgate.check(base="main").to_dict()
    assert (status, read_here, json.loads(report.read_text())) == (2, 0, alone)
    assert {each["status"] for each in alone["models"]} == {"pass", "fail", "error"}
    assert not os.listdir(scratch)


@forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_work_of_a_worker_that_is_killed_is_done_all_the_same():
    original, paths = os.getpid(), [f"{at}.onnx" for at in range(40)]

    def work(path):
        if path == "21.onnx" and os.getpid() != original:
            tempfile.mkstemp()
            os._exit(137)
        return path.upper()

    assert list(workers.each(work, paths, 2)) == [path.upper() for path in paths]


def test_a_model_is_held_against_its_own_entry_alone(check, monkeypatch):
    for at in range(40):
        copy("core/kws.tflite", f"plain/{at}.tflite")
        copy("core/kws.tflite", f"globbed/{at}/kws.tflite")
    paths = [f"{path}" for at in range(40) for path in (f"plain/{at}.tflite", f"globbed/{at}/*.tflite")]
    entries = [{"path": path, "rules": {"max-params": 1000 + at}} for at, path in enumerate(paths)]
    asked, matches = [], PathPattern.matches_any_file
    monkeypatch.setattr(PathPattern, "matches_any_file", lambda *given: asked.append(1) or matches(*given))
    models = modelgate.check(config={"models": entries}).models
    limits = {each.path.replace("kws.", "*."): each.budgets[0].limit for each in models}
    assert limits == {path: 1000 + at for at, path in enumerate(paths)}
    assert len(asked) < 5 * len(paths)


@pytest.mark.parametrize("path", ["a/ranker/variables/variables.index", "a/ranker/variables/*", "**/*.index", "a"])
def test_an_entry_for_any_file_of_a_model_is_found(path):
    copy("core/ranker", "a/ranker")
    (model,) = modelgate.check(config={"models": [{"path": path, "rules": {"max-params": 1}}]}).models
    assert (model.path, model.status) == ("a/ranker", "fail")


def test_the_hook_walks_no_folder_for_a_glob_that_git_knows_a_match_of(check, monkeypatch):
    copy("core/kws.tflite", "a/b/kws.tflite")
    copy("core/mlp.onnx", "c/mlp.onnx")
    commit("models: [{path: '**/kws*.tflite', rules: {max-params: 1}}, {path: '**/*.onnx'}]")
    monkeypatch.setattr(DiskTree, "walk", None)
    done = check("a/b/kws.tflite", command="hook")
    assert (done.code, done.changes) == (1, {"a/b/kws.tflite": "unchanged"})


def test_the_hook_looks_further_for_a_glob_that_git_knows_no_match_of(check):
    copy("core/kws.tflite", "kws.tflite")
    write(".gitignore", "build")
    commit("models: [{path: '**/*.onnx'}]")
    assert check("kws.tflite", command="hook").code == 2
    copy("core/mlp.onnx", "build/mlp.onnx")
    assert check("kws.tflite", command="hook").code == 0


def test_the_hook_sees_a_change_to_a_file_that_it_was_not_given(check):
    network("m.onnx", data="m.data")
    commit(STRICT)
    assert check("m.onnx", command="hook").changes == {"m.onnx": "unchanged"}
    network("m.onnx", seeds="ab", data="m.data")
    assert check("m.onnx", command="hook").changes == {"m.onnx": "modified"}


@pytest.mark.parametrize("most_looks", [0, 2, 1000])
def test_a_commit_reads_the_same_by_folder_and_at_once(monkeypatch, most_looks):
    for name in [each for each in MODELS if each.startswith("core/")]:
        copy(name, f"a b/{name}")
    monkeypatch.setattr(commit_entries, "_MOST_LOOKS", most_looks)
    tree = GitTree(commit(), os.path.realpath("."))
    assert [tree.kind(path) for path in ("a b/core/mlp.onnx/x", "a b/no/x", "a b/core/ranker")] == [
        None,
        None,
        "folder",
    ]
    assert sorted(tree.walk(".")) == sorted(DiskTree().walk("."))
