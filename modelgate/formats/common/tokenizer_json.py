"""Writes a tokenizer in the JSON of the `tokenizers` library, for the files that keep one in another form."""

import base64
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from modelgate.core.language import SPACE_MARK, Definition

Step = dict[str, Any]
# The types of token, as SentencePiece numbers them and GGUF after it.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4


def definition(
    model: Step,
    steps: Mapping[str, Any],
    added: Iterable[Step],
    around: Sequence[str],
    named: Mapping[str, tuple[str, int]],
) -> Definition:
    """Assembles a tokenizer from its model, its normalizer and pre-tokenizer, and its added tokens.

    `around` is the form of one text and of a pair, as in `bos A sep B:1`. `named` has the token and id of each word.
    """
    forms = [[piece for word in form.split() if (piece := _piece(word, named))] for form in around]
    special = {name: {"id": name, "ids": [token_id], "tokens": [token]} for name, (token, token_id) in named.items()}
    processor = {"type": "TemplateProcessing", "single": forms[0], "pair": forms[1], "special_tokens": special}
    content = {"version": "1.0", "normalizer": None, "pre_tokenizer": None, **steps, "post_processor": processor}
    return Definition({**content, "added_tokens": sorted(added, key=lambda token: token["id"]), "model": model})


def _piece(word: str, named: Collection[str]) -> Step | None:
    name, _, segment = word.partition(":")
    kind = "Sequence" if name in ("A", "B") else "SpecialToken" if name in named else None
    return {kind: {"id": name, "type_id": int(segment == "1")}} if kind else None


def added_token(content: str, token_id: int, flags: Mapping[str, Any]) -> Step:
    """Returns the entry of an added token. A flag that is not given is off, but for `special`."""
    off = {flag: bool(flags.get(flag)) for flag in ("single_word", "lstrip", "rstrip", "normalized")}
    return {"id": token_id, "content": content, **off, "special": bool(flags.get("special", True))}


def word_pieces(ids: Mapping[str, int], unknown: str) -> Step:
    options = {"unk_token": unknown, "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {"type": "WordPiece", **options, "vocab": ids}


def merges_by_score(scores: Mapping[str, float]) -> list[list[str]]:
    """Returns the merges of a tokenizer that always joins the two neighbours whose union scores highest."""
    merges = []
    for token in sorted(scores, key=scores.__getitem__, reverse=True):
        # No real token is longer, and the work grows with the square of the length.
        for cut in range(1, min(len(token), 256)):
            if token[:cut] in scores and token[cut:] in scores:
                merges.append([token[:cut], token[cut:]])
    return merges


def split(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def byte_level(patterns: Iterable[str]) -> Step:
    """Returns a pre-tokenizer that splits by each pattern in turn, and then spells each byte as a character."""
    as_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
    return {"type": "Sequence", "pretokenizers": [*map(split, patterns), as_bytes]}


def sentencepiece_normalizer(character_map: bytes, *, adds_prefix: bool, trims_spaces: bool) -> Step:
    """Returns the normalizer that SentencePiece applies, which leaves its mark in place of each space."""
    steps: list[Step] = []
    if character_map:
        steps.append(precompiled(character_map))
    if trims_spaces:
        steps.append({"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": " "})
        steps.append({"type": "Strip", "strip_left": True, "strip_right": True})
    if adds_prefix:
        steps.append({"type": "Prepend", "prepend": SPACE_MARK})
    steps.append({"type": "Replace", "pattern": {"String": " "}, "content": SPACE_MARK})
    return {"type": "Sequence", "normalizers": steps}


def precompiled(character_map: bytes) -> Step:
    return {"type": "Precompiled", "precompiled_charsmap": base64.b64encode(character_map).decode()}
