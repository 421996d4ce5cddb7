from pathlib import Path

import pytest

import modelgate
from tests.releases.hub.folders import MODEL, gguf_file, release
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")
# Keys and values of 4 each, in float32.
TOKEN = 8 * 4


@pytest.mark.parametrize(
    ("config", "setup", "expected"),
    [
        ({}, {}, 2 * 100 * TOKEN),
        ({}, {"batch": 3}, 3 * 2 * 100 * TOKEN),
        ({}, {"cache_dtype": "int8"}, 2 * 100 * 8),
        ({"sliding_window": 16}, {}, 2 * 16 * TOKEN),
        ({"sliding_window": 16, "use_sliding_window": False}, {}, 2 * 100 * TOKEN),
        ({"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}, {}, 116 * TOKEN),
        ({"kv_lora_rank": 3, "qk_rope_head_dim": 2}, {}, 2 * 100 * 5 * 4),
        ({"architectures": ["LlamaForSequenceClassification"]}, {}, 0),
    ],
)
def test_the_cache(config, setup, expected):
    metrics = modelgate.inspect(release(**config), context=100, **setup).metrics
    assert (metrics["kv_cache_bytes"], metrics["serving_bytes"]) == (expected, expected + metrics["weight_bytes"])


@pytest.mark.parametrize(("dtype", "expected"), [(None, 2 * 256 * 8 * 2), ("q8_0", 2 * 256 * 8 // 32 * 34)])
def test_llama_cpp_rounds_the_context_up(dtype, expected):
    assert modelgate.inspect(gguf_file(), context=100, cache_dtype=dtype).metrics["kv_cache_bytes"] == expected


def attention(**keys):
    return {f"attention.{key}": value for key, value in keys.items()}


@pytest.mark.parametrize(
    ("layers", "keys", "expected"),
    [
        # MiniCPM3, and DeepSeek-V2-Lite as it was first converted and as it is now.
        (62, attention(head_count_kv=40, key_length=96, value_length=64, kv_lora_rank=256), 26_004_684_800),
        (27, attention(head_count_kv=16, key_length=192, value_length=128, kv_lora_rank=512), 9_059_696_640),
        (27, attention(head_count_kv=1, key_length=576, key_length_mla=192, value_length_mla=128), 1_019_215_872),
    ],
)
def test_llama_cpp_keeps_a_latent_only_with_the_keys_for_it(layers, keys, expected):
    result = modelgate.inspect(gguf_file(block_count=layers, **keys), context=32768)
    assert (result.metrics["kv_cache_bytes"], "kv_cache_bytes" in result.incomplete) == (expected, False)


def test_layers_that_slide_have_head_sizes_of_their_own():
    def size(**keys):
        keys = attention(sliding_window=512, sliding_window_pattern=2, key_length=8, value_length=8, **keys)
        return modelgate.inspect(gguf_file(**keys), context=256).metrics["kv_cache_bytes"]

    assert (size(), size(key_length_swa=4, value_length_swa=2)) == (256 * 4 * (16 + 16), 256 * 4 * (16 + 6))


MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 128, "head_dim": 4}
QUANTIZED = {"quantization_config": {"quant_method": "fp8"}}


@pytest.mark.parametrize(
    ("config", "values"),
    [
        ({"model_type": "longcat_flash", "kv_lora_rank": 3, "qk_rope_head_dim": 2}, 2 * 2 * 5),
        ({"model_type": "mimo_v2_flash", "v_head_dim": 2, **MIXED}, 4 * 6 + 2 * 6),
        ({"model_type": "gemma4_text", "per_layer_config": {"1": {"head_dim": 8}}, **MIXED}, 2 * 8 + 2 * 16),
        (
            {"model_type": "gemma4_text", "global_head_dim": 8, "attention_k_eq_v": True, **MIXED}
            | {"num_global_key_value_heads": 1},
            2 * 8 + 16,
        ),
    ],
)
def test_the_cache_from_a_config_alone(config, values):
    result = modelgate.inspect(release(**config, **QUANTIZED), context=100)
    assert (result.metrics["kv_cache_bytes"], "kv_cache_bytes" in result.incomplete) == (100 * values * 4, False)


def test_an_unknown_architecture_is_exact_only_by_its_weights():
    assert "kv_cache_bytes" not in modelgate.inspect(release(model_type="new"), context=8).incomplete
    assert "kv_cache_bytes" in modelgate.inspect(release(model_type="new", **QUANTIZED), context=8).incomplete


def test_a_failed_budget_gives_the_longest_context_that_fits(check):
    limit = modelgate.inspect(release()).metrics["weight_bytes"] + 2 * 50 * TOKEN
    write("modelgate.yaml", f"models: [{{path: llm/, context: 51, rules: {{max-serving-bytes: {limit}}}}}]")
    (found,) = check().models[MODEL]["findings"]
    assert "the longest context that fits is 50" in found["details"]


def test_another_kind_of_layer_is_unchecked(check):
    release(layer_types=["linear_attention", "full_attention"])
    write("modelgate.yaml", "rules: {max-serving-bytes: 1 GB}")
    (found,) = check().findings
    assert found["kind"] == "unchecked" and "linear_attention" in found["message"]


def test_without_its_config_the_skip_says_what_is_missing(run):
    release()
    Path("llm/config.json").unlink()
    write("modelgate.yaml", "rules: {max-serving-bytes: 1 GB}")
    assert "no serving memory to measure (that takes a language model's config.json" in run("check").out
