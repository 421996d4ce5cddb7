"""Compares the companions, packed files, metadata and labels of two versions of a model."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract import collecting
from modelgate.analysis.contract.contract import METADATA, Contract, StoredLabels
from modelgate.analysis.contract.difference import Difference, Effect
from modelgate.analysis.contract.label_files import label_changes
from modelgate.analysis.contract.token_lists import changed_tokens
from modelgate.core import display
from modelgate.core.description import Description
from modelgate.core.errors import ReadError
from modelgate.core.results.diff import InterfaceChange, PartChange, PartChangeKind

_MOST_DETAILS = 12


def changes(old: Snapshot, new: Snapshot) -> Iterator[PartChange]:
    """Yields each changed config, tokenizer or metadata block, with the keys and tokens that changed in it."""
    old_parts, new_parts = old.contract.parts, new.contract.parts
    if old_parts is None or new_parts is None:
        return
    for name in sorted({*old_parts, *new_parts}):
        before, after = old_parts.get(name), new_parts.get(name)
        part = after or before
        # Another format keeps its own things in its own way.
        if (
            not part
            or (before and after and before.digest == after.digest)
            or (old.format != new.format and not (part.is_companion or part.is_needed))
        ):
            continue
        if before and after and before.has_settings and after.has_settings:
            pressing, others = _settings(old.contract, new.contract, name)
        else:
            pressing, others = [], list(_keys(before.keys if before else {}, after.keys if after else {}))
        details = [*_tokens(old, new, name), *pressing, *others]
        shown = max(_MOST_DETAILS, len(details) - len(others))
        change: PartChangeKind = (
            "changed" if name == METADATA or (before and after) else "added" if after else "removed"
        )
        more = [f"and {len(details) - shown:,} more"] * (len(details) > shown)
        yield PartChange(name, change, (*details[:shown], *more) if change == "changed" else (), part.is_companion)


def _settings(old: Contract, new: Contract, name: str) -> tuple[list[str], list[str]]:
    """Returns phrases on one file's settings whose value in effect changed: those that matter, then the rest."""
    from modelgate.analysis.contract import settings

    own = [change for change in settings.changes(old, new) if change.source == name]
    harmless = [change.within_its_file() for change in own if change.is_harmless and change.new]
    # Another version of a library writes out keys, and drops others, that mean nothing new.
    if old.saved_by == new.saved_by:
        harmless += (change.within_its_file() for change in own if change.is_harmless and not change.new)
        added = ((key, setting) for key, setting in (new.settings or {}).items() if key not in (old.settings or {}))
        stated = ((key, setting) for key, setting in added if setting.source == name and not setting.is_default)
        harmless += (f"{display.shorten(key)} added ({display.shorten(setting.value)})" for key, setting in stated)
    return [change.within_its_file() for change in own if not change.is_harmless], harmless


def _keys(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for key in sorted(key for key in {*old, *new} if old.get(key) != new.get(key)):
        name = display.shorten(key)
        if key in old and key in new:
            yield f"{name}: {old[key]} -> {new[key]}"
        else:
            yield f"{name} added ({new[key]})" if key in new else f"{name} removed (was {old[key]})"


def _tokens(old: Snapshot, new: Snapshot, name: str) -> Iterator[str]:
    """Yields phrases on the tokens added, removed and renumbered in one file. A baseline has no vocabulary, so none."""
    parts = [side.origin.once(collecting.parts).get(name) for side in (old, new) if side.origin]
    with suppress(ReadError):
        if len(sides := [part.tokens() for part in parts if part and part.tokens]) == 2:
            before, after = sides
            moved, added = changed_tokens(before, after)
            groups = {
                "added": added,
                "removed": [token for token in moved if token not in after],
                "renumbered": [token for token in moved if token in after],
            }
            yield from (
                f"{display.plural(len(own), 'token')} {verb} ({display.listing(own)})"
                for verb, own in groups.items()
                if own
            )


def differences(
    old: Contract, new: Contract, descriptions: Sequence[Description], is_other_format: bool
) -> Iterator[Difference]:
    """Yields the files that loading needs and that the new version lacks, and the changes to the labels."""
    if old.parts is None or new.parts is None:
        return
    lost = {name: part for name, part in old.parts.items() if part.is_needed and name not in new.parts}
    for name, part in lost.items():
        # A packed file is found through the metadata, whatever its name.
        is_renamed = not part.is_companion and any(other.digest == part.digest for other in new.parts.values())
        is_replaced = is_renamed or any(description.replaces(name) for description in descriptions)
        effect: Effect = "harmless" if is_replaced else "breaking"
        yield Difference(InterfaceChange("removed", "file", name), effect, of_companion=part.is_companion)
    if old.labels and old.labels.names and (new.labels.names if new.labels else not lost):
        labels = new.labels or StoredLabels(old.labels.source, (), old.labels.is_companion)
        # Placeholders promised nothing, and a format that has no place for labels leaves them to its callers.
        is_unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in old.labels.names)
        is_left_out = not new.labels and is_other_format
        effect = (
            "doubtful" if (is_unnamed and len(labels.names) == len(old.labels.names)) or is_left_out else "breaking"
        )
        for change in label_changes(labels.source, old.labels.names, labels.names):
            yield Difference(change, effect, of_companion=labels.is_companion)
