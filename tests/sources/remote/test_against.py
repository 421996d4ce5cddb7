import os

import pytest

import modelgate
from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import write


@pytest.fixture(params=["folder", "url"])
def release(web, request):
    web.lists = True
    write("modelgate.yaml", STRICT)
    for folder in (web.folder / "v1", "models"):
        network(f"{folder}/same.onnx", (3, 3))
        network(f"{folder}/deep/grown.onnx")
    network(web.folder / "v1/old name.onnx", (5, 7, 7, 2), input="a", output="b")
    network(web.folder / "v1/gone.onnx", (9, 1), input="c", output="d", tail=("Tanh", {}))
    network("models/new name.onnx", (5, 7, 7, 2), "xyz", input="a", output="b")
    network("models/deep/grown.onnx", WIDER)
    return f"{web.url}/v1" if request.param == "url" else "../site/v1"


def test_models_pair_by_path_then_as_renames_do(release, check):
    done = check("models", "--against", release)
    assert done.changes == {
        "models/deep/grown.onnx": "modified",
        "models/gone.onnx": "removed",
        "models/new name.onnx": "renamed",
        "models/same.onnx": "unchanged",
    }
    assert (done.code, done.rules[0], done.json["against"].endswith("/v1")) == (1, GROWTH, True)


def test_one_model_against_another_or_against_a_folder(release, check):
    assert check("models/deep/grown.onnx", "--against", f"{release}/deep/grown.onnx").rules == [GROWTH]
    assert check("models/same.onnx", "--against", release).changes == {"models/same.onnx": "unchanged"}
    assert modelgate.check("models/same.onnx", against=f"{release}/gone.onnx").models[0].change == "modified"


def test_a_base_that_cannot_be_had_is_exit_2(release, web, run, check):
    for name in ("absent", "absent.onnx"):
        assert run("check", "--against", f"{release}/{name}").code == 2
    write(web.folder / "v1/same.onnx", "damaged")
    done = check("models", "--against", release)
    assert (done.code, done.models["models/deep/grown.onnx"]["status"]) == (2, "fail")
    assert "its base cannot be read" in done.models["models/same.onnx"]["error"]


def test_a_release_with_nothing_in_common_is_a_warning(release, check):
    os.remove("models/deep/grown.onnx")
    assert "no model matched" in check("models", "--against", f"{release}/deep").json["findings"][0]["message"]


def test_a_commit_still_answers_for_the_config(repo, release, check):
    commit()
    write("modelgate.yaml", STRICT.replace("10%", "20%"))
    done = check("models", "--against", release, "--base", "HEAD")
    assert done.changes["models/deep/grown.onnx"] == "modified" and len(done.loosened) == 1


def test_a_server_with_no_digests_still_fails_the_rule(web, check):
    web.etags = False
    network(web.folder / "new.onnx", (8, 6000, 4))
    network("old.onnx")
    write("modelgate.yaml", STRICT.replace("}\n", ", frozen-weights: '*'}\n"))
    done = check(f"{web.url}/new.onnx", "--against", "old.onnx")
    assert (done.code, done.rules) == (1, [GROWTH, ("frozen-weights", "error", "unchecked")])
    assert "`--fetch` allows that" in done.findings[1]["message"]
