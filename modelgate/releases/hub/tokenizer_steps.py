"""Applies a tokenizer's options, such as `do_lower_case`, to its normalizer and pre-tokenizer as transformers does."""

from collections.abc import Mapping
from typing import Any

from modelgate.core.language import SPACE_MARK
from modelgate.releases.hub.tokenizer_config import TokenizerConfig

STEPS = ("normalizer", "pre_tokenizer")
_BERT_OPTIONS = {
    "lowercase": "do_lower_case",
    "strip_accents": "strip_accents",
    "handle_chinese_chars": "tokenize_chinese_chars",
}


def with_options(stored: Mapping[str, Any], config: TokenizerConfig) -> dict[str, Any]:
    """Returns the two steps of a tokenizer with the options that its class takes."""
    return {name: _applied(stored.get(name), config) for name in STEPS}


def _applied(step: Any, config: TokenizerConfig, depth: int = 0) -> Any:
    if not isinstance(step, dict) or "pipeline" not in config.entry:
        return step
    prefix = config.option("add_prefix_space") if config.takes("add_prefix_space") else None
    match step.get("type"):
        case "Sequence" if depth < 2:
            key = "normalizers" if "normalizers" in step else "pretokenizers"
            inner = step.get(key)
            applied = (_applied(item, config, depth + 1) for item in inner) if isinstance(inner, list) else ()
            return {**step, key: [item for item in applied if item is not None]}
        case "BertNormalizer":
            taken = {field: config.option(key) for field, key in _BERT_OPTIONS.items() if config.takes(key)}
            return step | {
                field: value for field, value in taken.items() if isinstance(value, bool) or field == "strip_accents"
            }
        case "Lowercase" if config.takes("do_lower_case") and not config.option("do_lower_case"):
            return None
        case "ByteLevel" if isinstance(prefix, bool) and not depth:
            return {**step, "add_prefix_space": prefix}
        case "Metaspace" if prefix is False:
            return {
                "type": "Metaspace",
                "replacement": SPACE_MARK,
                "prepend_scheme": "never",
                "split": step.get("split", True),
            }
        case "Prepend" if prefix is False:
            return None
    return step


def lowers(step: Any) -> bool:
    """Says whether a normalizer turns capitals into small letters."""
    if not isinstance(step, dict):
        return False
    inner = step.get("normalizers")
    steps = [step, *(item for item in inner if isinstance(item, dict))] if isinstance(inner, list) else [step]
    return any(item.get("type") == "Lowercase" or item.get("lowercase") is True for item in steps)
