"""Runs the `tokenizers` library. A tokenizer's regular expressions are untrusted, so it has a process of its own."""

from collections.abc import Sequence
from typing import Any

import tokenizers

from modelgate.core import limits
from modelgate.core.child import RefusedError, limit_memory


class Worker:
    def __init__(self) -> None:
        limit_memory(limits.TOKENIZER_MEMORY_BYTES)
        self._last: Any = None

    def encode(self, definition: str, texts: Sequence[str]) -> tuple[list[list[int] | None], list[list[int]]]:
        """Returns the ids of each text without special tokens, and the ids that go around one text and around two."""
        try:
            tokenizer: Any = tokenizers.Tokenizer.from_str(definition)
            # From version 1 on, the library encodes with a compiled tokenizer.
            is_compiled = hasattr(tokenizer, "compile")
            tokenizer = tokenizer.compile() if is_compiled else tokenizer
            pair = tokenizer.encode(("", "")) if is_compiled else tokenizer.encode("", "")
            around = [list(tokenizer.encode("").ids), list(pair.ids), list(pair.type_ids)]
        # A panic in the library is no `Exception`.
        except BaseException as error:
            raise RefusedError(str(error)[:300]) from None
        # Freeing it takes a tenth of the time of building it, and the process is ended without that.
        self._last = tokenizer
        return [_ids(tokenizer, text) for text in texts], around


def _ids(tokenizer: Any, text: str) -> list[int] | None:
    try:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)
    except BaseException:
        return None
