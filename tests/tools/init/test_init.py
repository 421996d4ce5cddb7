import json
import os
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import FIXTURES, c_array, copy, write


@pytest.fixture
def init(repo, run):
    def invoke():
        assert (run("init").code, run("check", "--strict").code) == (0, 0)
        return yaml.safe_load(Path("modelgate.yaml").read_text())

    return invoke


def shards(folder, count):
    for each in Path(folder).glob("*.safetensors*"):
        each.unlink()
    names = [f"model-{at + 1:05}-of-{count:05}.safetensors" for at in range(count)]
    places = {f"w{at}": names[at % count] for at in range(6)}
    for name in names:
        safetensors(f"{folder}/{name}", {key: np.ones(999, "f4") for key in places if places[key] == name})
    write(f"{folder}/model.safetensors.index.json", json.dumps({"weight_map": places}))


def test_like_models_share_a_glob(init, check):
    for at in range(40):
        network(f"voices/{at}/model.onnx", (8, 30 + at % 9, 4 + at % 7))
    network("other/x.onnx", input="image")
    assert [each["path"] for each in init()["models"]] == ["other/x.onnx", "voices/**/*.onnx"]
    network("voices/new/model.onnx", (8, 45, 9))
    assert "max-params" in {each["rule"] for each in check().findings}


@pytest.mark.parametrize("folder", ["llm", "."])
def test_resharding_and_removal_break_nothing(init, check, folder):
    shards(folder, 2)
    network("m.onnx")
    init()
    shards(folder, 3)
    os.remove("m.onnx")
    (model,) = check("--strict").models.values()
    assert model["status"] == "pass" and "max-params" in [each["rule"] for each in model["budgets"]]


def test_later_models_have_a_budget_and_growth_a_limit(init, check):
    network("a.onnx", (8, 60, 4))
    init()
    network("later.onnx")
    commit()
    network("later.onnx", (8, 600, 4))
    assert {each["rule"] for each in check("--base", "HEAD").findings} == {"max-file-bytes", "max-growth"}


def test_only_a_generated_model_has_its_interface_pinned(repo, run, check):
    copy("behaviour/int8.tflite", "m.tflite")
    network("tracked.onnx")
    write(".gitignore", "m.tflite")
    assert run("init", "m.tflite", "tracked.onnx").code == 0
    generated, tracked = yaml.safe_load(Path("modelgate.yaml").read_text())["models"]
    assert generated["generated"] and {"inputs", "outputs"}.isdisjoint(tracked["rules"])
    copy("behaviour/miscalibrated.tflite", "m.tflite")
    assert any("has scale" in each["message"] for each in check().findings)


def test_packs_follow_from_what_is_seen(init, check):
    write("app/build.gradle", "")
    network("app/assets/m.onnx")
    copy("core/kws.tflite", "phone.tflite")
    write("firmware/model.cc", c_array((FIXTURES / "lints/flex.tflite").read_bytes()))
    safetensors("hub/model.safetensors", {"w": np.ones(1, "f4")})
    write("hub/config.json", '{"model_type": "own"}')
    packs = [each.get("extends") for each in init()["models"]]
    assert packs == [["mobile"], None, ["hub-release"], ["mobile"]]
    assert "# extends: [tflite-micro]  # suits a C array" in Path("modelgate.yaml").read_text()
    copy("lints/flex.tflite", "phone.tflite")
    assert ("flex-ops", "error", "violation") in check().rules
