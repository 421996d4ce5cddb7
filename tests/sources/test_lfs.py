import os
import shutil
from pathlib import Path

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import copy, git, write

pytestmark = pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")


@pytest.fixture
def clone(repo, monkeypatch):
    """Commits the work tree, then goes to a clone that has only pointers."""
    git("lfs", "install", "--local", "--skip-repo")
    git("lfs", "track", "*.onnx", "*.data")
    network("same.onnx", seeds="st")
    network("m.onnx")
    network("net/big.onnx", seeds="uv", data="weights.data")
    commit(STRICT)

    def make():
        commit()
        git("clone", "--no-checkout", repo.as_uri(), repo.with_name("clone"))
        monkeypatch.chdir(repo.with_name("clone"))
        git("lfs", "install", "--local", "--skip-repo", "--skip-smudge")
        git("checkout", "main")

    return make


def objects():
    return sum(path.is_file() for path in Path(".git/lfs/objects").rglob("*"))


def statuses(done):
    return {path: model["status"] for path, model in done.models.items()}


def test_the_local_store_is_used(clone, check):
    network("m.onnx", WIDER)
    commit()
    git("worktree", "add", "../linked")
    os.chdir("../linked")
    write("same.onnx", git("cat-file", "blob", "HEAD:same.onnx") + "\n")
    done = check("--base", "HEAD~")
    assert (done.rules, done.changes["same.onnx"]) == ([GROWTH], "unchanged")
    assert done.models["same.onnx"]["metrics"]["params"] == 82


def test_only_what_changed_is_fetched_and_only_when_asked(clone, check, run):
    network("m.onnx", WIDER)
    clone()
    done = check("--base", "HEAD~")
    assert statuses(done) == {"m.onnx": "error", "net/big.onnx": "skipped", "same.onnx": "skipped"}
    assert (done.code, objects(), "--fetch" in done.models["m.onnx"]["error"]) == (2, 0, True)
    assert set(statuses(check()).values()) == {"error"}
    git("config", "lfs.fetchexclude", "*")
    done = check("--base", "HEAD~", "--fetch")
    assert (done.code, done.rules, objects(), git("status", "--porcelain")) == (1, [GROWTH], 2, "")
    assert run("diff", "HEAD:same.onnx", "m.onnx").code == 2
    assert run("diff", "HEAD:same.onnx", "m.onnx", "--fetch").code == 0


def test_a_base_that_is_only_a_pointer_still_has_its_size(clone, check):
    size = os.path.getsize("m.onnx")
    clone()
    network("m.onnx", WIDER)
    done = check("--base", "HEAD")
    assert done.rules == [GROWTH, ("interface-change", "error", "unchecked"), ("new-ops", "error", "unchecked")]
    assert done.models["m.onnx"]["base"]["metrics"] == {"file_bytes": size}


def test_changed_data_behind_an_unchanged_pointer(clone, check):
    network("net/big.onnx", seeds="xy", data="weights.data")
    clone()
    assert statuses(check("--base", "HEAD~"))["net/big.onnx"] == "error"
    model = check("--base", "HEAD~", "--fetch").models["net/big.onnx"]
    assert model["diff"]["summary"] == "same structure, new values"


def test_changed_settings_need_the_content_except_in_the_hook(clone, check):
    clone()
    write("modelgate.yaml", STRICT + "models: [{path: m.onnx, rules: {max-params: 10}}]")
    assert statuses(check("--base", "HEAD")) == {"m.onnx": "error", "net/big.onnx": "skipped", "same.onnx": "skipped"}
    hook = check("modelgate.yaml", command="hook")
    assert (hook.code, set(statuses(hook).values())) == (0, {"skipped"})
    assert (check("--base", "HEAD", "--fetch").code, objects()) == (1, 1)


def test_moving_and_removing_fetch_nothing(clone, check):
    git("mv", "m.onnx", "moved.onnx")
    git("mv", "net", "elsewhere")
    git("rm", "same.onnx")
    clone()
    done = check("--base", "HEAD~", "--fetch")
    assert done.changes == {"elsewhere/big.onnx": "renamed", "moved.onnx": "renamed", "same.onnx": "removed"}
    assert objects() == 0


def test_an_object_that_was_never_pushed(clone, check, repo):
    network("m.onnx", WIDER)
    clone()
    shutil.rmtree(repo / ".git/lfs/objects")
    done = check("--base", "HEAD~", "--fetch")
    assert (done.code, "Fetching it failed" in done.models["m.onnx"]["error"]) == (2, True)


def test_moving_a_model_into_lfs_changes_nothing(repo, check):
    network("m.onnx", WIDER)
    commit(STRICT)
    git("lfs", "install", "--local", "--skip-repo")
    git("lfs", "track", "*.onnx")
    git("add", "--renormalize", ".")
    commit()
    assert check("--base", "HEAD~").changes == {"m.onnx": "unchanged"}


def test_a_pointer_under_a_name_that_says_nothing(clone, check):
    git("lfs", "track", "*.bin")
    write("old_firmware.bin", bytes(range(99)))
    commit("extends: []\nrules: {max-params: 100}")
    copy("core/kws.tflite", "net.bin"), write("firmware.bin", bytes(range(50)))
    clone()
    done = check("--base", "HEAD~")
    assert (done.code, "it may be a model" in done.models["net.bin"]["error"]) == (2, True)
    done = check("--base", "HEAD~", "--fetch")
    assert (done.code, done.models["net.bin"]["status"], objects()) == (1, "fail", 2)
    assert "firmware.bin" not in done.models and "old_firmware.bin" in done.json["notes"][0]


@pytest.mark.parametrize("is_pointer", [True, False])
def test_external_data_under_any_name_that_grows(clone, check, is_pointer):
    git("lfs", "track", "*.dat" if is_pointer else "*.other")
    network("a/m.onnx", data="params.dat")
    commit()
    write("a/params.dat", Path("a/params.dat").read_bytes() * 3)
    clone()
    assert check("--base", "HEAD~").models["a/m.onnx"]["status"] == "error"
    assert check("--base", "HEAD~", "--fetch").rules == [GROWTH]


def test_the_pointer_of_a_model_that_is_not_read_has_all_that_is_needed(clone, check):
    git("lfs", "track", "*.mnn")
    write("a.mnn", bytes(100))
    commit()
    write("a.mnn", bytes(200))
    clone()
    assert (check("--base", "HEAD~").rules, objects()) == ([GROWTH], 0)


def test_an_object_that_does_not_match_its_pointer_is_damaged(clone, check):
    network("m.onnx", seeds="ab")
    clone()
    assert check("m.onnx", "--fetch").code == 0
    write("modelgate.yaml", "extends: [recommended]")
    (stored,) = (path for path in Path(".git/lfs/objects").rglob("*") if path.is_file())
    stored.chmod(0o644)
    stored.write_bytes(stored.read_bytes().replace(b"/fc0/", b"/fc9/"))
    assert "does not match the checksum in its pointer" in check("m.onnx").models["m.onnx"]["error"]


def test_a_changed_pickle_is_fetched_and_read_under_the_config_that_init_writes(clone, check, run):
    git("lfs", "track", "*.pkl")
    for name in ("same", "changed"):
        write(f"{name}.pkl", b"\x80\x02csklearn.svm\nSVC\n)\x81V" + name.encode() + b"\n0.")
    Path("modelgate.yaml").unlink()
    assert run("init").code == 0
    commit()
    write("changed.pkl", b"\x80\x02cos\nabort\n)R.")
    clone()
    done = check("--base", "HEAD~")
    assert (done.code, done.findings, done.models["same.pkl"]["status"]) == (2, [], "skipped")
    done = check("--base", "HEAD~", "--fetch")
    assert (done.code, [each["subject"] for each in done.findings], objects()) == (1, ["os.abort"], 2)
