"""This module checks a tokenizer's ids, in each of its layouts, against the rows of the embedding."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.analysis.companions import text_of
from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.formats.common.protobuf.lazy import Message
from modelgate.releases.hub.folder import Folder

# The vocabulary files, in the order that loading prefers them.
VOCABULARIES = (
    *("tokenizer.json", "vocab.json", "vocab.txt"),
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"),
)
_ADDITIONS = ("added_tokens.json", "tokenizer_config.json")
_SPECIAL = ("pad_token", "eos_token", "bos_token", "unk_token")
_CRASHES = "the model fails on the first text that has such a token; call resize_token_embeddings before saving"


def ids(folder: Folder, name: str) -> Mapping[str, int]:
    """Returns each token's id. Raises ReadError."""
    if name.endswith(".model"):
        file = folder.file(name)
        # Under this name there may also be tiktoken's lines of text, which only custom code reads.
        pieces = Message.of(file).every(1) if file.head(1) == b"\n" else ()
        return {piece.text(1): at for at, piece in enumerate(pieces)}
    if name.endswith(".txt"):
        lines = text_of(folder.file(name)).rstrip("\r\n").split("\n")
        return {line.removesuffix("\r"): at for at, line in enumerate(lines)}
    stored = folder.json(name)
    if name == "tokenizer_config.json":
        added = _as(dict, stored.get("added_tokens_decoder")).items()
        return {_content(token): int(key) for key, token in added if key.isdecimal() and len(key) < 12}
    if name != "tokenizer.json":
        return _whole(stored)
    listed = _as(dict, stored.get("model")).get("vocab")
    found = (
        {str(_as(list, entry)[:1] and entry[0]): at for at, entry in enumerate(listed)}
        if isinstance(listed, list)
        else _whole(_as(dict, listed))
    )
    found.update(
        _whole({_content(token): _as(dict, token).get("id") for token in _as(list, stored.get("added_tokens"))})
    )
    return found


def _as(kind: type, value: Any) -> Any:
    return value if isinstance(value, kind) else kind()


def _content(token: Any) -> str:
    return str(token.get("content") if isinstance(token, dict) else token)


def _whole(stored: dict[str, Any]) -> dict[str, int]:
    if set(map(type, stored.values())) <= {int}:
        return stored
    return {token: token_id for token, token_id in stored.items() if type(token_id) is int}


def beyond(folder: Folder, table: str, rows: int) -> Iterator[Mismatch]:
    main = next((name for name in VOCABULARIES if name in folder.paths), None)
    known = {name: ids(folder, name) for name in (main, *_ADDITIONS) if name and name in folder.paths}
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
            if not any(_content(settings[key]) in own for own in known.values()):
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
