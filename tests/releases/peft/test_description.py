import numpy as np
import pytest

from tests.analysis.compare.models import safetensors
from tests.releases.hub.chat import edit, said, save

CONFIG = {"peft_type": "LORA", "r": 2, "target_modules": ["q_proj", "v_proj"], "base_model_name_or_path": "/w/base"}


def adapter(name="base_model.model.layers.0.q_proj.lora_{}.weight"):
    save("adapter_config.json", CONFIG)
    factors = {name.format("A"): np.ones((2, 8), "float32"), name.format("B"): np.ones((8, 2), "float32")}
    safetensors("llm/adapter_model.safetensors", factors)


@pytest.mark.parametrize(
    ("name", "subjects"),
    [
        ("layers.0.q_proj.lora_{}.weight", ["base_model.model."]),
        ("base_model.model.base_model.model.q_proj.lora_{}.weight", ["base_model.model."]),
        ("base_model.model.q_proj.lora_{}.mine.weight", ["lora_A"]),
        ("base_model.model.query.lora_{}.weight", ["target_modules"]),
        ("base_model.model.q_proj.lora_{}.default.weight", []),
    ],
)
def test_names_that_would_match_nothing(repo, check, name, subjects):
    adapter(name)
    assert said(check()) == [f"error config-mismatch {subject}" for subject in subjects]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"lora_alpha": 32}, ["error function-change adapter.lora_alpha/r"]),
        ({"base_model_name_or_path": "org/other"}, ["warning function-change adapter.base_model_name_or_path"]),
        ({"target_modules": ["v_proj", "q_proj"], "use_rslora": False, "base_model_name_or_path": "org/base"}, []),
    ],
)
def test_its_settings(as_base, changes, expected):
    adapter()
    compare = as_base()
    edit("adapter_config.json", **changes)
    assert said(compare()) == expected
