"""A release's settings are judged by their values in effect."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.compare.models import network, safetensors, values
from tests.gate.repos import commit
from tests.releases.hub.chat import FILES, ROWS, chat_model, edit, remove, said, save, tokenizer_json, weights, words
from tests.sources.remote.servers import serving
from tests.support import copy, git

THETA = "function-change rope_parameters.rope_theta"
PTE = "apps/branch.pte"
IMAGES = {"feature_extractor_type": "ViTFeatureExtractor", "size": 224}


@pytest.mark.parametrize(
    ("dropped", "changes", "expected"),
    [
        ((), {"rope_theta": 1e4}, [f"error {THETA}"]),
        (("rope_theta",), {}, [f"error {THETA}"]),
        ((), {"hidden_act": "gelu"}, ["error function-change hidden_act"]),
        ((), {"num_key_value_heads": 1}, ["error function-change num_key_value_heads"]),
        ((), {"problem_type": "multi_label_classification"}, ["error function-change problem_type"]),
        ((), {"own_scale": 3}, ["error function-change own_scale"]),
        (("own_scale",), {}, ["warning function-change own_scale"]),
        (("model_type",), {}, ["error function-change model_type"]),
        ((), {"rope_theta": 500_000, "hidden_act": "silu", "head_dim": 4, "rope_scaling": None, "fresh": 1}, []),
        ((), {"use_cache": False, "attention_dropout": 0.1, "pad_token_id": 0, "_name_or_path": "b"}, []),
    ],
)
def test_with_the_same_weights(as_base, dropped, changes, expected):
    chat_model(), edit("config.json", own_scale=2)
    compare = as_base()
    edit("config.json", *dropped, **changes)
    assert said(compare()) == expected


def test_with_new_weights_all_changes_are_one_warning(as_base):
    chat_model(), edit("config.json", **{f"key{at}": 0 for at in range(20)})
    compare = as_base()
    weights(seed=1), edit("config.json", rope_theta=1, **{f"key{at}": 1 for at in range(20)})
    done = compare()
    assert said(done) == ["warning function-change settings"] and "rope_theta: 500000 -> 1" in words(done)
    (part,) = done.models["llm/model.safetensors"]["diff"]["parts"]
    assert len(part["details"]) == 21


def test_another_precision_is_the_same_weights(repo, check):
    chat_model()
    commit()
    weights(dtype="float16"), edit("config.json", rope_theta=1)
    assert said(check("--base", "HEAD")) == [f"error {THETA}"]


@pytest.mark.parametrize(("theta", "expected"), [(10_000, []), (500_000, ["warning function-change layout"])])
def test_a_resave_by_transformers_5(as_base, theta, expected):
    chat_model(), edit("config.json", rope_theta=theta, torch_dtype="float32")
    compare = as_base()
    rope = {"rope_type": "default", "rope_theta": theta}
    edit("config.json", "rope_theta", "torch_dtype", rope_parameters=rope, head_dim=4, transformers_version="5.1.0")
    edit("tokenizer_config.json", tokenizer_class="TokenizersBackend", backend="tokenizers", model_max_length=10**30)
    done = compare()
    assert said(done) == expected
    assert [part["details"] for part in done.models["llm/model.safetensors"]["diff"]["parts"]] == [[], []]


@pytest.mark.parametrize(
    ("nested", "expected"),
    [
        ({"size": {"height": 224, "width": 224}, "rescale_factor": 1 / 255, "do_pad": None}, []),
        ({"image_mean": [0, 0, 0]}, ["error preprocessing-change image_processor.image_mean"]),
        (None, ["error interface-change preprocessor_config.json"]),
    ],
)
def test_a_processor_moves_into_the_combined_file(as_base, nested, expected):
    chat_model(), save("preprocessor_config.json", IMAGES)
    compare = as_base()
    remove("preprocessor_config.json")
    save(
        "processor_config.json", {"image_processor": nested and {"image_processor_type": "ViTImageProcessor", **nested}}
    )
    assert said(compare()) == expected


def test_the_combined_file_wins_and_is_needed(as_base):
    chat_model()
    save("processor_config.json", {"image_processor": IMAGES, "video_processor": {"fps": 2}})
    compare = as_base()
    save("preprocessor_config.json", IMAGES | {"size": 8})
    assert said(compare()) == []
    edit("processor_config.json", video_processor={"fps": 1})
    assert said(compare()) == ["error preprocessing-change video_processor.fps"]
    remove("processor_config.json", "preprocessor_config.json")
    assert said(compare()) == ["error interface-change processor_config.json"]


@pytest.mark.parametrize("export", ["llm/onnx/q4.onnx", "llm/chat.pte"])
def test_an_export_has_the_folders_tokenizer(as_base, check, export):
    chat_model(), remove("model.safetensors")
    Path(export).parent.mkdir(exist_ok=True)
    network(export) if export.endswith(".onnx") else copy(PTE, export)
    compare = as_base()
    save("tokenizer.json", tokenizer_json(normalizer={"type": "Lowercase"}))
    assert "error tokenizer-change ids" in said(compare())
    git("add", ".")
    assert list(check("llm/tokenizer.json", command="hook").models) == [export]
    remove("tokenizer.json")
    assert "error interface-change tokenizer.json" in said(compare())


@pytest.mark.parametrize("odd", [None, "x", -1, [[1]], {"a": {}}])
def test_a_key_of_the_wrong_type_crashes_nothing(repo, check, odd):
    chat_model("old")
    more = {
        "config.json": ["rope_scaling", "text_config"],
        "tokenizer_config.json": ["added_tokens_decoder", "chat_template"],
    }
    for name, stored in (FILES | {"tokenizer.json": tokenizer_json()}).items():
        shutil.copytree("old", "llm", dirs_exist_ok=True)
        save(name, dict.fromkeys([*stored, *more.get(name, ())], odd))
        assert "report it" not in json.dumps(check("llm", "--against", "old").findings)


@pytest.mark.parametrize("lists", [True, False])
def test_at_a_url_the_weights_stay_there(repo, check, lists):
    for folder in ("old", "llm"):
        chat_model(folder)
        safetensors(f"{folder}/model.safetensors", {"unused": np.ones(2**21, "float32")})
    edit("generation_config.json", eos_token_id=[])
    with serving(repo) as server:
        server.lists = lists
        done = check(f"{server.url}/llm/model.safetensors", "--against", f"{server.url}/old/model.safetensors")
    assert said(done) == ["error chat-template <|done|>", "error tokenizer-change stop token"]
    assert server.sent < 2**22


@pytest.mark.parametrize(("seed", "expected"), [(0, []), (1, ["error function-change tie_word_embeddings"])])
def test_tying_matters_only_for_a_head_of_its_own(as_base, seed, expected):
    chat_model(), edit("config.json", tie_word_embeddings=False)
    tensors = {"model.embed_tokens.weight": values(0, ROWS, 8), "lm_head.weight": values(seed, ROWS, 8)}
    safetensors("llm/model.safetensors", tensors)
    compare = as_base()
    edit("config.json", tie_word_embeddings=True)
    assert said(compare()) == expected
