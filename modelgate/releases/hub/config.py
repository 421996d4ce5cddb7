"""The values in effect of a transformers `config.json`, under the names that transformers 5 gives them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.releases import defaults
from modelgate.releases.settings import Value, as_dict, without_incidental

ROPE, _TEXT = "rope_parameters", "text_config"
# For a class that the table lacks, such as one with its own code.
_USUAL_RENAMES = {
    "rope_theta": [f"{ROPE}.rope_theta"],
    "partial_rotary_factor": [f"{ROPE}.partial_rotary_factor"],
    "rope_scaling": [ROPE],
}
_LAYER_KINDS = {"mamba": "linear_attention", "attention": "full_attention"}
_DEEPEST_CONFIG = 4


def effective(config: Mapping[str, Any], model_type: object = None, depth: int = 0) -> dict[str, Value]:
    """Returns each setting by its dotted key: what the config states, then what its class takes or works out."""
    own_type = config.get("model_type")
    # An inner config may carry the type of the whole model, or one that no class has.
    entries = (defaults.entry("configs", name) for name in (own_type, model_type) if name)
    entry: Mapping[str, Any] = next(filter(None, entries), {})
    stated = without_incidental(config)
    nested = entry.get("nested", {})
    if entry.get("takes_flat_text"):
        stated = _with_text_config(stated, entry)
    values = {}
    for key, inner in list(stated.items()):
        if isinstance(inner, dict) and (key in nested or "model_type" in inner) and depth < _DEEPEST_CONFIG:
            # CLIP's first configs have a second object, which wins.
            inner = {**stated.pop(key), **as_dict(config.get(f"{key}_dict"))}
            stated.pop(f"{key}_dict", None)
            if inner.get("model_type") == own_type:
                inner.pop("model_type", None)
            if key in nested:
                values[f"{key}.model_type"] = Value(nested[key], True)
            values |= {f"{key}.{name}": value for name, value in effective(inner, nested.get(key), depth + 1).items()}
    values |= _of_one_class(stated, entry)
    for key, (older, present) in entry.get("rewritten", {}).items():
        if key in values and values[key].value == older:
            values[key] = Value(present, True)
    return values


def _with_text_config(stated: dict[str, Any], entry: Mapping[str, Any]) -> dict[str, Any]:
    """Moves the text model's keys into `text_config`, for a class whose first configs have them at the top."""
    text = defaults.entry("configs", entry["nested"].get(_TEXT))
    known = {*text.get("defaults", ()), *text.get("derived", ()), *text.get("renamed", ()), ROPE, "vocab_size"}
    moved = {key: value for key, value in stated.items() if key in known - entry.get("defaults", {}).keys()}
    return {key: value for key, value in stated.items() if key not in moved} | {_TEXT: stated.get(_TEXT) or moved}


def _of_one_class(stated: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Value]:
    derived = entry.get("derived", ())
    known = {**defaults.entry("configs", "")["defaults"], **entry.get("defaults", {})} if entry else {}
    flat = dict(_renamed(stated, entry))
    if any(key.startswith(ROPE) and key.endswith("rope_type") for key in flat):
        # A stated kind of scaling replaces the default one with all its numbers.
        kept = ("rope_theta", "partial_rotary_factor", "rope_type")
        known = {key: value for key, value in known.items() if not key.startswith(ROPE) or key.endswith(kept)}
    values = {key: Value(value, True) for key, value in known.items() if key not in derived}
    values |= {key: Value(value) for key, value in flat.items() if value is not None or key not in derived}
    _work_out(values, derived)
    return {key: Value(_in_present_words(value), is_default) for key, (value, is_default) in values.items()}


def _renamed(stated: Mapping[str, Any], entry: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yields the stated values by their present keys. Of two for one key, the one that transformers takes is last."""
    renamed = {**_USUAL_RENAMES, **entry.get("renamed", {})}

    def rank(key: str) -> int:
        is_older_rope = key in renamed and key != "rope_scaling" and renamed[key][0].startswith(ROPE)
        return 0 if is_older_rope else 2 if key in renamed else 1

    for key in sorted(stated, key=rank):
        for name in renamed.get(key, [key]):
            for path, value in defaults.flattened({name: stated[key]}):
                if not path.startswith(ROPE):
                    yield path, value
                elif value not in (None, {}):
                    yield (path.removesuffix("type") + "rope_type" if path.endswith(".type") else path), value


def _in_present_words(value: Any) -> Any:
    """Returns a value alike for the versions' spellings of infinity, and for their names of the kinds of layer."""
    if not isinstance(value, list):
        return value
    items = (
        item.get("__float__", item) if isinstance(item, dict) else "Infinity" if item == math.inf else item
        for item in value
    )
    return [_LAYER_KINDS.get(item, item) if isinstance(item, str) else item for item in items]


def _work_out(values: dict[str, Value], derived: list[str]) -> None:
    """Adds the values that a class works out from others, and removes those that another key turns off."""

    def stated(key: str) -> Any:
        return values[key].value if key in values else None

    width, heads = stated("hidden_size"), stated("num_attention_heads")
    if type(width) is int and type(heads) is int and heads > 0 and "multi_query" not in values:
        for key, value in (("num_key_value_heads", heads), ("head_dim", width // heads)):
            if key in derived:
                values.setdefault(key, Value(value, True))
    if "num_decoder_layers" in derived and "num_layers" in values:
        values.setdefault("num_decoder_layers", Value(stated("num_layers"), True))
    if stated("use_sliding_window") is False:
        values["sliding_window"] = Value(None, True)
        values.pop("max_window_layers", None)
    if "scale_decoder_outputs" in derived:
        # For T5, transformers 5 always writes that the head is tied, and keeps what that meant under a new key.
        is_tied = values.pop("tie_word_embeddings", Value(True)).value
        values.setdefault("scale_decoder_outputs", Value(is_tied is not False, True))
    for key in [key for key in values if key.startswith(ROPE) and key.endswith(".rope_type")]:
        scope = key.removesuffix("rope_type")
        if stated(key) == "mrope":
            values[key] = Value("default")
        elif stated(key) in ("llama3", "yarn", "longrope"):
            original = stated("original_max_position_embeddings") or stated("max_position_embeddings")
            values.setdefault(f"{scope}original_max_position_embeddings", Value(original, True))
    if f"{ROPE}.rope_theta" in values:
        values.setdefault(f"{ROPE}.rope_type", Value("default", True))
        values.setdefault(f"{ROPE}.factor", Value(1, True))
        values.setdefault(f"{ROPE}.partial_rotary_factor", Value(1, True))


def moved_rope_keys(config: Mapping[str, Any]) -> Iterator[str]:
    """Yields a phrase for each value in `rope_parameters` that transformers 4 would replace by another."""
    for level in (config, *(inner for inner in config.values() if isinstance(inner, dict))):
        if not (stated := dict(defaults.flattened({ROPE: as_dict(level.get(ROPE))}))).keys() - {ROPE}:
            continue
        entry = defaults.entry("configs", level.get("model_type"))
        older = {"rope_theta": 10_000, "rope_scaling": None} if not entry else entry.get("older", {})
        for key, default in older.items():
            path = {**_USUAL_RENAMES, **entry.get("renamed", {})}[key][0]
            taken = level.get(key, default)
            if key != "rope_scaling" and stated.get(path, taken) != taken:
                yield f"{key} moved into {ROPE}, so it takes {_number(taken)} in place of {_number(stated[path])}"
            elif key == "rope_scaling" and not taken and stated.get(f"{path}.rope_type", "default") != "default":
                yield f"rope_scaling moved into {ROPE}, so it does not scale"


def _number(value: Any) -> str:
    return f"{value:,.10g}" if type(value) in (int, float) and abs(value) < 1e30 else "another value"
