import json

import numpy as np
import pytest

from tests.analysis.compare.models import safetensors
from tests.releases.hub.folders import CONFIG, SHAPES, gguf_file, release, save_json, tokenizer
from tests.rules.linting import findings, subjects
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")
HEADLESS = {name: shape for name, shape in SHAPES.items() if name != "lm_head.weight"}


@pytest.mark.parametrize(
    ("key", "value", "other"),
    [
        ("vocab_size", 12, "10 rows"),
        ("num_hidden_layers", 6, "2 layers"),
        ("hidden_size", 16, "8 wide"),
        ("num_attention_heads", 3, "8 rows"),
        ("num_key_value_heads", 4, "rows for 2"),
        ("dtype", "float16", "float32"),
        ("eos_token_id", 10, "10 rows"),
    ],
)
def test_a_finding_has_the_key_both_values_and_the_effect(run, key, value, other):
    (found,) = findings(run, release(**{key: value}), "config-mismatch")
    assert found["subject"] == key and f"{key} is {value}" in found["message"] and other in found["message"]
    assert found["details"]


@pytest.mark.parametrize(
    ("shapes", "config", "expected"),
    [
        (SHAPES, {}, []),
        (HEADLESS, {"tie_word_embeddings": True}, []),
        (SHAPES | {"model.embed_tokens.weight": (10, 6)}, {"hidden_size": 16, "embed_dim": 8}, []),
        (SHAPES, {"num_hidden_layers": 6, "num_block_repeats": [1, 1]}, []),
        (HEADLESS, {}, ["tie_word_embeddings"]),
        ({f"module.{name}": shape for name, shape in SHAPES.items()}, {}, ["module."]),
        (SHAPES | {"model.norm.weight": (0,)}, {}, ["model.norm.weight"]),
        (SHAPES | {"model.layers.0.mlp.experts.0.w.weight": (8, 8)}, {"num_experts": 2}, ["num_experts"]),
        (SHAPES | {"score.weight": (3, 8)}, {"architectures": ["XForSequenceClassification"]}, ["id2label"]),
    ],
)
def test_names_and_shapes(run, shapes, config, expected):
    assert subjects(run, release(shapes, **config), "config-mismatch") == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("vocab.txt", lambda count: "".join(f"t{at}\r\n" for at in range(count)) + "\r\n"),
        ("vocab.json", lambda count: json.dumps({f"t{at}": at for at in range(count)})),
        ("tokenizer.json", lambda count: json.dumps({"model": {"vocab": [[f"t{at}", 0] for at in range(count)]}})),
        ("added_tokens.json", lambda count: json.dumps({"<pad>": count - 1})),
        ("tokenizer.model", lambda count: b"".join(b"\n\3\n\1%c" % (65 + at) for at in range(count))),
    ],
)
def test_each_layout_of_a_tokenizer(run, name, text):
    for count, expected in ((9, []), (10, []), (11, [name])):
        write(f"llm/{name}", text(count))
        assert subjects(run, release(), "config-mismatch") == expected


def test_an_unused_mask_token_may_lie_past_the_embedding(run):
    tokenizer([*"abcdefghij", "<mask>"])
    assert subjects(run, release(), "config-mismatch") == []


def test_a_config_as_an_editor_saves_it(run):
    path = release()
    write(
        "llm/config.json", "\ufeff" + json.dumps(CONFIG | {"vocab_size": 12}, indent=1).replace("\n", "\r\n") + "\r\n"
    )
    assert subjects(run, path, "config-mismatch") == ["vocab_size"]


@pytest.mark.parametrize(
    ("content", "cause"), [("{,}", "not valid JSON"), ("[]", "not a JSON object"), ("{}".encode("utf-16"), "UTF-8")]
)
def test_one_that_does_not_parse_is_a_finding(run, content, cause):
    tokenizer().write_bytes(content if isinstance(content, bytes) else content.encode())
    (found,) = findings(run, release(), "config-mismatch")
    assert "llm/tokenizer.json" in found["message"] and cause in found["message"]


@pytest.mark.parametrize(
    ("rank", "fill", "options", "expected"),
    [
        (2, 1, {}, []),
        (4, 1, {}, ["r"]),
        (2, None, {}, ["target_modules"]),
        (2, 0, {}, []),
        (2, 0, {"read-values": True}, ["lora_B"]),
    ],
)
def test_an_adapter(run, rank, fill, options, expected):
    save_json("adapter_config.json", {"peft_type": "LORA", "r": rank})
    factors = {"q.lora_A.weight": np.ones((2, 8), "float32"), "q.lora_B.weight": np.full((8, 2), fill or 0, "float32")}
    factors = {f"base_model.model.{name}": factor for name, factor in factors.items()}
    path = safetensors("llm/adapter_model.safetensors", {} if fill is None else factors)
    assert subjects(run, path, "config-mismatch", options) == expected


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, []),
        ({"block_count": 3}, ["llama.block_count"]),
        ({"attention.head_count_kv": 4}, ["llama.attention.head_count_kv"]),
        ({"tokens": "abc"}, ["tokenizer.ggml.tokens"]),
    ],
)
def test_gguf_against_its_own_keys(run, changes, expected):
    assert subjects(run, gguf_file(**changes), "config-mismatch") == expected
