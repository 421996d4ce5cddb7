"""What differs on Windows and macOS: letter case, drives and line endings; and a Python without h5py."""

import os
import sys
from pathlib import Path

import pytest

from tests.support import FIXTURES, copy, git, write

TEXT_MODELS = ["weights/hub", "core/frozen.pbtxt"]


def commit():
    git("add", "--all")
    git("commit", "--message", "change")


def with_crlf(folder):
    texts = [path for path in Path(folder).rglob("*") if path.suffix in (".json", ".pbtxt", ".txt")]
    assert texts
    for path in texts:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))


@pytest.fixture
def any_case(repo):
    if not Path(".GIT").exists():
        pytest.skip("this disk tells letter cases apart")


@pytest.fixture
def other_drive(project):
    """The project is in the temporary folder, which CI keeps on another drive than the checkout."""
    if project.drive.lower() == FIXTURES.drive.lower():
        pytest.skip("it takes two drives")
    return FIXTURES / "core/kws.tflite"


def test_a_path_typed_in_another_letter_case_keeps_its_base_and_its_entry(any_case, check):
    copy("diff/shallow.onnx", "models/kws.onnx")
    write("modelgate.yaml", "models: [{path: 'Models/k*.onnx', rules: {max-growth: {file-bytes: 1%}}}]")
    commit()
    copy("diff/deeper.onnx", "models/kws.onnx")
    for typed in ("MODELS/KWS.onnx", "Models", ".", os.path.abspath("models/kws.onnx").upper()):
        done = check(typed, "--base", "HEAD")
        assert (done.changes, done.code) == ({"models/kws.onnx": "modified"}, 1)
        assert ("max-growth", "error", "violation") in done.rules


def test_a_model_on_another_drive_does_not_follow_this_folders_config(other_drive, check):
    write("modelgate.yaml", "rules: {max-params: 1}")
    assert check(other_drive).code == 0
    assert check(other_drive, "--config", "modelgate.yaml").code == 1


def test_init_names_a_model_on_another_drive(other_drive, run, check):
    assert run("init", other_drive, other_drive.with_name("mlp.onnx")).code == 0
    (model,) = check(other_drive, "--config", "modelgate.yaml").models.values()
    assert model["status"] == "pass" and model["budgets"]


@pytest.mark.parametrize("fixture", TEXT_MODELS)
@pytest.mark.parametrize("saved_with_crlf", [False, True])
def test_a_baseline_holds_for_a_checkout_with_other_line_endings(project, check, fixture, saved_with_crlf):
    def check_out(crlf):
        copy(fixture, Path("models", Path(fixture).name))
        write("models/labels.txt", "yes\nno\n")
        if crlf:
            with_crlf("models")

    write("modelgate.yaml", "models: [{path: models, rules: {labels: {file: models/labels.txt, severity: warning}}}]")
    check_out(saved_with_crlf)
    check("--save-baseline", "baseline")
    check_out(not saved_with_crlf)
    assert list(check("--baseline", "baseline").changes.values()) == ["unchanged"]


def test_line_endings_are_a_change_once_they_are_committed(repo, check):
    copy(TEXT_MODELS[1], "graph.pbtxt")
    commit()
    with_crlf(".")
    assert check("--base", "HEAD").changes == {"graph.pbtxt": "unchanged"}
    commit()
    assert check("--base", "HEAD~").changes == {"graph.pbtxt": "modified"}


def test_an_accept_line_holds_for_a_checkout_with_other_line_endings(repo, check):
    graph = copy(TEXT_MODELS[1], "graph.pbtxt")
    rules = "rules: {max-growth: {file-bytes: 0}}\n"
    write("modelgate.yaml", rules)
    commit()
    write(graph, graph.read_bytes() + b"\n# longer\n")
    line = check("--base", "HEAD").models["graph.pbtxt"]["accept"]
    write("modelgate.yaml", f"{rules}accept:\n  {line}\n")
    with_crlf(".")
    assert check("--base", "HEAD").models["graph.pbtxt"]["accepted"]


def test_without_h5py_a_keras_file_gets_the_remedy(project, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    done = run("check", next(FIXTURES.rglob("*.h5")))
    assert done.code == 2
    assert "pip install h5py" in done.out + done.err
