"""This module sizes the key-value cache that transformers keeps, from a model's config and its projections' shapes."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from modelgate.core import display, dtypes, limits, package
from modelgate.core.causes import MEASURE, Cause
from modelgate.core.description import Cache, CacheLayer
from modelgate.releases.hub import tower as keys
from modelgate.releases.hub.tower import Stack, Tower, projections

# With these config keys, layers keep other state than keys and values, or share them.
_OTHER_STATE = (
    r"mamba|^ssm_|^state_size$|^time_step|hybrid|^attn_layer_|^full_att(ention|n)_|^(layers_)?block_types?$|^index_topk$"
    r"|kv_shared|^cross_attention_layers$|^attention_hidden_size$|^conv_kernel$|^rescale_every$|^cla_share"
)
_NO_CACHE = ("ForMaskedLM", "Classification", "ForQuestionAnswering", "ForPreTraining", "ForCTC", "EncoderModel")
# In these model types every nth layer keeps all tokens, even if no config key says so.
_PATTERNS = {"gemma2": 2, "gemma3_text": 6, "cohere2": 4, "vaultgemma": 2}


class Estimate(NamedTuple):
    cache: Cache
    # Whether the layers' sizes come from their projection weights, and not from the config alone.
    is_from_weights: bool = False


def of(config: Mapping[str, Any], tower: Tower) -> Cache:
    """Returns the size of a model's key-value cache, marked incomplete unless its architecture is verified."""
    (cache, is_from_weights), table = estimate(config, tower), package.table("releases/hub/caches.json")
    outer, kind = (str(level.get("model_type") or config.get("model_type")) for level in (config, tower.config))
    is_wrong = outer in table["inexact"] or kind in table["inexact"]
    is_exact = kind in table["exact"] or (is_from_weights and kind not in table["not_run"])
    if cache.unmeasured or not cache.layers or (is_exact and not is_wrong):
        return cache
    cause = f"the cache of {display.shorten(outer if is_wrong else kind)} is not known to follow from its config"
    return cache._replace(unmeasured=Cause(cause, MEASURE))


def estimate(config: Mapping[str, Any], tower: Tower) -> Estimate:
    """Computes the key-value cache's size per layer by the rules that most architectures follow.

    `scripts/update_cache_table.py` finds which do.
    """
    stated = (str(level.get(key)) for level in (config, tower.config) for key in ("dtype", "torch_dtype"))
    dtype = next((dtype for dtype in stated if dtype in dtypes.BITS), "float16")
    cache = Cache(
        (),
        dtype=dtype,
        longest_context=tower.number("max_position_embeddings n_positions max_target_positions max_seq_len") or None,
    )
    *_, (depth, stacks) = tower.sides()
    is_encoder = (
        bool(stacks) and all("encoder.layer." in f"{name}." for name in stacks) and not tower.config.get("is_decoder")
    )
    if keys.architecture(config).endswith(_NO_CACHE) or (
        is_encoder and not keys.architecture(config).endswith(keys.GENERATIVE)
    ):
        return Estimate(cache.not_kept())
    # A model that also takes audio has a separate stack of layers for it.
    stack = max((stack for name, stack in stacks.items() if not re.search("audio|speech", name)), key=len, default={})
    count = min(depth.value if depth else len(stack) or tower.number(keys.DEPTH), limits.RANK**2)
    kinds = _kinds(tower, count)
    projected = None if keys.is_quantized(config) else _from_weights(tower, stack, count)
    values = projected or [_from_config(tower, index, kind) for index, kind in enumerate(kinds)]
    if not (count and all(values)):
        cause = "config.json does not state its layers, heads and width"
        return Estimate(cache._replace(unmeasured=Cause(cause, MEASURE)))
    if tower.has(_OTHER_STATE) and not (tower.config.get("layer_types") and not tower.has("kv_shared|^cla_share")):
        cause = "its layers keep other state than keys and values, or share it"
        return Estimate(cache._replace(unmeasured=Cause(cause, MEASURE)))
    windows = {"full_attention": None, "attention": None, "sliding_attention": tower.number("sliding_window") or None}
    # The decoder of a translation model can be saved alone, with the whole model's config.
    is_alone = keys.architecture(config).endswith("ForCausalLM") and not config.get("is_encoder_decoder")
    has_source = (tower.has_two_sides and not is_alone) or tower.prefix == "decoder."
    layers = [
        CacheLayer(count * (1 + has_source), windows[kind])
        for count, kind in zip(values, kinds, strict=True)
        if kind in windows
    ]
    others = sorted({*kinds} - windows.keys())
    unmeasured = (
        Cause(f"modelgate cannot size layers of the type {display.listing(others)}", MEASURE) if others else None
    )
    assumptions = ("the source is as long as the context",) * has_source
    return Estimate(cache._replace(layers=layers, unmeasured=unmeasured, assumptions=assumptions), bool(projected))


def _from_weights(tower: Tower, stack: Stack, count: int) -> list[int] | None:
    """Returns the cached values per token of each layer, from the projections' shapes.

    These are preferred to the config, whose absent keys have defaults.
    """
    rows = [[weight.shape[0] for weight in projections(dict(sorted(stack.items())), letter)] for letter in "kv"]
    if tower.number("kv_lora_rank") or not len(rows[0]) == len(rows[1]) >= count:
        return None
    return [key + value for key, value in zip(*rows, strict=True)][:count]


def _from_config(tower: Tower, index: int, kind: str) -> int:
    """Returns the cached values per token of one layer, from the config."""
    model_type = str(tower.config.get("model_type"))
    if rank := tower.number("kv_lora_rank"):
        # A layer of LongCat-Flash attends twice.
        return (rank + tower.number("qk_rope_head_dim")) * (2 if model_type == "longcat_flash" else 1)
    layer = Tower({**tower.config, **_overrides(tower, index, kind)}, tower.prefix, {}, tower.is_whole)
    heads = layer.number(f"decoder_attention_heads {keys.HEADS}")
    size = layer.number(keys.HEAD_SIZE) or layer.number(keys.WIDTH) // (heads or 2**62)
    if layer.config.get("new_decoder_architecture"):
        shared = layer.number("num_kv_heads")
    else:
        shared = 1 if layer.config.get("multi_query") else layer.number("num_key_value_heads multi_query_group_num")
    if model_type == "mimo_v2_flash" and kind == "sliding_attention":
        shared *= 2
    return (shared or heads) * (size + (layer.number("v_head_dim") or size))


def _overrides(tower: Tower, index: int, kind: str) -> Mapping[str, Any]:
    """Returns the settings in which one layer differs from the others."""
    config = tower.config
    if isinstance(by_layer := config.get("per_layer_config"), dict):
        own = next((by_layer[key] for digits in (1, 2, 3) if (key := f"{index:0{digits}}") in by_layer), None)
        return own if isinstance(own, dict) else {}
    if kind != "full_attention" or not str(config.get("model_type")).startswith("gemma4"):
        return {}
    # Gemma 4's first configs state these for all the layers that do not slide.
    shared = tower.number("num_global_key_value_heads") if config.get("attention_k_eq_v", True) else 0
    return {"head_dim": tower.number("global_head_dim") or 512} | ({"num_key_value_heads": shared} if shared else {})


def _kinds(tower: Tower, count: int) -> list[str]:
    config = tower.config
    if isinstance(listed := config.get("layer_types"), list) and len(listed) >= count:
        return list(map(str, listed[:count]))
    if tower.number("attention_chunk_size"):
        return ["chunked_attention"] * count
    period = tower.number("sliding_window_pattern _sliding_window_pattern") or _PATTERNS.get(
        str(config.get("model_type"))
    )
    first = config.get("max_window_layers") if config.get("use_sliding_window") else 0
    slides = [
        config.get("use_sliding_window") is not False and at >= (first if type(first) is int else 0)
        for at in range(count)
    ]
    return [
        "sliding_attention" if is_sliding and not (period and (at + 1) % period == 0) else "full_attention"
        for at, is_sliding in enumerate(slides)
    ]
