"""The keys of the libraries' configs that are known not to change what a model computes. Every other key does."""

import re

# These say how a file was saved, or are compared as labels. No report shows them.
_INCIDENTAL = re.compile(
    r"_.*|.*_version|version|name_or_path|is_local|local_files_only|backend|id2label|label2id|num_labels"
    r"|processor_class|.*_file|return_dict|output_(attentions|hidden_states|past|scores|logits)|torchscript"
    r"|return_dict_in_generate|use_bfloat16|tf_legacy_loss|unsloth_.*"
)
# Defaults for `generate`, which a caller picks for each use.
SAMPLING = (
    r"do_sample|temperature|top_[hkp]|min_p|typical_p|(epsilon|eta)_cutoff|(min|max)_(length|new_tokens|time)"
    r"|num_(beams|beam_groups|return_sequences)|early_stopping|\w+_penalty|penalty_alpha|(encoder_)?no_repeat_ngram_size"
    r"|remove_invalid_values|renormalize_logits|guidance_scale|low_memory|task_specific_params"
)
_PRECISION = r"(\w+_)?dtype|force_upcast|pretraining_tp|use_exllama|exllama_config"
_CACHING = r"use_cache|cache_\w+|max_cache_len|chunk_size_feed_forward|attn_implementation|use_flash_att\w+|\w+_plan"
_TRAINING = (
    r"\w*(dropout|drop_path|layerdrop|pdrop|drop_rate)\w*|\w+_drop|initializer_\w+|init_\w+|\w+_init_(std|range|value)"
    r"|gradient_checkpointing\w*|finetuning_task|\w*loss_(coef|coefficient|weight|reduction|type|alpha|factor)"
    r"|(router_)?jitter_noise|output_router_logits|ctc_zero_infinity|apply_spec_augment"
    r"|mask_(time|feature|channel)_\w+|label_smoothing\w*|ignore_index|inference_mode"
)
_NAMES = r"model_name|description|license|tag|url|hf_hub_id|origin_url|paper_\w+"
# Other rules judge these: the sizes against the weights, and the stop tokens against the base's.
_JUDGED_ELSEWHERE = r"vocab_size|eos_token_id|tokenizer_class"
_HARMLESS = re.compile("|".join((SAMPLING, _PRECISION, _CACHING, _TRAINING, _NAMES, _JUDGED_ELSEWHERE)))
# The only keys with a leading underscore that a library acts on.
_ACTED_ON = ("_class_name", "_remove_final_layer_norm")
# These two act outside training too.
_ALWAYS_ON = ("token_dropout", "speech_decoder_prenet_dropout")


def is_incidental(key: str) -> bool:
    """Says whether a dotted key is, or lies under, one that only tells how its file was saved."""
    parts = key.split(".")
    return key.startswith("transformers.js_config") or any(
        part not in _ACTED_ON and _INCIDENTAL.fullmatch(part) for part in parts
    )


def is_harmless(key: str) -> bool:
    """Says whether a dotted key is, or lies under, one whose change does not alter what the weights compute."""
    return any(_HARMLESS.fullmatch(part) and part not in _ALWAYS_ON for part in key.split("."))
