"""This module checks a tokenizer, in each of its layouts, against the embedding and the config."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.releases.hub import tokenizer_steps, vocabularies
from modelgate.releases.hub.files import VOCABULARIES
from modelgate.releases.hub.folder import Folder
from modelgate.releases.hub.language import HubLanguage
from modelgate.releases.hub.tokenizer_config import TOKENIZER_CONFIG, content_of

_ADDITIONS = ("added_tokens.json", TOKENIZER_CONFIG)
_SPECIAL = ("pad_token", "eos_token", "bos_token", "unk_token")
_CRASHES = "the model fails on the first text that has such a token; call resize_token_embeddings before saving"
# An uncased vocabulary has hardly a word with a capital, and a cased one has them by the thousand.
_LEAST_CAPITALIZED = 0.02


def beyond(folder: Folder, table: str, rows: int) -> Iterator[Mismatch]:
    """Yields the tokens whose ids lie past the embedding's rows."""
    main = next((name for name in VOCABULARIES if name in folder.paths), None)
    known = {name: vocabularies.ids(folder, name) for name in (main, *_ADDITIONS) if name and name in folder.paths}
    highest = {name: max(own.values(), default=-1) for name, own in known.items()}
    for name in (name for name in known if highest[name] >= rows):
        over = sorted(
            (token for token, token_id in known[name].items() if token_id >= rows), key=known[name].__getitem__
        )
        # A text-only release may keep the placeholder for images, and a fine-tuned one its mask. No text gives them.
        if highest[name] > rows or not re.search("image|mask", over[0], re.IGNORECASE):
            message = f"{name} has ids up to {highest[name]:,} ({display.listing(over)}), but {table} has {rows:,} rows"
            yield Mismatch(name, message, _CRASHES)
            return
    if main and not main.endswith(".model") and (free := max(highest.values()) + 1) == rows:
        settings = folder.json("tokenizer_config.json")
        for key in (key for key in _SPECIAL if settings.get(key)):
            if not any(content_of(settings[key]) in own for own in known.values()):
                message = f"the {key} of tokenizer_config.json is in no vocabulary, so it gets the id {free:,}"
                yield Mismatch(key, f"{message}, but {table} has {rows:,} rows", _CRASHES)


def special_ids(
    source: str, stated: Mapping[str, Any], keys: Mapping[str, str], table: str, rows: int
) -> Iterator[Mismatch]:
    """Yields the special token ids that lie past the embedding's rows. `keys` has, for each key, the consequence."""
    for key, effect in keys.items():
        listed = stated.get(key) if isinstance(stated.get(key), list) else [stated.get(key)]
        if over := [token_id for token_id in listed or () if type(token_id) is int and token_id >= rows]:
            yield Mismatch(key, f"{key} is {over[0]:,} in {source}, but {table} has {rows:,} rows", effect)


def lowered(folder: Folder, language: HubLanguage) -> Iterator[Mismatch]:
    """Yields a fault if `do_lower_case` keeps a cased vocabulary's words from ever being found."""
    config = language.tokenizer_config
    if not (language.vocabulary_file and config.takes("do_lower_case") and config.option("do_lower_case")):
        return
    steps = folder.json("tokenizer.json") or config.entry.get("pipeline", {})
    if not tokenizer_steps.lowers(tokenizer_steps.with_options(steps, config)["normalizer"]):
        return
    tokens = vocabularies.ids(folder, language.vocabulary_file)
    capitalized = [token for token in tokens if token.istitle() and token.isalpha() and token[1:]]
    if len(capitalized) > _LEAST_CAPITALIZED * len(tokens):
        cause = "is true" if "do_lower_case" in config.stated else f"is true, since no {TOKENIZER_CONFIG} sets it"
        found = f"{display.plural(len(capitalized), 'word')} with a capital ({display.listing(capitalized)})"
        effect = "every text is lowered, so those tokens are never used; set do_lower_case to false"
        yield Mismatch("do_lower_case", f"do_lower_case {cause}, but {language.vocabulary_file} has {found}", effect)


def contradicted_stops(language: HubLanguage) -> Iterator[Mismatch]:
    """Yields a fault if generation does not stop on the token with which the tokenizer ends a text."""
    stops, ending = language.stops(), language.tokenizer_config.special_tokens.get("eos_token")
    ending_ids = stops.others.get(language.tokenizer_stop, ()) if stops else ()
    if not (stops and stops.ids and ending and ending_ids) or ending_ids[0] in stops.ids:
        return
    templates = language.templates()
    sources = [template.text for template in templates.by_name.values()] if templates else []
    # Where a template writes that token, `chat-template` says what follows.
    if not any(ending in source or "eos_token" in source for source in sources):
        stated = f"{stops.source} is {', '.join(map(str, stops.ids))}"
        message = f"{stated}, but the tokenizer's eos_token {ending} has the id {ending_ids[0]:,}"
        effect = "a model that was trained to end on that token does not stop"
        yield Mismatch("eos_token_id", message, effect, doubtful=bool(sources))
