"""Reduces a tokenizer to what it does."""

import atexit
import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from modelgate.analysis.language import pruning, texts
from modelgate.analysis.language.stored import REFUSED, StoredTokenizer, Vocabulary
from modelgate.core import limits
from modelgate.core.child import Child, RefusedError, StoppedError
from modelgate.core.language import SPACE_MARK, Definition, Tokenizer

# One for each side of a comparison, so that both are built at once.
_workers = [Child("modelgate.analysis.language.tokenizer_worker", "Worker", {"RAYON_NUM_THREADS": "1"}) for _ in "ab"]
for _worker in _workers:
    atexit.register(_worker.close)
# The tokens that only keep a row of the embedding free for later use.
_PLACEHOLDER = re.compile(
    r"[<\[]\W?(\w*(reserved|unused|placeholder|dummy)\w*?|pad|special_|control_)\d+\w*\W?[>\]]", re.I
)


def is_placeholder(token: str) -> bool:
    return token[:1] in "<[" and _PLACEHOLDER.fullmatch(token) is not None


def special_tokens(tokenizer: Tokenizer) -> list[str]:
    """Returns a tokenizer's added tokens in the order of their ids, without the placeholders."""
    return sorted((token for token in tokenizer.added if not is_placeholder(token)), key=tokenizer.added.__getitem__)


def usual_texts(tokenizer: Tokenizer) -> list[str]:
    return [*texts.PORTABLE, *texts.DELICATE, *texts.for_tokens(special_tokens(tokenizer))]


def outline(tokenizer: Tokenizer) -> StoredTokenizer:
    """Returns what is known of a tokenizer without building it."""
    return StoredTokenizer(
        tokenizer.source,
        options=tokenizer.options,
        side_options={key: tuple(option) for key, option in tokenizer.side_options.items()},
        is_approximate=tokenizer.is_approximate,
        rebuilt_as=tokenizer.rebuilt_as,
        is_rebuilt=tokenizer.is_rebuilt,
    )


def encoded(
    tokenizer: Tokenizer, definition: Definition | None, wanted: Sequence[str], side: int = 0
) -> StoredTokenizer:
    """Builds a tokenizer, and returns it with the ids of the wanted texts, or with why it could not be run."""
    stored = outline(tokenizer)
    if definition is None:
        return replace(stored, not_run="only its own code can run it")

    def encode(text: str) -> Any:
        return _workers[side].call("encode", text, wanted, seconds=limits.TOKENIZER_SECONDS)

    try:
        found, around = encode(pruning.for_texts(definition, lambda text: encode(text)[0]))
    except RefusedError as error:
        return replace(stored, not_run=f"the tokenizers library refuses it ({error})")
    except StoppedError as error:
        return replace(stored, not_run=f"the tokenizers library {error}")
    spelled = (REFUSED if ids is None else " ".join(map(str, ids)) for ids in found)
    return replace(stored, encodings=dict(zip(wanted, spelled, strict=True)), around=tuple(map(tuple, around)))


def for_baseline(tokenizer: Tokenizer) -> StoredTokenizer:
    """Returns all that a later version is compared with."""
    definition = tokenizer.define() if tokenizer.define else None
    stored = encoded(tokenizer, definition, usual_texts(tokenizer))
    merges = merges_of(definition) if definition else []
    used = sorted({token_id for token, token_id in tokenizer.ids.items() if not is_placeholder(token)})
    size = max(tokenizer.ids.values(), default=-1) + 1
    gaps = zip((-1, *used), (*used, size), strict=True)
    spare = tuple((before + 1, after) for before, after in gaps if after > before + 1)
    added = {token: tokenizer.added[token] for token in special_tokens(tokenizer) if token in stored.encodings}
    vocabulary = Vocabulary(size, digest(tokenizer, set(used)), spare, added, len(merges), merges_digest(merges))
    return replace(stored, vocabulary=vocabulary)


def merges_of(definition: Definition) -> list[object]:
    model = definition.content.get("model")
    merges = model.get("merges") if isinstance(model, dict) else None
    return merges if isinstance(merges, list) else []


def spelled_merges(merges: list[object]) -> list[str]:
    """Returns each merge with a null character between its halves, whether the file has it as a pair or as one text."""
    return [
        "\0".join(map(str, merge)) if isinstance(merge, list) else str(merge).replace(" ", "\0") for merge in merges
    ]


def merges_digest(merges: list[object]) -> str | None:
    return hashlib.sha256(json.dumps(spelled_merges(merges)).encode()).hexdigest()[:16] if merges else None


def digest(tokenizer: Tokenizer, ids: Collection[int]) -> str:
    """Returns a digest of the tokens that have these ids."""
    pairs = sorted((token_id, comparable(token)) for token, token_id in tokenizer.ids.items() if token_id in ids)
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16]


def comparable(token: str) -> str:
    """Returns a token with SentencePiece's mark as a space, since llama.cpp's converter rewrites some of them so."""
    return token.replace(SPACE_MARK, " ")
