import shutil

import pytest

from tests.releases.hub.chat import edit, said, save, tokenizer_json, weights
from tests.support import git

SCHEDULER = "scheduler/scheduler_config.json"
UNET, ENCODER = "llm/unet/diffusion_pytorch_model.safetensors", "llm/text_encoder/model.safetensors"


@pytest.fixture
def compare(as_base):
    classes = {"scheduler": "DDPMScheduler", "unet": "UNet2DModel", "tokenizer": "CLIPTokenizer"}
    save(
        "model_index.json",
        {name: ["diffusers", own] for name, own in classes.items()} | {"safety_checker": [None, None]},
    )
    save(SCHEDULER, {"_class_name": "DDPMScheduler"}), save("unet/config.json", {"_class_name": "UNet2DModel"})
    save("tokenizer/tokenizer.json", tokenizer_json())
    weights("llm/unet").rename(UNET), weights("llm/text_encoder")
    return as_base()


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        (SCHEDULER, {"prediction_type": "v_prediction"}, ["error function-change scheduler.prediction_type"]),
        ("unet/config.json", {"act_fn": "relu"}, ["error function-change act_fn"]),
        (
            "model_index.json",
            {"scheduler": ["diffusers", "DDIMScheduler"]},
            ["error function-change pipeline.scheduler"],
        ),
        ("tokenizer/tokenizer.json", {"normalizer": {"type": "Lowercase"}}, ["error tokenizer-change ids"]),
        (SCHEDULER, {"prediction_type": "epsilon", "_diffusers_version": "0.40", "skip_prk_steps": True}, []),
    ],
)
def test_a_change_is_reported_once(compare, name, changes, expected):
    edit(name, **changes)
    assert said(compare()) == expected


def test_a_lost_component(compare):
    shutil.rmtree("llm/scheduler")
    assert said(compare()) == ["error config-mismatch scheduler", f"error interface-change {SCHEDULER}"]


def test_the_hook_finds_each_files_model(compare, check):
    git("add", ".")
    for name, model in ((SCHEDULER, UNET), ("model_index.json", UNET), ("tokenizer/tokenizer.json", ENCODER)):
        assert list(check(f"llm/{name}", command="hook").models) == [model]
