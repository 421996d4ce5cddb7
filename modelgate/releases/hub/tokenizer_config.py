"""What transformers makes of the files around a vocabulary: the tokenizer's class, options and special tokens."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from modelgate.releases import defaults
from modelgate.releases.hub.folder import Folder
from modelgate.releases.settings import as_dict

TOKENIZER_CONFIG = "tokenizer_config.json"
LARGEST_ID = 2**63
# The keys that change how a text is split.
OPTIONS = (
    *("do_lower_case", "strip_accents", "tokenize_chinese_chars", "add_prefix_space", "legacy"),
    *("add_bos_token", "add_eos_token", "keep_accents", "remove_space", "extra_ids"),
)


def content_of(token: Any) -> str:
    """Returns the text of a token, which a config gives alone or in an object with its flags."""
    return str(token.get("content") if isinstance(token, dict) else token)


class TokenizerConfig:
    def __init__(self, folder: Folder, config: Mapping[str, Any]) -> None:
        self._folder, self._config = folder, config

    @cached_property
    def stated(self) -> Mapping[str, Any]:
        stated = self._folder.json_or_empty(TOKENIZER_CONFIG)
        # transformers reads the older file only beside an older config.
        is_older = "added_tokens_decoder" not in stated
        return stated | self._folder.json_or_empty("special_tokens_map.json") if is_older else stated

    @cached_property
    def class_name(self) -> str:
        name = self.stated.get("tokenizer_class") or self._config.get("tokenizer_class")
        name = name or defaults.entry("tokenizers", "").get(str(self._config.get("model_type")), "")
        return str(name).removesuffix("Fast")

    @cached_property
    def entry(self) -> Mapping[str, Any]:
        """The class's defaults and steps. It is empty for a class with its own code, or with no steps of its own."""
        has_own_code = "auto_map" in self.stated
        return defaults.entry("tokenizers", self.class_name) if self.class_name and not has_own_code else {}

    def takes(self, key: str) -> bool:
        return key in self.entry.get("defaults", ())

    def option(self, key: str) -> Any:
        return self.stated.get(key, self.entry.get("defaults", {}).get(key))

    @cached_property
    def special_tokens(self) -> Mapping[str, str]:
        """The text of each special token that has a key, such as `bos_token`."""
        named = {**self.entry.get("defaults", {}), **self.stated, **as_dict(self.stated.get("extra_special_tokens"))}
        tokens = {
            key: token for key, token in named.items() if key.endswith("_token") and isinstance(token, str | dict)
        }
        return {key: content_of(token) for key, token in tokens.items() if token}

    @cached_property
    def unnamed_tokens(self) -> list[str]:
        """The special tokens that are only listed."""
        lists = (self.stated.get(key) for key in ("additional_special_tokens", "extra_special_tokens"))
        return [content_of(token) for listed in lists if isinstance(listed, list) for token in listed]

    @cached_property
    def numbered_tokens(self) -> Mapping[int, Mapping[str, Any]]:
        """The added tokens that the config, or else `added_tokens.json`, gives an id, each with its flags."""
        if "added_tokens_decoder" in self.stated:
            listed = as_dict(self.stated["added_tokens_decoder"]).items()
            found = {int(key): token for key, token in listed if key.isdecimal() and len(key) < 12}
            return {token_id: {**as_dict(token), "content": content_of(token)} for token_id, token in found.items()}
        special = {*self.special_tokens.values(), *self.unnamed_tokens}
        return {
            token_id: {"content": token, "special": token in special, "normalized": token not in special}
            for token, token_id in self._folder.json_or_empty("added_tokens.json").items()
            if type(token_id) is int and abs(token_id) < LARGEST_ID
        }
