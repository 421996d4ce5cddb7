"""Cuts a large BPE tokenizer down to the tokens that some texts can give, which is far quicker to build.

A merge only ever joins two neighbours into a longer piece of the text. So the ids are those of the whole tokenizer.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from modelgate.core.language import Definition

# Below this many tokens, building the whole is as quick.
_LEAST_TOKENS = 5000
# Given a definition, returns the ids of each text.
Encode = Callable[[str], Sequence[Sequence[int] | None]]


def for_texts(definition: Definition, encode: Encode) -> str:
    """Returns the JSON of a tokenizer that gives the texts of `encode` the same ids as this one."""
    content, model = definition.content, definition.content.get("model")
    if _is_plain_bpe(model):
        try:
            return _pruned(content, content["model"], encode)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            # The library says what is malformed.
            pass
    return definition.text or json.dumps(content)


def _is_plain_bpe(model: Any) -> bool:
    """Says whether a model is a large BPE whose tokens are spelled as they stand in a text, with no affix."""
    if not (isinstance(model, dict) and isinstance(model.get("vocab"), dict) and isinstance(model.get("merges"), list)):
        return False
    has_affix = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    return not has_affix and len(model["vocab"]) >= _LEAST_TOKENS


def _pruned(content: Mapping[str, Any], model: Mapping[str, Any], encode: Encode) -> str:
    vocabulary: Mapping[str, int] = model["vocab"]
    merges = model["merges"]
    merges = [merge.split(" ") for merge in merges] if merges and isinstance(merges[0], str) else merges
    needed = chain(chain.from_iterable(merges), map("".join, merges))
    if set(map(len, merges)) - {2} or not all(map(vocabulary.__contains__, needed)):
        raise ValueError("a merge has an unknown token")
    # The library numbers an added token by the size of the vocabulary, unless it finds it there.
    added = {
        entry["content"]: vocabulary.get(entry["content"], entry["id"]) for entry in content.get("added_tokens") or ()
    }
    fallbacks = (str(model.get("unk_token")), *(f"<0x{byte:02X}>" for byte in range(256)))
    base = {token: token_id for token, token_id in vocabulary.items() if len(token) == 1}
    base |= {token: vocabulary[token] for token in fallbacks if token in vocabulary} | added

    def spelled(tokens: Mapping[str, int], merges: Sequence[Any]) -> str:
        return json.dumps({**content, "model": {**model, "vocab": tokens, "merges": merges}})

    # With no merges, the tokens spell out each text as the normalizer and the pre-tokenizer leave it.
    names = {token_id: token for token, token_id in base.items()}
    seen = "\n".join("".join(names[token_id] for token_id in ids or ()) for ids in encode(spelled(base, [])))
    pairs = {seen[at : at + 2] for at in range(len(seen))}
    kept = {token: token_id for token, token_id in vocabulary.items() if token[-2:] in pairs and token in seen}
    kept |= base
    return spelled(
        kept, [merge for merge in merges if merge[0] in kept and merge[1] in kept and "".join(merge) in kept]
    )
