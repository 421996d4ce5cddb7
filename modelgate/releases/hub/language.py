"""The tokenizer, the chat templates and the stop tokens of a Hugging Face folder, as transformers finds them."""

import posixpath
from collections.abc import Collection
from functools import cached_property
from typing import Any

from modelgate.core.language import DEFAULT, OF_PROCESSOR, Language, Stops, Template, Templates, Tokenizer
from modelgate.releases import defaults
from modelgate.releases.hub import tokenizer, tower
from modelgate.releases.hub.files import MORE_TEMPLATES, TOKENIZER_FILES, VOCABULARIES
from modelgate.releases.hub.folder import Folder
from modelgate.releases.hub.tokenizer_config import LARGEST_ID, TOKENIZER_CONFIG, TokenizerConfig
from modelgate.releases.hub.vocabularies import as_list
from modelgate.releases.settings import as_dict

CONFIG, GENERATION, TEMPLATE = "config.json", "generation_config.json", "chat_template.jinja"
_STOP = "eos_token_id"


class HubLanguage(Language):
    tokenizer_stop = f"eos_token in {TOKENIZER_CONFIG}"

    def __init__(self, folder: Folder, *, only_embeds: bool = False) -> None:
        """`only_embeds` says that the model gives embeddings, whatever its class could generate."""
        self._folder, self.only_embeds = folder, only_embeds
        self._config = folder.json_or_empty(CONFIG)
        self.tokenizer_config = TokenizerConfig(folder, self._config)
        # Mistral's own loader, which `params.json` is for, takes its own tokenizer.
        names = ("tekken.json", *VOCABULARIES) if "params.json" in folder.paths else VOCABULARIES
        self.vocabulary_file = next((name for name in names if name in folder.paths), None)

    @property
    def has_tokenizer(self) -> bool:
        return self.vocabulary_file is not None

    @property
    def generates(self) -> bool:
        is_generative = tower.architecture(self._config).endswith((*tower.GENERATIVE, "WithLMHeadModel"))
        has_two_sides = tower.architecture(self._config).endswith("EncoderDecoderModel")
        return not self.only_embeds and (is_generative or has_two_sides or GENERATION in self._folder.paths)

    def tokenizer_parts(self) -> Collection[str]:
        return [self._folder.prefix + name for name in TOKENIZER_FILES]

    def tokenizer_keys(self) -> str:
        return self.tokenizer_config.class_name

    def tokenizer(self) -> Tokenizer | None:
        if (name := self.vocabulary_file) is None:
            return None
        # A damaged config must not pass for one without options.
        self._folder.json(TOKENIZER_CONFIG)
        return self._folder.once("tokenizer", lambda: tokenizer.of(self._folder, name, self.tokenizer_config))

    def templates(self) -> Templates | None:
        folder = self._folder
        by_name = {
            DEFAULT if name == TEMPLATE else posixpath.basename(name).removesuffix(".jinja"): Template(
                name, folder.text(name)
            )
            for name in folder.paths
            if name == TEMPLATE or name.startswith(f"{MORE_TEMPLATES}/")
        }
        of_processor = self._templates_in("chat_template.json") or (
            {} if by_name else self._templates_in("processor_config.json")
        )
        by_name = by_name or self._templates_in(TOKENIZER_CONFIG) or of_processor
        if DEFAULT in of_processor and DEFAULT in by_name and of_processor[DEFAULT].text != by_name[DEFAULT].text:
            by_name[OF_PROCESSOR] = of_processor[DEFAULT]
        return Templates(by_name, self.tokenizer_config.special_tokens) if by_name else None

    def _templates_in(self, name: str) -> dict[str, Template]:
        """Returns the templates under a JSON file's key `chat_template`: one text, or several by name."""
        stored = self._folder.json(name).get("chat_template")
        listed = {str(as_dict(entry).get("name")): as_dict(entry).get("template") for entry in as_list(stored)}
        by_name = {DEFAULT: stored} if isinstance(stored, str) else listed or as_dict(stored)
        return {key: Template(name, text) for key, text in by_name.items() if isinstance(text, str) and text}

    def _id_of(self, token: str) -> int | None:
        """Returns a special token's id. Where the config numbers it, a large vocabulary need not be read."""
        numbered = self.tokenizer_config.numbered_tokens.items()
        token_id = next((token_id for token_id, entry in numbered if entry["content"] == token), None)
        if token_id is None and (own := self.tokenizer()):
            return own.ids.get(token)
        return token_id

    def stops(self) -> Stops | None:
        return self._stops

    @cached_property
    def _stops(self) -> Stops | None:
        if self._config and not self.generates:
            return None
        others: dict[str, tuple[int, ...]] = {}
        ending = self.tokenizer_config.special_tokens.get("eos_token")
        if ending and (ending_id := self._id_of(ending)) is not None:
            others[self.tokenizer_stop] = (ending_id,)
        if not self.generates:
            # Beside an adapter or an export, the tokenizer is all that there is to go by.
            return Stops(self.tokenizer_stop, others[self.tokenizer_stop], is_partial=True) if others else None
        config = self._folder.json(CONFIG)
        levels = [config, *(as_dict(config.get(key)) for key in ("text_config", "llm_config", "decoder"))]
        stated = next(filter(None, (_ids(level.get(_STOP)) for level in levels)), ())
        if GENERATION not in self._folder.paths:
            ids = stated if any(_STOP in level for level in levels) else _default_stops(levels)
            return Stops(f"{_STOP} in {CONFIG}", ids, others, is_partial=not ids)
        generation = self._folder.json(GENERATION)
        others |= {f"{_STOP} in {CONFIG}": stated} if stated else {}
        # Qwen publishes its base models with the template of its chat models, and with greedy decoding.
        is_qwen_base = str(config.get("model_type")).startswith("qwen") and generation.get("do_sample") is False
        is_base_model = is_qwen_base and ending == "<|endoftext|>"
        return Stops(f"{_STOP} in {GENERATION}", _ids(generation.get(_STOP)), others, is_base_model=is_base_model)


def _ids(stated: Any) -> tuple[int, ...]:
    return tuple(
        item
        for item in (stated if isinstance(stated, list) else [stated])
        if type(item) is int and abs(item) < LARGEST_ID
    )


def _default_stops(levels: list[dict[str, Any]]) -> tuple[int, ...]:
    entries = (defaults.entry("configs", level.get("model_type")) for level in levels)
    return next(filter(None, (_ids(entry.get("defaults", {}).get(_STOP)) for entry in entries)), ())
