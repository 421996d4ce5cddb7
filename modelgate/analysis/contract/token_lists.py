"""Finds the tokens in which two vocabularies differ."""

from collections.abc import Mapping
from itertools import islice
from operator import eq


def changed_tokens(old: Mapping[str, int], new: Mapping[str, int]) -> tuple[list[str], list[str]]:
    """Returns the old tokens that have another id or none, and the tokens that are new."""
    # Tokens are mostly appended, and walking both in order is far quicker than looking each one up.
    if len(old) <= len(new) and all(map(eq, old.items(), new.items())):
        return [], list(islice(new, len(old), None))
    moved = [token for token, token_id in old.items() if new.get(token) != token_id]
    return moved, [token for token in new if token not in old]
