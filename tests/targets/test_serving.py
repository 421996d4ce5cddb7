from pathlib import Path

import pytest

import modelgate
from tests.releases.folders import MODEL, gguf_file, release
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
