import os
import sys

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import BUDGET
from tests.support import FIXTURES, copy, git, write

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 12345\n"


@pytest.fixture
def checked(project, run):
    def statuses(*arguments):
        return {model["path"]: model["status"] for model in run("check", "--format", "json", *arguments).json["models"]}

    write("modelgate.yaml", "extends: []")
    return statuses


def test_each_artifact_is_checked_once_under_its_main_path(checked):
    for name in ("ranker", "training", "external"):
        copy(f"core/{name}", name)
    copy("core/kws.tflite", "mod\xe8les audio/KWS.TFLITE")
    expected = ["external/mlp.onnx", "mod\xe8les audio/KWS.TFLITE", "ranker", "training/model.ckpt.meta"]
    assert list(checked()) == expected
    members = ["external/weights.bin", "ranker/variables/variables.index", "ranker/assets", "training/model.ckpt.index"]
    assert list(checked(*members)) == [expected[0], *expected[2:]]


def test_ignored_models_need_an_entry_or_to_be_named(checked):
    git("init")
    write(".gitignore", "build/\n")
    for path in ("a.onnx", "build/b.onnx", "build/c.onnx"):
        copy("core/mlp.onnx", path)
    assert list(checked()) == ["a.onnx"]
    assert list(checked("build")) == ["build/b.onnx", "build/c.onnx"]
    write("modelgate.yaml", "models: [{path: build/b*.onnx}]")
    assert list(checked()) == ["a.onnx", "build/b.onnx"]


def test_exclude_spares_what_the_user_typed(checked):
    for path in ("a.onnx", "data/deep/b.onnx", "other/c.onnx"):
        copy("core/mlp.onnx", path)
    write("data/deep/modelgate.yaml", "broken on purpose")
    write("modelgate.yaml", "exclude: [data/**, 'c*.onnx', a.onnx]")
    assert list(checked()) == ["other/c.onnx"]
    assert list(checked("a.onnx")) == ["a.onnx"]


def test_each_model_follows_the_nearest_config(checked, monkeypatch):
    for team in ("lax", "strict", "broken"):
        copy("core/mlp.onnx", f"{team}/models/m.onnx")
    write("strict/.modelgate.yml", "models: [{path: models/m.onnx, rules: {max-params: 1}}]")
    write("broken/modelgate.yaml", "rulez: {}")
    assert checked() == {"broken/modelgate.yaml": "error", "lax/models/m.onnx": "pass", "strict/models/m.onnx": "fail"}
    assert set(checked("--config", "modelgate.yaml").values()) == {"pass"}
    monkeypatch.chdir("strict/models")
    assert checked() == {"m.onnx": "fail"}


@pytest.mark.parametrize(
    "path", ["serving/ranker", "serving/*", "serving/*/saved_model.pb", "serving/ranker/variables"]
)
def test_an_entry_can_name_any_file_of_a_model(checked, path):
    copy("core/ranker", "serving/ranker")
    write("serving/README.md", "not a model")
    write("modelgate.yaml", f"extends: []\nmodels: [{{path: '{path}', rules: {{max-params: 1}}}}]")
    assert checked() == {"serving/ranker": "fail"}


def test_an_entry_can_name_a_data_file(checked):
    copy("core/external", ".")
    write("modelgate.yaml", "extends: []\nmodels: [{path: weights.bin, rules: {max-params: 1}}]")
    assert checked() == {"mlp.onnx": "fail"}


def test_a_checkpoint_that_an_entry_gives_to_a_graph_is_not_checked_again(checked):
    copy("core/training", "run")
    os.rename("run/model.ckpt.meta", "graph.meta")
    write("modelgate.yaml", "extends: []\nmodels: [{path: graph.meta, checkpoint: run/model.ckpt}]")
    assert checked() == {"graph.meta": "pass"}


@pytest.mark.parametrize("generated", ["true", "false"])
def test_an_entry_that_matches_nothing_is_an_error(checked, generated):
    copy("core/mlp.onnx", "a.onnx")
    write("modelgate.yaml", f"models: [{{path: export/*.onnx, generated: {generated}}}]")
    assert checked() == {"a.onnx": "pass", "export/*.onnx": "error"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("label_map.pbtxt", "item {\n  id: 1\n  name: 'cat'\n}\n"),
        ("settings.pbtxt", 'name: "ranker"\nplatform: "onnxruntime_onnx"\n'),
        ("hands.pbtxt", 'node {\n  calculator: "FlowLimiter"\n}\n'),
        ("empty.pbtxt", ""),
        ("input_0.pb", b"\x08\x01\x08\x02\x10\x01\x42\x01x\x4a\x08" + bytes(8)),
        ("api.pb", b"\x0a\x10\x0a\x09api.proto\x12\x03api"),
        ("Sprite.png.meta", "fileFormatVersion: 2\nguid: 1234\n"),
        ("search.index", b"\x01\x02\x03" * 30),
        ("firmware.bin", bytes(range(256))),
        ("firmware.bin", POINTER),
    ],
)
def test_look_alikes_pass_when_found_and_fail_when_named(checked, name, content):
    copy("core/mlp.onnx", "a.onnx")
    write(name, content)
    assert checked() == {"a.onnx": "pass"}
    assert checked(name) == {name: "error"}


@pytest.mark.parametrize("fixture", ["kws.tflite", "mlp.onnx", "frozen.pb", "frozen.pbtxt", "training/model.ckpt.meta"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[: len(content) // 2], "truncated"),
        (lambda content: b"<!DOCTYPE html>\n<html><body>404</body></html>", "HTML"),
        (lambda content: POINTER, "git lfs pull"),
    ],
)
def test_a_damaged_model_is_an_error_and_hides_nothing(checked, run, fixture, damage, cause):
    copy("core/mlp.onnx", "good.onnx")
    path = write(f"bad.{fixture.rpartition('.')[2]}", damage((FIXTURES / "core" / fixture).read_bytes()))
    result = run("check", "--format", "json")
    bad, good = result.json["models"]
    assert (result.code, bad["status"], good["status"]) == (2, "error", "pass")
    assert path.name in bad["error"]
    assert cause in bad["error"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_and_link_loops_are_refused_or_passed_over(checked):
    os.mkfifo("pipe.onnx")
    os.mkfifo("pipe.pb")
    os.symlink("loop.tflite", "loop.tflite")
    os.symlink(".", "again")
    assert checked() == {"loop.tflite": "error", "pipe.onnx": "error"}


def test_nothing_to_check_is_exit_2(project, run):
    result = run("check")
    assert (result.code, "nothing to check" in result.err) == (2, True)


def test_naming_a_model_as_data_does_not_excuse_it(repo, check):
    network("a.onnx", data="big.tflite")
    write("big.tflite", (FIXTURES / "core/kws.tflite").read_bytes())
    write("modelgate.yaml", BUDGET)
    done = check()
    assert (done.code, done.models["big.tflite"]["status"], done.models["a.onnx"]["status"]) == (1, "fail", "pass")


@pytest.mark.parametrize("command", [["check"], ["check", "served"], ["hook", "served/assets/big.tflite"]])
def test_a_model_among_a_saved_models_assets(repo, check, command):
    copy("core/ranker", "served"), copy("core/kws.tflite", "served/assets/big.tflite")
    write("modelgate.yaml", "extends: []\nmodels: [{path: '**/*.tflite', rules: {max-params: 1}}]")
    done = check(*command[1:], command=command[0])
    assert {path: model["status"] for path, model in done.models.items()} == {
        "served": "pass",
        "served/assets/big.tflite": "fail",
    }


@pytest.mark.skipif(sys.platform == "win32", reason="no name there has a colon")
def test_a_bad_config_in_a_folder_with_a_colon(repo, check):
    network("m.onnx"), network("a: b/m.onnx"), write("a: b/modelgate.yaml", "rules: {max-prams: 1}")
    assert {path for path, model in check().models.items() if model["error"]} == {"a: b/modelgate.yaml"}
