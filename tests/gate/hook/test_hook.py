import os
import shutil
import subprocess
import sys

import pytest

from tests.support import copy, copy_source, git, write


@pytest.fixture
def repository(project):
    git("init")
    for name in ("ranker", "external", "training", "kws.tflite"):
        copy(f"core/{name}", f"models/{name}")
    write("packs/team.yaml", "rules: {max-params: 1M}")
    write("modelgate.yaml", "extends: [packs/team.yaml]\nmodels: [{path: build/*.onnx, generated: true}]")
    write("README.md", "hello")
    git("add", ".")
    git("commit", "-m", "models")


@pytest.fixture
def hook(repository, run):
    def statuses(*files):
        return {model["path"]: model["status"] for model in run("hook", "--format", "json", *files).json["models"]}

    return statuses


def test_a_commit_without_models_checks_nothing(repository, run):
    write("label_map.pbtxt", "item { id: 1 }")
    write("--odd", "")
    assert run("hook", "README.md", "label_map.pbtxt", "--odd") == (0, "", "")


@pytest.mark.parametrize(
    ("file", "main"),
    [
        ("models/external/weights.bin", "models/external/mlp.onnx"),
        ("models/ranker/assets/labels.txt", "models/ranker"),
        ("models/ranker/variables/variables.index", "models/ranker"),
        ("models/training/model.ckpt.data-00001-of-00002", "models/training/model.ckpt.meta"),
    ],
)
@pytest.mark.parametrize("removal", [(), ("--cached",)])
def test_any_file_of_a_model_checks_it_and_deleting_it_fails(hook, file, main, removal):
    assert hook(file) == {main: "pass"}
    git("rm", *removal, file)
    assert hook() == {main: "error"}


@pytest.mark.parametrize("removal", [(), ("--cached",)])
def test_deleting_whole_models_passes(repository, run, removal):
    git("rm", "-r", *removal, "models")
    assert run("hook").code == 0


def test_deleting_a_model_that_an_entry_names_fails(hook):
    write("modelgate.yaml", "models: [{path: models/kws.tflite}]")
    git("commit", "-am", "name it")
    git("rm", "models/kws.tflite")
    assert hook() == {"models/kws.tflite": "error"}


@pytest.mark.parametrize("file", ["modelgate.yaml", "packs/team.yaml"])
def test_a_changed_config_or_pack_checks_all_models(hook, file):
    assert list(hook(file).values()) == ["pass"] * 4


def test_other_yaml_checks_nothing(hook):
    assert hook(str(write("ci.yaml", "a: b"))) == {}


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["pre-commit", "prek"])
def test_under_the_real_runner(repository, tmp_path, monkeypatch, runner):
    program = shutil.which(runner, path=os.path.dirname(sys.executable)) or pytest.skip(f"needs {runner}")
    source = copy_source(tmp_path / "modelgate")
    for command in (["init"], ["add", "."], ["commit", "-m", "release"]):
        git(*command, cwd=source)
    revision = git("rev-parse", "HEAD", cwd=source)
    write(".pre-commit-config.yaml", f"repos: [{{repo: '{source}', rev: '{revision}', hooks: [{{id: modelgate}}]}}]")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PREK_HOME", str(tmp_path / "cache"))
    subprocess.run([program, "install"], check=True, capture_output=True)

    def commit():
        git("add", "--all")
        done = subprocess.run(["git", "commit", "-m", "change"], capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    assert commit()[0] == 0
    everything = subprocess.run([program, "run", "--all-files"], capture_output=True, text=True)
    assert "4 models passed" in everything.stdout
    write("packs/team.yaml", "rules: {max-params: 300}")
    code, said = commit()
    assert (code, "592 is over the limit of 300" in said) == (1, True)
    git("reset", "--hard")
    os.remove("models/external/weights.bin")
    code, said = commit()
    assert (code, "weights.bin is missing" in said) == (1, True)
