"""The settings of a Hugging Face folder: its config, its generation config, its tokenizer's and its processors'."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from modelgate.core import settings as meanings
from modelgate.core.settings import Setting, Settings, spelled
from modelgate.releases import defaults, harmless
from modelgate.releases.hub import config as configs
from modelgate.releases.hub import processors
from modelgate.releases.hub.folder import Folder
from modelgate.releases.hub.language import CONFIG, GENERATION, TEMPLATE, HubLanguage
from modelgate.releases.hub.tokenizer_config import OPTIONS, TOKENIZER_CONFIG, TokenizerConfig
from modelgate.releases.settings import Value, effective, settings_of

# These only keep tokens from being sampled, and a re-save by transformers 4 may replace them by the config's.
_SUPPRESSING = ("suppress_tokens", "begin_suppress_tokens", "bad_words_ids")
# Older configs hold these, and transformers moves them to `generation_config.json`.
_FOR_GENERATION = (
    *("decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id", "forced_decoder_ids"),
    *_SUPPRESSING,
)
_MEANINGS = {
    "max_position_embeddings": meanings.CONTEXT,
    "n_positions": meanings.CONTEXT,
    "rope_parameters.rope_theta": meanings.ROPE_BASE,
    "rope_parameters.full_attention.rope_theta": meanings.ROPE_BASE,
    "rope_parameters.rope_type": meanings.ROPE_TYPE,
    "rope_parameters.factor": meanings.ROPE_FACTOR,
    "rms_norm_eps": meanings.NORM_EPSILON,
}
# Other formats state these kinds of scaling by the same name and factor. The rest become tensors there.
_STATED_ALIKE = ("default", "linear", "yarn")
# transformers writes a far larger number for no limit.
_LONGEST_LIMIT = 10**12
_QUANTIZED = "quantization_config.quant_method"
MAX_LENGTH = "tokenizer.model_max_length"
# `tokenizer-change` and `prompt-change` judge these by what they do, or they only bear on decoding.
_BY_EFFECT = (
    *OPTIONS,
    "clean_up_tokenization_spaces",
    "model_input_names",
    "errors",
    "trim_offsets",
)
# These are lists of tokens and templates, or what the last call happened to pass.
_NOT_SETTINGS = re.compile(
    r"added_tokens_decoder|\w*special_tokens(_map)?|(?!add_)\w+_token|chat_template|max_len(gth)?|stride|auto_map"
    r"|tokenizer_class|truncation_strategy|pad_to_multiple_of|pad_token_type_id|sp_model_kwargs"
)


def of(folder: Folder, language: HubLanguage, *, has_graph: bool, has_own_head: bool = False) -> Settings:
    config = folder.json_or_empty(CONFIG)
    by_key = dict(_of_config(folder, config, generates=language.generates))
    if not has_own_head:
        # Tying a head that is not stored apart changes nothing, and `config-mismatch` finds one that is then missing.
        tying = (key for key in by_key if key.endswith("tie_word_embeddings"))
        by_key |= {key: replace(by_key[key], kind="harmless") for key in tying}
    if language.only_embeds and "architectures" in by_key:
        # sentence-transformers loads the base model, whatever head the config names.
        by_key["architectures"] = replace(by_key["architectures"], kind="harmless")
    # A cross-encoder's activation has had three places, and newer versions keep it in a file of their own.
    for key in by_key.keys() & {"sbert_ce_default_activation_function", "sentence_transformers.activation_fn"}:
        by_key["activation_fn"] = by_key.pop(key)
    if has_graph:
        # A graph has its architecture built in, and only some runtimes read the config beside it.
        by_key = {key: replace(setting, is_doubtful=setting.kind == "function") for key, setting in by_key.items()}
    by_key |= _of_generation(folder, config, generates=language.generates)
    context = next((setting.value for setting in by_key.values() if setting.meaning == meanings.CONTEXT), None)
    by_key |= _of_tokenizer(folder, language, int(context) if context and context.isdecimal() else None)
    by_key |= processors.settings(folder)
    by_key |= settings_of(effective(folder.json_or_empty("params.json"), {}), "params.json")
    library = "diffusers" if "_diffusers_version" in config else "transformers"
    version = config.get("_diffusers_version") or config.get("transformers_version")
    return Settings(by_key, f"{library} {version}"[:60] if version else None, _newer_places(folder, config))


def _of_config(folder: Folder, config: Mapping[str, Any], *, generates: bool) -> Iterator[tuple[str, Setting]]:
    if "model_type" not in config and "architectures" not in config:
        values = effective(
            config, defaults.entry("diffusers", config["_class_name"]) if "_class_name" in config else {}
        )
        for key, setting in settings_of(values, CONFIG):
            # timm keeps its preprocessing here.
            is_timm = key.startswith("pretrained_cfg.") and setting.kind == "function"
            yield key, replace(setting, kind="preprocessing") if is_timm else setting
        return
    # Packed weights load only with this key, so its loss is a change of value.
    values = {_QUANTIZED: Value(None, True), **configs.effective(config)}
    scaling = next((value.value for key, value in values.items() if _meaning(key) == meanings.ROPE_TYPE), None)
    for key, setting in settings_of(values, CONFIG):
        name, meaning = key.rpartition(".")[2], _meaning(key)
        if meaning == meanings.ROPE_BASE and scaling == "dynamic":
            # A converter may fold this scaling into the base.
            meaning = None
        if name in _FOR_GENERATION or re.fullmatch(harmless.SAMPLING, name):
            continue
        if meaning and (meaning not in (meanings.ROPE_TYPE, meanings.ROPE_FACTOR) or scaling in _STATED_ALIKE):
            setting = replace(setting, meaning=meaning)
        if name == "pad_token_id" and generates:
            setting = replace(setting, kind="harmless")
        elif name == "eos_token_id" and not generates:
            # A classifier may pool at this token.
            setting = replace(setting, kind="function")
        is_doubtful = name == "architectures" or key.startswith("auto_map")
        may_be_introduced = name.endswith("_token_id") or name in ("architectures", "quant_method")
        # A trainer writes this down, and a pipeline takes it without being told. For several labels it takes a sigmoid.
        may_be_introduced |= name == "problem_type" and "multi_label" not in setting.value
        yield key, replace(setting, is_doubtful=is_doubtful, may_be_introduced=may_be_introduced)


def _meaning(key: str) -> str | None:
    return _MEANINGS.get(key.removeprefix("text_config."))


def _of_generation(folder: Folder, config: Mapping[str, Any], *, generates: bool) -> Iterator[tuple[str, Setting]]:
    if not generates:
        return
    known: dict[str, Any] = dict.fromkeys((*_FOR_GENERATION, "stop_strings"))
    if GENERATION in folder.paths:
        source, stated = GENERATION, folder.json_or_empty(GENERATION)
    else:
        source, stated = (
            CONFIG,
            {key: config[key] for key in config if key in known or re.fullmatch(harmless.SAMPLING, key)},
        )
        inherited = {key: value.value for key, value in configs.effective(config).items() if value.value is not None}
        known |= {key: inherited.get(key, inherited.get(f"decoder.{key}")) for key in _FOR_GENERATION}
    for key, setting in settings_of(effective(stated, {"defaults": known}), source):
        is_unused = key in ("pad_token_id", "bos_token_id")
        setting = replace(setting, may_be_introduced=key == "stop_strings", is_doubtful=key in _SUPPRESSING)
        yield f"generation.{key}", replace(setting, kind="harmless") if is_unused else setting


def length_limit(tokenizer: TokenizerConfig) -> int | None:
    """Returns the most tokens that a tokenizer keeps when it is asked to truncate."""
    limit = tokenizer.stated.get("model_max_length", tokenizer.stated.get("max_len"))
    return int(limit) if isinstance(limit, int | float) and 0 < limit < _LONGEST_LIMIT else None


def _of_tokenizer(folder: Folder, language: HubLanguage, context: int | None) -> Iterator[tuple[str, Setting]]:
    if not language.has_tokenizer:
        return
    tokenizer, source = language.tokenizer_config, folder.prefix + TOKENIZER_CONFIG
    stated = {key: value for key, value in tokenizer.stated.items() if not _NOT_SETTINGS.fullmatch(key)}
    known = {"padding_side": tokenizer.option("padding_side") or "right", "truncation_side": "right"}
    values = effective(stated, {"defaults": known | {"split_special_tokens": False}})
    values |= {key: Value(token) for key, token in tokenizer.special_tokens.items()}
    for key, setting in settings_of(values, source, kind="preprocessing"):
        # Padding is masked, and a decoder's trainer and server each set their own side.
        is_judged = (
            key in _BY_EFFECT or key in tokenizer.special_tokens or (key == "padding_side" and language.generates)
        )
        # A diffusion pipeline, whose tokenizer has a folder of its own, does not mask its padding.
        is_judged &= not (key == "pad_token" and bool(folder.prefix))
        # Each version of transformers drops the keys that it has no use for.
        setting = replace(setting, is_default=True)
        yield f"tokenizer.{key}", replace(setting, kind="harmless") if is_judged else setting
    if template := tokenizer.stated.get("chat_template"):
        # The report names the edit, and `prompt-change` judges it.
        text = spelled(template)
        digest = hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]
        yield "tokenizer.chat_template", Setting(f'"{len(text):,} characters ({digest})"', source, "harmless", True)
    limit = length_limit(tokenizer)
    # Some models keep two positions for themselves.
    is_the_models = bool(limit and context and limit >= context - 2)
    yield MAX_LENGTH, Setting(spelled(limit), source, "preprocessing", is_default=True, may_be_introduced=is_the_models)


def of_tokenizer(folder: Folder, language: HubLanguage) -> Settings:
    """Returns the settings of a tokenizer that has a folder of its own."""
    return Settings(dict(_of_tokenizer(folder, language, None)))


def _newer_places(folder: Folder, config: Mapping[str, Any]) -> dict[str, str]:
    places = dict.fromkeys(configs.moved_rope_keys(config), "transformers 5.0")
    if TEMPLATE in folder.paths and "chat_template" not in folder.json_or_empty(TOKENIZER_CONFIG):
        places[f"the chat template moved into {TEMPLATE}"] = "transformers 4.47"
    is_nested = any(source == processors.COMBINED for source, _ in processors.sections(folder).values())
    if is_nested and processors.SINGLE not in folder.paths:
        places[f"the processor moved into {processors.COMBINED}"] = "transformers 4.56"
    return places
