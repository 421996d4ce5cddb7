"""Reads the ids of the tokens from each kind of vocabulary file."""

import base64
from collections.abc import Mapping
from typing import Any

from modelgate.core import limits
from modelgate.core.errors import ReadError
from modelgate.core.language import byte_characters
from modelgate.formats.common.parsing import text
from modelgate.releases.hub.folder import Folder
from modelgate.releases.hub.tokenizer_config import LARGEST_ID, content_of
from modelgate.releases.settings import as_dict

_REMEDY = "Restore it."
# What the first ids stand for in a `tekken.json` that does not list its special tokens.
_TEKKEN_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
).split()


def ids(folder: Folder, name: str) -> Mapping[str, int]:
    """Returns each token's id, as one file has it. Raises ReadError."""
    return folder.once(("ids", name), lambda: _read(folder, name))


def _read(folder: Folder, name: str) -> Mapping[str, int]:
    if name.endswith((".model", ".bin")):
        if model := sentencepiece(folder, name):
            return {text(piece.text): at for at, piece in enumerate(model.pieces)}
        return _tiktoken(folder, name) if name.endswith(".model") else {}
    if name.endswith(".txt"):
        lines = folder.text(name).rstrip("\r\n").split("\n")
        return {line.removesuffix("\r"): at for at, line in enumerate(lines)}
    stored = folder.json(name)
    if name == "tokenizer_config.json":
        added = as_dict(stored.get("added_tokens_decoder")).items()
        return {content_of(token): int(key) for key, token in added if key.isdecimal() and len(key) < 12}
    if name == "tekken.json":
        return _tekken(folder, stored)
    if name != "tokenizer.json":
        return _whole(stored)
    listed = as_dict(stored.get("model")).get("vocab")
    if isinstance(listed, list):
        found = {str(as_list(entry)[:1] and entry[0]): at for at, entry in enumerate(listed)}
    else:
        found = _whole(as_dict(listed))
    return {**found, **added_in(stored)}


def added_in(stored: Mapping[str, Any]) -> dict[str, int]:
    """Returns the added tokens of a parsed `tokenizer.json`."""
    return _whole({content_of(token): as_dict(token).get("id") for token in as_list(stored.get("added_tokens"))})


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _whole(stored: dict[str, Any]) -> dict[str, int]:
    """Returns the entries whose value can be an id."""
    if set(map(type, stored.values())) <= {int} and max(map(abs, stored.values()), default=0) < LARGEST_ID:
        return stored
    return {
        token: token_id for token, token_id in stored.items() if type(token_id) is int and abs(token_id) < LARGEST_ID
    }


def sentencepiece(folder: Folder, name: str) -> Any:
    """Returns a parsed SentencePiece model, or None for a file of another kind under its name. Raises ReadError."""

    def parse() -> Any:
        from google.protobuf.message import DecodeError

        from modelgate.formats.common.protobuf.schema import message_class

        file = folder.file(name)
        if name.endswith(".bin") or file.head(1) != b"\n":
            return None
        limits.require_within(file.path, "bytes", file.size, limits.COMPANION_BYTES // 4)
        try:
            return message_class("common/protobuf/sentencepiece", "Model").FromString(file.head(file.size))
        except DecodeError as error:
            raise ReadError(file.path, "it is a truncated or damaged SentencePiece model", _REMEDY) from error

    return folder.once(("sentencepiece", name), parse)


def _byte_level(encoded: str) -> str:
    return base64.b64decode(encoded, validate=True).decode("latin-1").translate(byte_characters())


def _tiktoken(folder: Folder, name: str) -> dict[str, int]:
    """Returns the ranks of a tiktoken file, and nothing for any other file, which only custom code reads."""
    file = folder.file(name)
    limits.require_within(file.path, "bytes", file.size, limits.COMPANION_BYTES)
    try:
        words = file.head(file.size).decode("ascii").split()
        return dict(zip(map(_byte_level, words[::2]), map(int, words[1::2]), strict=True))
    except ValueError:
        return {}


def tekken_special_tokens(stored: Mapping[str, Any]) -> list[str]:
    count = as_dict(stored.get("config")).get("default_num_special_tokens")
    listed = [str(as_dict(token).get("token_str")) for token in as_list(stored.get("special_tokens"))] or _TEKKEN_TOKENS
    spare = range(len(listed), min(count, limits.TENSORS) if type(count) is int else 0)
    return [*listed, *(f"<SPECIAL_{token_id}>" for token_id in spare)]


def _tekken(folder: Folder, stored: Mapping[str, Any]) -> dict[str, int]:
    special = tekken_special_tokens(stored)
    try:
        used = stored["vocab"][: stored["config"]["default_vocab_size"] - len(special)]
        tokens = [*special, *(_byte_level(token["token_bytes"]) for token in used)]
    except (KeyError, TypeError, ValueError) as error:
        raise ReadError(folder.paths["tekken.json"], "it is not a Tekken tokenizer", _REMEDY) from error
    return dict(zip(tokens, range(len(tokens)), strict=True))
