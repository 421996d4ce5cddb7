"""The key-value cache that transformers keeps for a model, from its config and the shapes of its projections."""

from collections.abc import Mapping
from typing import Any

from modelgate.core import display, dtypes, limits
from modelgate.core.causes import MEASURE, Cause
from modelgate.core.description import Cache, CacheLayer
from modelgate.formats.hub import tower as keys
from modelgate.formats.hub.tower import Stack, Tower, projections

# With these, layers keep other things than keys and values, or share them.
_OTHER_STATE = (
    r"mamba|^ssm_|^state_size$|^time_step|hybrid|^attn_layer_|^full_att(ention|n)_|^(layers_)?block_types?$|^index_topk$"
    r"|kv_shared|^cross_attention_layers$|^attention_hidden_size$|^conv_kernel$|^rescale_every$|^cla_share"
)
_NO_CACHE = ("ForMaskedLM", "Classification", "ForQuestionAnswering", "ForPreTraining", "ForCTC", "EncoderModel")
# Every nth layer keeps all tokens. These classes take it so without a key.
_PATTERNS = {"gemma2": 2, "gemma3_text": 6, "cohere2": 4, "vaultgemma": 2}


def of(config: Mapping[str, Any], tower: Tower) -> Cache:
    stated = (str(level.get(key)) for level in (config, tower.config) for key in ("dtype", "torch_dtype"))
    dtype = next((each for each in stated if each in dtypes.BITS), "float16")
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
        return cache.not_kept()
    stack = max(stacks.values(), key=len, default={})
    count = min(depth.value if depth else len(stack) or tower.number(keys.DEPTH), limits.RANK**2)
    values, kinds = _values(tower, {} if keys.is_quantized(config) else stack, count), _kinds(tower, count)
    if not (count and all(values)):
        return cache._replace(unmeasured=Cause("config.json does not state its layers, heads and width", MEASURE))
    if tower.has(_OTHER_STATE) and not (tower.config.get("layer_types") and not tower.has("kv_shared|^cla_share")):
        return cache._replace(
            unmeasured=Cause("its layers keep other state than keys and values, or share it", MEASURE)
        )
    windows = {"full_attention": None, "attention": None, "sliding_attention": tower.number("sliding_window") or None}
    has_source = tower.has_two_sides or tower.prefix == "decoder."
    layers = [
        CacheLayer(each * (1 + has_source), windows[kind])
        for each, kind in zip(values, kinds, strict=False)
        if kind in windows
    ]
    others = sorted({*kinds} - windows.keys())
    return cache._replace(
        layers=layers,
        unmeasured=Cause(f"modelgate cannot size layers of the type {display.listing(others)}", MEASURE)
        if others
        else None,
        assumptions=("the source is as long as the context",) * has_source,
    )


def _values(tower: Tower, stack: Stack, count: int) -> list[int]:
    """Returns each layer's values for a token. The weights go first: an absent key has a default that no file holds."""
    if rank := tower.number("kv_lora_rank"):
        return [rank + tower.number("qk_rope_head_dim")] * count
    rows = [[each.shape[0] for each in projections(dict(sorted(stack.items())), letter)] for letter in "kv"]
    if len(rows[0]) == len(rows[1]) >= count:
        return [key + value for key, value in zip(*rows, strict=True)][:count]
    heads = tower.number(f"decoder_attention_heads {keys.HEADS}")
    size = tower.number(keys.HEAD_SIZE) or tower.number(keys.WIDTH) // (heads or 2**62)
    if tower.config.get("new_decoder_architecture"):
        shared = tower.number("num_kv_heads")
    else:
        shared = 1 if tower.config.get("multi_query") else tower.number("num_key_value_heads multi_query_group_num")
    return [2 * (shared or heads) * size] * count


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
        "sliding_attention" if each and not (period and (at + 1) % period == 0) else "full_attention"
        for at, each in enumerate(slides)
    ]
