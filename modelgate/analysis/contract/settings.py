"""Compares the settings of two versions of a release by their values in effect."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.contract.difference import Difference, Effect, Kind, first_difference
from modelgate.core import display
from modelgate.core.results.diff import InterfaceChange
from modelgate.core.settings import CONTEXT, Setting

_NULL, _LONGEST_SHOWN = "null", 100
_EFFECTS: Mapping[Kind, str] = {
    "function": "the same weights now compute something else",
    "preprocessing": "the same weights now get other inputs",
}


class Change(NamedTuple):
    key: str
    old: Setting
    # None if the key is gone, and what takes its place is not known.
    new: Setting | None

    @property
    def kind(self) -> Kind:
        return "preprocessing" if (self.new or self.old).kind == "preprocessing" else "function"

    @property
    def source(self) -> str:
        return (self.new or self.old).source

    @property
    def is_harmless(self) -> bool:
        is_introduced = self.new is not None and self.new.may_be_introduced and self.old.value == _NULL
        return is_introduced or "harmless" in (self.old.kind, self.new and self.new.kind)

    @property
    def values(self) -> tuple[str, str | None]:
        """The old and the new value. Of long ones, only the part around their first difference."""
        if self.new is None:
            return display.shorten(self.old.value, _LONGEST_SHOWN), None
        old, new = self.old.value, self.new.value
        is_long = max(len(old), len(new)) > _LONGEST_SHOWN
        start = max(first_difference(old, new) - _LONGEST_SHOWN // 4, 0) if is_long else 0
        end = start + _LONGEST_SHOWN
        before, after = ("..." * bool(start) + text[start:end] + "..." * (len(text) > end) for text in (old, new))
        return before, after

    def within_its_file(self) -> str:
        """Returns the change without a prefix of its key that only repeats its file's name."""
        prefix, _, rest = self.key.partition(".")
        return str(
            self._replace(key=rest) if rest and re.match(rf"{re.escape(prefix)}(_config\.|/)", self.source) else self
        )

    def __str__(self) -> str:
        key, (old, new) = display.shorten(self.key, _LONGEST_SHOWN), self.values
        return f"{key} removed (was {old})" if new is None else f"{key}: {old} -> {new}"


def changes(old: Contract, new: Contract) -> list[Change]:
    """Returns the settings whose value changed or is lost, without those of a file that is lost or damaged."""
    if old.settings is None or new.settings is None:
        return []
    before, after = old.parts or {}, new.parts or {}
    unusable = {name for name, part in before.items() if part.is_needed and name not in after}
    damaged = {name for parts in (before, after) for name, part in parts.items() if part.is_damaged}
    found = []
    for key, was in old.settings.items():
        now = new.settings.get(key)
        is_changed = now.value != was.value if now else not was.is_default and was.source not in unusable
        # The rules `interface-change` and `config-mismatch` report such a file once.
        is_reported = was.source in damaged or (now and now.source in damaged | (unusable - after.keys()))
        if is_changed and not is_reported:
            found.append(Change(key, was, now))
    return found


def across_formats(old: Contract, new: Contract) -> list[Change]:
    """Returns the changed settings of two formats that have other keys for them, such as the context length."""
    by_meaning = {setting.meaning: (key, setting) for key, setting in (old.settings or {}).items() if setting.meaning}
    found = []
    for key, now in (new.settings or {}).items():
        old_key, was = by_meaning.get(now.meaning or "", (key, now))
        if not _agree(was, now):
            found.append(Change(f"{old_key} ({key})", was, now))
    return found


def _agree(old: Setting, new: Setting) -> bool:
    if old.meaning == CONTEXT and old.value.isdecimal() and new.value.isdecimal():
        # RoBERTa's first two positions are padding, which a converter leaves out.
        return abs(int(old.value) - int(new.value)) in (0, 2)
    return old.value == new.value or {old.value, new.value} == {'"default"', '"none"'}


def differences(
    found: Sequence[Change], has_same_weights: Callable[[], bool] | None, *, of_companion: bool
) -> Iterator[Difference]:
    """Yields a difference for each change that breaks, and one for all the doubtful changes of each kind.

    `has_same_weights` is None for a conversion.
    """
    is_conversion = has_same_weights is None
    found = [change for change in found if not change.is_harmless]
    are_same = bool(found) and (has_same_weights is None or has_same_weights())
    doubtful: dict[Kind, list[Change]] = {}
    for change in found:
        if change.new is None:
            is_breaking = change.old.is_needed
        else:
            is_certain = not (change.old.is_doubtful or change.new.is_doubtful)
            is_breaking = are_same and (is_certain or (is_conversion and change.new.meaning is not None))
        if is_breaking:
            effect = "its library needs it" if change.new is None else _EFFECTS[change.kind]
            yield _of_one(change, "breaking", effect, of_companion)
        else:
            doubtful.setdefault(change.kind, []).append(change)
    for kind, own in doubtful.items():
        if own[1:]:
            sources = ", ".join(dict.fromkeys(change.source for change in own))
            summary = InterfaceChange("changed", "setting", None, None, f"{len(own):,} in {sources}")
            details = (*map(str, own), _doubt(own, are_same))
            yield Difference(summary, "doubtful", of_companion=of_companion, kind=kind, details=details)
        else:
            yield _of_one(own[0], "doubtful", _doubt(own, are_same), of_companion)


def _doubt(found: Sequence[Change], are_same: bool) -> str:
    if all(change.new is None for change in found):
        return "what its library takes instead is not known"
    return "only some loaders act on this" if are_same else "the weights changed too, or were not compared"


def _of_one(change: Change, effect: Effect, consequence: str, of_companion: bool) -> Difference:
    old, new = change.old, change.new
    summary = InterfaceChange("changed" if new else "removed", "setting", change.key, *change.values)
    is_dropped = new is not None and new.is_default and not old.is_default and new.value != _NULL
    where = f"{change.source} no longer states it, so the default holds" if is_dropped else f"in {change.source}"
    return Difference(
        summary, effect, of_companion=of_companion, kind=change.kind, details=(f"{where}; {consequence}",)
    )


def unread_by_older_library(old: Contract, new: Contract) -> Iterator[Difference]:
    """Yields one warning for all that moved to where the library that saved the base does not look."""
    library, version = _release(old.saved_by or "")
    moved = [
        (place, since)
        for place, since in new.newer_places.items()
        if place not in old.newer_places and _release(since)[0] == library and version and version < _release(since)[1]
    ]
    if moved:
        places = "; ".join(place for place, _ in moved)
        needed = max((since for _, since in moved), key=_release)
        change = InterfaceChange("changed", "setting", "layout", None, places)
        message = f"{old.saved_by} does not read the new layout: {places}"
        details = (f"that version saved the base; its callers now need {needed} or later",)
        yield Difference(change, "doubtful", of_companion=True, kind="function", details=details, message=message)


def _release(saved_by: str) -> tuple[str, list[int]]:
    library, _, version = saved_by.partition(" ")
    return library, [int(number) for number in re.findall(r"\d{1,9}", version)[:2]]
