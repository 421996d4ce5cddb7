"""What a run could not look at must fail it, or be said."""

import os
import shutil
import subprocess
import sys

import pytest

from modelgate.report import formats
from tests.analysis.compare.models import network
from tests.gate.repos import BUDGET, WIDER, clone, commit, said
from tests.support import copy, git, link, write


def test_a_model_outside_a_sparse_checkout(repo, check):
    network("app/m.onnx"), network("other/m.onnx"), network("other/same.onnx"), write("other/notes.md", "")
    commit(BUDGET)
    network("other/m.onnx", WIDER), network("other/added.onnx")
    commit()
    git("sparse-checkout", "set", "app")
    done = check("--base", "HEAD~")
    assert {path for path, model in done.models.items() if model["error"]} == {"other/m.onnx", "other/added.onnx"}
    assert (done.code, "sparse checkout" in done.models["other/m.onnx"]["error"]) == (2, True)
    assert "other/same.onnx" in said(done) and "notes.md" not in said(done)
    write("modelgate.yaml", "exclude: [other]")
    assert (check("--base", "HEAD~").code, said(check())) == (0, "")


def test_a_submodule_that_is_not_initialised(repo, submodule, check):
    source, bump = submodule
    network(source / "n.onnx"), bump(), commit(BUDGET)
    network(source / "n.onnx", WIDER), bump(), commit()
    clone(repo)
    assert "not initialised: lib" in said(check("--strict"))
    done = check("--base", "HEAD~", "--strict")
    assert (done.code, "lib changed" in said(done)) == (1, True)
    write("modelgate.yaml", "exclude: ['lib/**']")
    assert said(check("--base", "HEAD~")) == ""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("setpriv"), reason="needs setpriv")
def test_a_folder_that_cannot_be_opened(repo):
    network("m.onnx"), network("locked/m.onnx")
    commit(BUDGET)
    network("locked/m.onnx", WIDER)
    commit()
    # Root may open anything, unless it gives that up.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []

    def check(*arguments):
        done = subprocess.run(
            [*prefix, sys.executable, "-m", "modelgate", "check", *arguments], capture_output=True, text=True
        )
        return done.returncode, "locked" in done.stdout and "cannot be opened" in done.stdout

    os.chmod("locked", 0)
    try:
        assert (check("--base", "HEAD~"), check(), check("--strict")) == ((2, True), (0, True), (1, True))
        shutil.rmtree(".git")
        assert check("--strict") == (1, True)
    finally:
        os.chmod("locked", 0o755)


def test_a_link_to_a_folder_elsewhere_is_said(repo, check):
    network("app/m.onnx"), network("store/n.onnx", WIDER)
    link("../store", "app/more")
    commit(BUDGET)
    assert "app/more" in said(check("app"))
    assert said(check()) == ""


def test_an_entry_or_a_folder_that_holds_no_model(repo, check, run):
    network("release/m.onnx"), write("assets/firmware.bin", bytes(range(99)))
    for kind in formats("check"):
        done = run("check", "release", "assets", "--format", kind)
        assert (done.code, "no model was found in assets" in done.out.replace("`", "")) == (0, True)
    assert check("release", "assets", "--strict").code == 1
    write("modelgate.yaml", "models: [{path: assets, rules: {max-file-bytes: 1}}]")
    assert "matches no model" in check().models["assets"]["error"]


@pytest.mark.parametrize("kind", formats("check"))
def test_a_skipped_budget_is_said_in_every_format(repo, run, kind):
    copy("weights/plain.safetensors", "m.safetensors")
    write("modelgate.yaml", "rules: {max-macs: 1}")
    done = run("check", "--format", kind)
    assert (done.code, "max-macs" in done.out, "has no MACs" in done.out) == (0, True, True)


def test_a_changed_file_under_a_models_name_must_be_known(repo, check):
    network("m.onnx"), copy("weights/state.pt", "a.pt")
    commit(BUDGET)
    write("a.pt", bytes(range(255, 0, -1)))
    assert check("--base", "HEAD").models["a.pt"]["status"] == "error"
