"""Compares two tokenizers by their vocabularies, and by the ids that they give the same texts."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from modelgate.analysis.contract import vocabularies
from modelgate.analysis.contract.difference import Difference, Effect, first_difference
from modelgate.analysis.contract.vocabularies import VocabularyChange
from modelgate.analysis.language import encodings, texts
from modelgate.analysis.language.stored import REFUSED, StoredTokenizer
from modelgate.core import display
from modelgate.core.language import MERGES, Definition, Tokenizer
from modelgate.core.results.diff import InterfaceChange

_MOST_MERGES, _MOST_IDS = 200, 8


def differences(old: Tokenizer | StoredTokenizer, new: Tokenizer, *, writes_start: bool) -> Iterator[Difference]:
    """Yields what gives a text other ids. `writes_start` says that the chat template writes the start token itself."""
    definition = new.define() if new.define else None
    if isinstance(old, StoredTokenizer):
        before, after = old, encodings.encoded(new, definition, list(old.encodings))
        change = vocabularies.since(old.vocabulary, new) if old.vocabulary else VocabularyChange([], {})
    else:
        before, after, change = _run_both(old, new, definition)
    judge = _Judge(before, after, old if isinstance(old, Tokenizer) else None, new, change)
    of_ids = judge.vocabulary() or judge.not_run() or judge.texts() or _of_stored_merges(before, after, definition)
    found = [difference for difference in (of_ids, None if change.losses else judge.around(writes_start)) if difference]
    yield from found
    if not any(difference.effect == "breaking" for difference in found):
        yield from _side_options(before, after)


def _run_both(
    old: Tokenizer, new: Tokenizer, definition: Definition | None
) -> tuple[StoredTokenizer, StoredTokenizer, VocabularyChange]:
    old_definition = old.define() if old.define else None
    if old_definition and definition and old_definition.content == definition.content:
        return encodings.outline(old), encodings.outline(new), vocabularies.between(old, new)
    unmarked = [token for token in encodings.special_tokens(old) if token not in new.added]
    wanted = [*encodings.usual_texts(old), *unmarked[:_MOST_MERGES]]
    if old_definition and definition:
        wanted += _texts_for_merges(old_definition, definition)
    # Each thread waits for a process, and this one compares the vocabularies meanwhile.
    with ThreadPoolExecutor(2) as pool:
        before = pool.submit(encodings.encoded, old, old_definition, wanted, 0)
        after = pool.submit(encodings.encoded, new, definition, wanted, 1)
        change = vocabularies.between(old, new)
        return before.result(), after.result(), change


def _texts_for_merges(old: Definition, new: Definition) -> list[str]:
    """Returns texts that need the merges in which two tokenizers differ, since the fixed texts use few of them."""
    is_byte_level = "ByteLevel" in json.dumps(old.content.get("pre_tokenizer"))
    tokens = vocabularies.with_other_merges(encodings.merges_of(old), encodings.merges_of(new), _MOST_MERGES)
    return [text for token in tokens if (text := texts.of_token(token, is_byte_level=is_byte_level))]


class _Judge:
    def __init__(
        self,
        before: StoredTokenizer,
        after: StoredTokenizer,
        old: Tokenizer | None,
        new: Tokenizer,
        change: VocabularyChange,
    ) -> None:
        self._before, self._after, self._old, self._new, self._change = before, after, old, new, change
        self._is_other_layout = before.source != after.source
        # Where one side is only approximated, its ids prove nothing about another layout's.
        is_unsure = self._is_other_layout and (before.is_approximate or after.is_approximate)
        self._effect: Effect = "doubtful" if is_unsure else "breaking"

    def vocabulary(self) -> Difference | None:
        if not self._change.losses:
            return None
        losses = f"in {self._after.source}, {'; '.join(self._change.losses)}"
        details = [f"{quoted}: {old} -> {new}" for quoted, old, new in map(self._shown, self._changed_texts()[:1])]
        if gained := [token for _, token in sorted(self._change.gained.items()) if not encodings.is_placeholder(token)]:
            details.append(f"{display.plural(len(gained), 'token')} added: {display.listing(gained)}")
        effect = "doubtful" if self._change.is_minor and self._is_other_layout else self._effect
        return _difference("vocabulary", None, losses, effect, *details)._replace(
            message=f"token ids changed: {losses}"
        )

    def not_run(self) -> Difference | None:
        before, after = self._before, self._after
        if after.not_run and not before.not_run and self._new.define:
            effect: Effect = "breaking" if after.source.endswith("tokenizer.json") else "doubtful"
            failure = f"{after.source} does not load"
            return _difference("ids", None, failure, effect, after.not_run)._replace(message=failure)
        if not (cause := after.not_run or before.not_run):
            return None
        changed = [
            f"{key}: {value} -> {after.options[key]}"
            for key, value in before.options.items()
            if after.options.get(key, value) != value
        ]
        if self._is_other_layout:
            changed.append(f"{before.source} -> {after.source}")
        elif bool(before.not_run) != bool(after.not_run):
            changed = changed or ["its class"]
        details = f"the ids of a text were not compared, since {cause}; no token was renumbered"
        return _difference("ids", None, "; ".join(changed), "doubtful", details) if changed else None

    def _changed_texts(self) -> list[str]:
        """Returns the texts with other ids, but for those that now have one of the gained tokens."""
        found = []
        for text, was in self._before.encodings.items():
            now = self._after.encodings.get(text, was)
            if was in (now, REFUSED) or (self._is_other_layout and not texts.is_portable(text)):
                continue
            fresh = set(now.split()) - set(was.split()) - {REFUSED}
            if self._change.losses or not any(int(token_id) in self._change.gained for token_id in fresh):
                found.append(text)
        # A run of unknown tokens shows nothing.
        return sorted(found, key=self._has_repeats)

    def _has_repeats(self, text: str) -> bool:
        sides = [side.encodings[text].split() for side in (self._before, self._after)]
        first = first_difference(*sides)
        return any(len(ids) > first + 1 and ids[first] == ids[first + 1] for ids in sides)

    def texts(self) -> Difference | None:
        if not (changed := self._changed_texts()):
            return None
        quoted, old, new = self._shown(changed[0])
        details = [
            f"for {quoted}, by {self._after.source}; {len(changed):,} of {len(self._before.encodings):,} texts differ"
        ]
        before, after, effect = self._before, self._after, self._effect
        has_same_merges = before.options.get(MERGES, after.options.get(MERGES)) == after.options.get(MERGES)
        if after.is_rebuilt and not before.is_rebuilt and after.rebuilt_as == before.rebuilt_as and has_same_merges:
            details.append(
                "transformers 5 splits a text by the tokenizer's class, and gets the same ids; others do not"
            )
            effect = "doubtful"
        elif self._is_other_layout and not any(text in texts.PORTABLE for text in changed):
            # Converters lose the mark of some tokens. `chat-template` fails those that a plain chat needs.
            details.append("only special tokens differ")
            effect = "doubtful"
        return _difference("ids", old, new, effect, *details)

    def _shown(self, text: str) -> tuple[str, str, str]:
        """Returns a text, quoted, and its old and new tokens from the first that differs."""
        sides = [side.encodings[text].split() for side in (self._before, self._after)]
        first = first_difference(*sides)
        shown = []
        for ids, tokenizer in zip(sides, (self._old, self._new), strict=True):
            listed = [int(token_id) for token_id in ids[first : first + _MOST_IDS] if token_id.isdecimal()]
            rest = " ..." * (len(ids) > first + _MOST_IDS)
            shown.append(
                "an error" if ids == [REFUSED] else f"[{'... ' * bool(first)}{_spelled(listed, tokenizer)}{rest}]"
            )
        return json.dumps(display.shorten(text, 80), ensure_ascii=False), shown[0], shown[1]

    def around(self, writes_start: bool) -> Difference | None:
        """Returns the change in the special tokens that are put around every text, if there is one."""
        before, after = self._before.around, self._after.around
        # Not every layout can say what goes around a pair, and an approximated one cannot say it at all.
        count = 0 if self._effect == "doubtful" else 1 if self._is_other_layout else 3
        at = next((at for at, (was, now) in enumerate(zip(before[:count], after, strict=False)) if was != now), None)
        if at is None:
            return None
        if at == 2:
            old, new = (str(list(side[at])) for side in (before, after))
            return _difference("segment ids", old, new, self._effect, "for the special tokens around a pair of texts")
        old, new = f"[{_spelled(before[at], self._old or self._new)}]", f"[{_spelled(after[at], self._new)}]"
        details = [f"these are put around every {'pair of texts' if at else 'text'}, by {self._after.source}"]
        if writes_start and len(after[at]) > len(before[at]):
            details.append("the chat template writes the start token too, so a prompt that is encoded has it twice")
        # llama.cpp drops a template's start token where it adds its own.
        effect = "doubtful" if writes_start and self._is_other_layout else self._effect
        return _difference("special tokens", old, new, effect, *details)


def _spelled(ids: Sequence[int], tokenizer: Tokenizer | None) -> str:
    names = tokenizer.names(ids) if tokenizer else {}
    return " ".join(f"{display.shorten(names[at], 30)}={at}" if at in names else str(at) for at in ids)


def _of_stored_merges(before: StoredTokenizer, after: StoredTokenizer, new: Definition | None) -> Difference | None:
    """Returns a warning if the merges that a baseline has a digest of are others now. It has no text to try them on."""
    kept = before.vocabulary
    if not (kept and kept.merges_digest and new and before.source == after.source):
        return None
    if encodings.merges_digest(encodings.merges_of(new)[: kept.merges]) == kept.merges_digest:
        return None
    details = "the fixed texts have the same ids; to try the merges that changed, compare with a commit"
    return _difference("merges", None, f"in {after.source}", "doubtful", details)


def _side_options(before: StoredTokenizer, after: StoredTokenizer) -> Iterator[Difference]:
    for key, (phrase, consequence) in after.side_options.items():
        # An option that only one side states is at its default on the other.
        if phrase and before.side_options.get(key, (phrase,))[:1] != (phrase,):
            yield _difference(key, None, phrase, "doubtful", consequence)._replace(
                message=f"the tokenizer now {phrase}"
            )


def _difference(name: str, old: str | None, new: str, effect: Effect, *details: str) -> Difference:
    change = InterfaceChange("changed", "tokenizer", name, old, new)
    return Difference(change, effect, kind="tokenizer", details=details)
