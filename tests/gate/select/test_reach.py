"""An entry or an exclude means what it reads, however the model's path is spelt."""

import pytest

from tests.support import copy, git, link, write

TIGHT = "rules: {max-params: 1}"


@pytest.fixture
def check(project, run):
    def statuses(config, *arguments):
        write(project / "modelgate.yaml", f"extends: []\n{config}")
        done = run("check", "--format", "json", *arguments)
        statuses.done = done
        return {model["path"]: model["status"] for model in done.json["models"]} if done.out else done.err

    return statuses


def models(*paths):
    for path in paths:
        copy("core/mlp.onnx", path)


@pytest.mark.parametrize("path", ["sub/m.onnx", "sub", "sub/*.onnx", "sub/built.onnx, generated: true"])
def test_an_entry_that_a_nested_config_shadows_is_an_error(check, path):
    models("sub/m.onnx")
    write("sub/modelgate.yaml", "")
    assert check(f"models: [{{path: {path}, {TIGHT}}}]").items() >= {
        ("modelgate.yaml", "error"),
        ("sub/m.onnx", "pass"),
    }
    assert "follow sub/modelgate.yaml" in check.done.out


def test_an_entry_cannot_reach_outside_its_folder(check):
    models("a.onnx", "../outside.onnx")
    config = f"models: [{{path: ../outside.onnx, {TIGHT}}}]"
    assert check(config) == {"a.onnx": "pass", "modelgate.yaml": "error"}
    assert check(config, "../outside.onnx", "--config", "modelgate.yaml") == {"../outside.onnx": "fail"}


def test_a_wide_entry_says_which_models_it_misses(check):
    models("a.onnx", "sub/m.onnx")
    write("sub/modelgate.yaml", "")
    assert check(f"models: [{{path: '**/*.onnx', {TIGHT}}}]") == {"a.onnx": "fail", "sub/m.onnx": "pass"}
    assert check.done.json["notes"][0].endswith("follows another config: sub/m.onnx")


@pytest.mark.parametrize(
    ("exclude", "path", "kept"),
    [
        ("data/**", "data/m.onnx", True),
        ("data/**", "data/*.onnx", True),
        ("**/m.onnx", "data/m.onnx", True),
        ("data/**", "**/*.onnx", False),
        ("data/m.onnx", "data", False),
        ("**/m.onnx", "data/*", False),
    ],
)
def test_of_an_entry_and_an_exclude_the_narrower_wins(check, exclude, path, kept):
    models("a.onnx", "data/m.onnx")
    assert ("data/m.onnx" in check(f"exclude: ['{exclude}']\nmodels: [{{path: '{path}'}}]")) == kept


@pytest.mark.parametrize(
    ("exclude", "gone"),
    [
        ("**/assets", None),
        ("**/fingerprint.pb", None),
        ("**/*.bin", None),
        ("**/saved_model.pb", "ranker"),
        ("ranker/**", "ranker"),
        ("hub/*.safetensors", "hub/model.safetensors.index.json"),
        ("ext*/", "external/mlp.onnx"),
    ],
)
def test_an_exclude_is_not_about_a_model_for_one_of_its_lesser_files(check, exclude, gone):
    for fixture in ("core/ranker", "core/external", "weights/hub"):
        copy(fixture, fixture.partition("/")[2])
    everything = {"ranker", "external/mlp.onnx", "hub/model.safetensors.index.json"}
    assert check(f"exclude: ['{exclude}']").keys() == everything - {gone}


@pytest.mark.parametrize(("fixture", "path"), [("ranker", "*/variables/*"), ("external", "m/*.bin")])
def test_a_glob_over_any_file_of_a_model_applies_to_it(check, fixture, path):
    copy(f"core/{fixture}", "m")
    assert list(check(f"models: [{{path: '{path}', {TIGHT}}}]").values()) == ["fail"]


def test_no_model_slips_past_a_glob_by_depth_or_letter_case(check):
    models("m/a.onnx", "m/B.ONNX", "m/deep/c.onnx")
    assert list(check(f"models: [{{path: 'm/**.onnx', {TIGHT}}}]").values()) == ["fail"] * 3


@pytest.mark.parametrize(
    ("item", "said"), [("!data/m.onnx", "for a tag"), ("'!data/m.onnx'", "negated"), ("data**", "between slashes")]
)
def test_a_glob_that_would_mislead_is_refused(check, item, said):
    models("data/m.onnx")
    assert said in check(f"exclude:\n  - {item}\n")


def test_a_path_through_a_link_to_the_project_is_the_same_path(check, project):
    models("m.onnx")
    link(project, "../link")
    config = f"models: [{{path: m.onnx, {TIGHT}}}]"
    assert check(config, project.parent / "link/m.onnx", "--config", "modelgate.yaml") == {"m.onnx": "fail"}


@pytest.mark.parametrize("in_git", [True, False])
def test_from_a_subfolder_each_model_is_checked_once(check, monkeypatch, project, in_git):
    models("a/m.onnx", "b/m.onnx")
    if in_git:
        git("init")
    monkeypatch.chdir("b")
    arguments = ["..", *([project] if in_git else [])]
    assert check(f"models: [{{path: '*/m.onnx', {TIGHT}}}]", *arguments) == {"../a/m.onnx": "fail", "m.onnx": "fail"}


def test_a_config_above_the_current_folder_is_one_config_by_any_path(check, monkeypatch, project):
    models("a/m.onnx", "b/m.onnx")
    monkeypatch.chdir("b")
    found = check(f"models: [{{path: [a/m.onnx, b/m.onnx], {TIGHT}}}]", project)
    assert list(found.values()) == ["fail", "fail"]


@pytest.mark.parametrize("typed", ["", "mlp.onnx"])
def test_a_model_elsewhere_is_the_same_by_a_relative_and_an_absolute_path(check, project, typed):
    folder = copy("core/external", project.parent / "store")
    config = f"models: [{{path: ../store/weights.bin, {TIGHT}}}]"
    assert check(config, folder / typed, "--config", "modelgate.yaml") == {(folder / "mlp.onnx").as_posix(): "fail"}


def test_one_mistake_in_a_config_does_not_hide_the_next(check):
    models("a.onnx", "b.onnx")
    said = check("rules:\n  max-params: 3 kg\n  max-file-bytes: 3 KG\nmodels: [{path: a.onnx, extends: nope}]")
    assert [line.split(":")[3] for line in said.splitlines()] == ["3", "4", "5"]
    said = check("models:\n- {path: a.onnx, rules: {max-params: error}}\n- {path: b.onnx, rules: {max-growth: error}}")
    assert "yaml:3: max-params needs `limit`" in said and "yaml:4: max-growth needs an option" in said


@pytest.mark.parametrize("command", [["check"], ["init", "--stdout"]])
def test_a_shape_that_is_for_no_model_is_an_error(project, run, command):
    models("a.onnx")
    copy("core/kws.tflite", "b.tflite")
    assert run(*command, "--input-shape", "x=2,32").code == 0
    done = run(*command, "--input-shape", "imge=1,2")
    assert (done.code, "imge, which is an input of no model. The inputs are: x, audio" in done.err) == (2, True)


def test_the_hook_takes_a_shape_for_a_model_that_the_commit_leaves_alone(project, run):
    assert run("hook", copy("core/kws.tflite", "b.tflite"), "--input-shape", "x=2,32").code == 0


@pytest.mark.parametrize("options", [[], ["--config", "modelgate.yaml"]])
def test_the_hook_knows_a_pack_by_any_name(project, run, options):
    models("m.onnx")
    write("modelgate.yaml", "extends: packs/team")
    assert run("hook", write("packs/team", TIGHT), *options).code == 1


def test_init_leaves_out_what_a_nested_config_has(project, run):
    models("a.onnx", "sub/m.onnx")
    write("sub/modelgate.yaml", "")
    assert "sub/m.onnx is left out" in run("init").err
    assert run("check").code == 0
