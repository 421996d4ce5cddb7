"""The settings in a GGUF file's keys, with llama.cpp's defaults for those that it leaves out."""

import re
from collections.abc import Mapping
from typing import Any

from modelgate.core import settings as meanings
from modelgate.core.settings import Setting, SettingKind, Settings, spelled
from modelgate.formats.gguf.header import Header, items
from modelgate.sources.files import File

_SOURCE, _ARCHITECTURE = "metadata", "general.architecture"
# Longer arrays are vocabularies and the like, and not a value for each layer.
_MOST_ITEMS = 4096
# llama.cpp refuses a model that lacks one of these, if its architecture has the key at all.
_NEEDED = re.compile(
    r"context_length|embedding_length|block_count|feed_forward_length|attention\.head_count|expert_(used_)?count"
    r"|attention\.layer_norm(_rms)?_epsilon|ssm\.(conv_kernel|inner_size|state_size|time_step_rank)"
)
_HARMLESS = ("vocab_size", "rope.scaling.finetuned")
_PREPROCESSING = re.compile(r"clip\..*(image_(mean|std|size|\w+_pixels)|preproc\w+|mel_bins)")
_MEANINGS = {
    "context_length": meanings.CONTEXT,
    "rope.freq_base": meanings.ROPE_BASE,
    "rope.scaling.type": meanings.ROPE_TYPE,
    "rope.scaling.factor": meanings.ROPE_FACTOR,
    "attention.layer_norm_rms_epsilon": meanings.NORM_EPSILON,
}


def of(file: File, header: Header) -> Settings:
    prefix = f"{header.keys.get(_ARCHITECTURE)}."
    stated: dict[str, Any] = {key: value for key, value in header.keys.items() if not key.startswith("tokenizer.")}
    for key, array in header.arrays.items():
        if not key.startswith("tokenizer.") and array.length <= _MOST_ITEMS:
            listed = items(file, header, key)
            # One number stands for the same in every layer.
            stated[key] = listed[0] if key.startswith(prefix) and len(set(listed)) == 1 else listed
    own = {key.removeprefix(prefix): value for key, value in stated.items() if key.startswith(prefix)}
    effective = _with_defaults(own) if "block_count" in own else own
    values = {key: value for key, value in stated.items() if not key.startswith(prefix)}
    values |= {prefix + key: value for key, value in effective.items()}
    by_key = {}
    for key, value in values.items():
        name = key.removeprefix(prefix)
        by_key[key] = Setting(
            spelled(value),
            _SOURCE,
            _kind(key, prefix),
            is_default=key not in stated or name == "rope.scaling.original_context_length",
            is_needed=key == _ARCHITECTURE or _NEEDED.fullmatch(name) is not None,
            meaning=_MEANINGS.get(name),
        )
    return Settings(by_key)


def _kind(key: str, prefix: str) -> SettingKind:
    if _PREPROCESSING.fullmatch(key):
        return "preprocessing"
    # llama.cpp computes with no other keys. The rest name the model, or say how it was made.
    is_read = key == _ARCHITECTURE or key.startswith((prefix, "clip.", "adapter."))
    return "function" if is_read and key.removeprefix(prefix) not in _HARMLESS else "harmless"


def _with_defaults(stated: Mapping[str, Any]) -> dict[str, Any]:
    values = {"attention.causal": True, "pooling_type": 0, "expert_count": 0, "expert_used_count": 0}
    values |= {"rope.freq_base": 10_000, "rope.scaling.attn_factor": 1, **stated}
    heads, width = stated.get("attention.head_count"), stated.get("embedding_length")
    if heads is not None:
        values.setdefault("attention.head_count_kv", heads)
    if type(heads) is int and type(width) is int and heads > 0:
        values.setdefault("attention.key_length", width // heads)
        values.setdefault("attention.value_length", width // heads)
        values.setdefault("rope.dimension_count", values["attention.key_length"])
    older_factor = values.pop("rope.scale_linear", 0)
    kind, factor = stated.get("rope.scaling.type", "linear"), stated.get("rope.scaling.factor", older_factor) or 1
    is_scaled = kind != "none" and (factor != 1 or kind == "longrope")
    scaling: dict[str, Any] = {"type": kind, "factor": factor} if is_scaled else {"type": "none", "factor": 1}
    if is_scaled:
        values.setdefault("rope.scaling.original_context_length", stated.get("context_length", 0))
    return values | {f"rope.scaling.{key}": value for key, value in scaling.items()}
