"""Compares two vocabularies. Tokens may be appended, and may take the place of a placeholder."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from modelgate.analysis.contract.token_lists import changed_tokens
from modelgate.analysis.language import encodings
from modelgate.analysis.language.encodings import comparable, is_placeholder
from modelgate.analysis.language.stored import Vocabulary
from modelgate.core import display
from modelgate.core.language import Tokenizer


class VocabularyChange(NamedTuple):
    # A phrase for each way in which an id means something else now.
    losses: list[str]
    # The tokens that are new, or that are now found before a text is split, by their ids.
    gained: dict[int, str]
    # Whether only T5's sentinels are lost, which no text has, and which llama.cpp's converter leaves out.
    is_minor: bool = False


def between(old: Tokenizer, new: Tokenizer) -> VocabularyChange:
    before, after = old.ids, new.ids
    gained = {token_id: token for token, token_id in new.added.items() if token not in old.added}
    moved, added = changed_tokens(before, after)
    fresh = {after[token]: token for token in added}
    lost = [
        token
        for token in moved
        if not is_placeholder(token) and comparable(token) != comparable(fresh.get(before[token], ""))
    ]
    groups = {
        "renumbered": [token for token in lost if token in after],
        "removed": [token for token in lost if token not in after],
    }
    respelled = {before[token] for token in moved if not is_placeholder(token)}
    gained |= {token_id: token for token_id, token in fresh.items() if token_id not in respelled}
    losses = [
        f"{display.plural(len(own), 'token')} {verb}: {display.listing(own)}" for verb, own in groups.items() if own
    ]
    return VocabularyChange(
        losses, gained, all(token.startswith("<extra_id_") and token not in after for token in lost)
    )


def since(old: Vocabulary, new: Tokenizer) -> VocabularyChange:
    """Compares a vocabulary with what a baseline keeps of the old one, which names only the special tokens."""
    used = {token_id for token_id in new.ids.values() if token_id < old.size}
    for start, end in (run for run in old.spare if len(run) == 2):
        used -= _between(start, end, used)
    gained = {token_id: token for token, token_id in new.ids.items() if token_id not in used}
    if encodings.digest(new, used) == old.digest:
        return VocabularyChange([], gained)
    moved = [token for token, token_id in old.added.items() if new.ids.get(token) != token_id]
    among = f", among them {display.listing(moved)}" if moved else ""
    return VocabularyChange([f"tokens renumbered or removed{among}"], gained)


def _between(start: int, end: int, ids: Collection[int]) -> set[int]:
    is_short = end - start < len(ids)
    return set(range(start, end)) if is_short else {token_id for token_id in ids if start <= token_id < end}


def with_other_merges(old: list[object], new: list[object], most: int) -> Iterator[str]:
    """Yields some of the tokens that two lists of merges make in another way, or at another rank."""
    # Merges that are appended make new tokens, and only those.
    if old == new[: len(old)]:
        return
    before, after = encodings.spelled_merges(old), encodings.spelled_merges(new)
    kept = set(after)
    changed = [merge for merge in before if merge not in kept]
    changed = changed or [was for was, now in zip(before, after, strict=False) if was != now]
    yield from (merge.replace("\0", "") for merge in changed[:: -(-len(changed) // most) or 1])
