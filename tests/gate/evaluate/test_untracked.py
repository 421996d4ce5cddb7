"""A model that git tracks only in part would not load in a fresh clone."""

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import copy, git, write

pytestmark = pytest.mark.usefixtures("repo")


@pytest.fixture(params=["data", "shard"])
def model(request):
    """Gives a model's main file, and another that it needs."""
    commit()
    if request.param == "data":
        return network("m/net.onnx", data="net.data"), "m/net.data"
    return "m/model.safetensors.index.json", min(copy("weights/hub", "m").glob("*.safetensors")).as_posix()


def test_an_ignored_file_fails_the_hook_and_the_check(model, check):
    main, part = model
    write(".gitignore", part)
    git("add", ".")
    for done in (check(main, command="hook"), check()):
        assert f"git ignores its file {part}" in done.models[main]["error"]
    write("modelgate.yaml", f"models: [{{path: {main}, generated: true}}]")
    assert check(main, command="hook").code == check().code == 0


def test_a_file_that_is_left_out_of_the_commit_fails_the_hook(model, check):
    main, part = model
    git("add", ".")
    assert check(main, command="hook").code == 0
    git("rm", "--cached", part)
    assert f"this commit lacks its file {part}" in check(main, command="hook").models[main]["error"]
    assert check().code == 0


def test_a_model_that_git_ignores_as_a_whole_passes(model, check):
    write(".gitignore", "m/")
    assert check(model[0]).code == 0


def test_a_saved_model_needs_neither_its_fingerprint_nor_litter(check):
    copy("core/ranker", "m")
    write("m/variables/.DS_Store", "")
    write(".gitignore", "fingerprint.pb\n.DS_Store")
    commit()
    assert check().code == 0
