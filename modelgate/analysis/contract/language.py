"""Compares the text side of two versions of a model: tokenizer, stop tokens and chat templates."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract import collecting, prompts, stops, tokenizers
from modelgate.analysis.contract.contract import METADATA, Contract, StoredPart
from modelgate.analysis.contract.difference import Difference, Kind
from modelgate.analysis.contract.token_lists import changed_tokens
from modelgate.analysis.language import encodings
from modelgate.analysis.language.language import language_of
from modelgate.analysis.language.stored import StoredLanguage
from modelgate.core import display
from modelgate.core.errors import NotFetchedError, PointerError, ReadError
from modelgate.core.language import Language
from modelgate.core.results.diff import InterfaceChange


def for_baseline(analysis: Analysis) -> Contract:
    """Returns a model's contract with the ids of the fixed texts, the prompts of the fixed chats and its stops."""
    has_language = any(description.language() for description in analysis.descriptions)
    return replace(
        analysis.once(collecting.contract), language=_stored(language_of(analysis)) if has_language else None
    )


def _stored(language: Language) -> StoredLanguage | None:
    try:
        tokenizer, templates, stopping = language.tokenizer(), language.templates(), language.stops()
        stored = encodings.for_baseline(tokenizer) if tokenizer else None
    except ReadError:
        # `config-mismatch` says which file is damaged.
        return None
    return StoredLanguage(
        stored,
        stopping,
        prompts.rendered(templates) if templates else {},
        prompts.digest(templates),
        _keys_digest(language),
    )


def differences(old: Contract, origin: Analysis | None, new: Analysis) -> Iterator[Difference]:
    """Yields how the new model's text side differs. The old one is read from `origin`, or else from a baseline."""
    after, parts, old_parts = language_of(new), new.once(collecting.contract).parts or {}, old.parts or {}
    before = language_of(origin) if origin else old.language
    changed = {name for name in {*old_parts, *parts} if _digest(old_parts, name) != _digest(parts, name)}
    names = {*after.tokenizer_parts(), *(before.tokenizer_parts() if isinstance(before, Language) else ())}
    if before is None:
        judged = {*names, METADATA, *(name for name, part in parts.items() if part.has_settings)}
        if names and changed & old_parts.keys() & judged:
            yield _not_compared("tokenizer", "the baseline keeps no settings, ids or prompts of them; save it again")
        return
    old_keys = _keys_digest(before) if isinstance(before, Language) else before.keys_digest
    has_other_tokenizer = bool(changed & names) or old_keys != _keys_digest(after)
    steps: list[tuple[Kind, Callable[[], Iterator[Difference]]]] = []
    if has_other_tokenizer:
        steps.append(("tokenizer", partial(_of_tokenizers, before, after)))
    # A format that holds its tokenizer holds the stop tokens in the same keys.
    if has_other_tokenizer or (changed and after.is_companion):
        steps.append(("tokenizer", partial(_of_stops, before, after)))
    if changed:
        steps.append(("prompt", partial(_of_prompts, before, after)))
    found: list[Difference] = []
    for kind, step in steps:
        try:
            found += step()
        except (PointerError, NotFetchedError) as error:
            found.append(_not_compared(kind, str(error)))
            break
        except ReadError:
            # `config-mismatch` reports a damaged new file, and a damaged old one must not block its repair.
            continue
    if origin and not any(difference.kind == "tokenizer" for difference in found):
        found += _of_other_vocabularies(origin, new, sorted(changed & names))
    yield from (difference._replace(of_companion=after.is_companion) for difference in found)


def _digest(parts: Mapping[str, StoredPart], name: str) -> str | None:
    return parts[name].digest if name in parts else None


def _keys_digest(language: Language) -> str:
    return hashlib.sha256(ascii(language.tokenizer_keys()).encode()).hexdigest()[:16]


def _of_other_vocabularies(old: Analysis, new: Analysis, names: Sequence[str]) -> Iterator[Difference]:
    """Yields a warning for each second vocabulary file whose tokens moved, while those of the first one did not."""
    for name in names:
        before, after = (side.once(collecting.parts).get(name) for side in (old, new))
        with suppress(ReadError):
            if not (before and after and before.tokens and after.tokens and after.is_companion) or after.is_needed:
                continue
            tokens = after.tokens()
            if moved := [token for token in changed_tokens(before.tokens(), tokens)[0] if token in tokens]:
                loss = f"in {name}, {display.plural(len(moved), 'token')} renumbered: {display.listing(moved)}"
                change = InterfaceChange("changed", "tokenizer", "vocabulary", None, loss)
                details = ("transformers takes another file, whose ids are the same; other loaders take this one",)
                yield Difference(change, "doubtful", kind="tokenizer", details=details)


def _not_compared(kind: Kind, cause: str) -> Difference:
    change = InterfaceChange("changed", "prompt" if kind == "prompt" else "tokenizer", "files", None, "not compared")
    return Difference(change, "doubtful", of_companion=True, kind=kind, details=(cause,))


def _of_tokenizers(before: Language | StoredLanguage, after: Language) -> Iterator[Difference]:
    old = before.tokenizer() if isinstance(before, Language) else before.tokenizer
    if old is None:
        return
    if (new := after.tokenizer()) is None:
        # A lost file is `interface-change`'s to report.
        if not after.is_companion:
            yield Difference(InterfaceChange("removed", "tokenizer", "vocabulary", old.source), kind="tokenizer")
        return
    templates = None
    with suppress(ReadError):
        templates = after.templates()
    writes_start = any("bos_token" in template.text for template in templates.by_name.values()) if templates else False
    yield from tokenizers.differences(old, new, writes_start=writes_start)


def _of_stops(before: Language | StoredLanguage, after: Language) -> Iterator[Difference]:
    old = before.stops() if isinstance(before, Language) else before.stops
    if old and (new := after.stops()):
        yield from stops.differences(old, new, partial(_names, before), partial(_names, after))


def _names(language: Language | StoredLanguage, ids: Sequence[int]) -> Mapping[int, str]:
    if isinstance(language, Language):
        return tokenizer.names(ids) if (tokenizer := language.tokenizer()) else {}
    vocabulary = language.tokenizer and language.tokenizer.vocabulary
    return {token_id: token for token, token_id in vocabulary.added.items()} if vocabulary else {}


def _of_prompts(before: Language | StoredLanguage, after: Language) -> Iterator[Difference]:
    new = after.templates()
    if isinstance(before, StoredLanguage):
        if before.prompts and before.templates_digest != prompts.digest(new):
            yield from prompts.differences(before.prompts, new)
    elif (old := before.templates()) and prompts.digest(old) != prompts.digest(new):
        yield from prompts.differences(prompts.rendered(old), new)
