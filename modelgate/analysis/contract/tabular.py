"""Compares the features, the classes and the objective of two versions of a tabular model."""

import re
from collections.abc import Iterator, Sequence

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract.difference import Difference, Effect, first_difference
from modelgate.core import display
from modelgate.core.results.diff import InterfaceChange
from modelgate.core.tabular import BOOL, FLOAT, INT, Tabular, minor_release
from modelgate.sources.paths import parent

_MOST_SHOWN = 8
_NUMERIC = {FLOAT, INT, BOOL}
# A pickled transformer that is saved beside a model, and makes its columns.
_TRANSFORMER = r"(?i).*(vect|tf-?idf|encoder|preproc|transform|featuri[sz]|pca|svd).*\.(pkl|pickle|joblib|sav|skops)"


def differences(
    old: Tabular | None, new: Tabular | None, origin: Analysis | None, *, server_picks_columns: bool = False
) -> Iterator[Difference]:
    """Yields what callers of the old model would notice in the new one, whose analysis is `origin`.

    With `server_picks_columns`, clients only meet the columns of the server's config, which is compared by itself.
    """
    if old is None or new is None:
        return
    if old.feature_count is not None and new.feature_count is not None:
        pairs = _paired_features(old, new)
        for difference in _named(old, new, pairs) if old.names and new.names else _unnamed(old, new, origin):
            yield difference._replace(effect="harmless") if server_picks_columns else difference
        yield from _types_and_categories(old, new, pairs)
    elif old.feature_count is not None and new.library and not new.flaws:
        was = _listing(old.names) or display.plural(old.feature_count, "column")
        yield Difference(InterfaceChange("changed", "feature", None, was, "not stated by its first step"), "doubtful")
    yield from _classes(old, new)
    yield from _objective(old, new)
    yield from _pickle_versions(old, new)
    if old.held_under is not None and new.held_under is not None and old.held_under != new.held_under:
        yield Difference(InterfaceChange("changed", "file", None, _loaded_as(old), _loaded_as(new)))


def _loaded_as(side: Tabular) -> str:
    key = display.shorten(side.held_under or "")
    return f"an object that holds the estimator under {key}" if key else "the estimator itself"


def new_labels(old: Tabular, new: Tabular) -> dict[str, str]:
    """Returns what the new version calls each feature that stays, by the old version's label for it."""
    return {old.label(was): new.label(now) for was, now in _paired_features(old, new).items()}


def _paired_features(old: Tabular, new: Tabular) -> dict[int, int]:
    """Returns the new position of each old feature that stays: found by its name, or else at the same position."""
    if not (old.names and new.names):
        described = max(map(len, (old.feature_types, new.feature_types, old.names, new.names)))
        return {index: index for index in range(described)} if old.feature_count == new.feature_count else {}
    before, after = _comparable_names(old, new)
    if before == after:
        return {index: index for index in range(len(before))}
    positions, old_names = {name: index for index, name in enumerate(after)}, set(before)
    pairs = {}
    for index, name in enumerate(before):
        if name in positions:
            pairs[index] = positions[name]
        elif len(before) == len(after) and after[index] not in old_names:
            pairs[index] = index
    return pairs


def _comparable_names(old: Tabular, new: Tabular) -> tuple[Sequence[str], Sequence[str]]:
    if old.library == new.library:
        return old.names, new.names
    # One library stores a space in a name as an underscore.
    return [name.replace(" ", "_") for name in old.names], [name.replace(" ", "_") for name in new.names]


def _named(old: Tabular, new: Tabular, pairs: dict[int, int]) -> Iterator[Difference]:
    before, after = _comparable_names(old, new)
    # Callers of the old model had to pass a table with names, from which the new one picks what it needs.
    by_name = old.selects_by_name and new.selects_by_name
    free: Effect = "harmless" if by_name else "breaking"
    unused = set(new.unused_features) if by_name else set()
    for index, name in enumerate(old.names):
        if index not in pairs:
            yield Difference(InterfaceChange("removed", "feature", name), free)
        elif before[index] != after[pairs[index]]:
            now = new.names[pairs[index]]
            change = InterfaceChange("renamed", "feature", name, name, now)
            yield Difference(change, "harmless" if now in unused else "breaking")
    kept = set(pairs.values())
    for index, name in enumerate(new.names):
        if index not in kept:
            yield Difference(InterfaceChange("added", "feature", name), "harmless" if name in unused else "breaking")
    order = list(pairs.values())
    moved = [(was, now) for was, now in zip(order, sorted(order), strict=True) if was != now]
    if moved:
        sides = (_listing([new.names[index] for index in side]) for side in zip(*moved, strict=True))
        yield Difference(InterfaceChange("reordered", "feature", None, *sides), free)


def _unnamed(old: Tabular, new: Tabular, origin: Analysis | None) -> Iterator[Difference]:
    """Yields the changes to the features where a side has no names, so that only their number can be compared."""
    if old.feature_count != new.feature_count:
        counts = (display.plural(side.feature_count or 0, "column") for side in (old, new))
        is_fed = not old.names and not new.names and origin is not None and _has_transformer_beside(origin)
        yield Difference(InterfaceChange("changed", "feature", None, *counts), "doubtful" if is_fed else "breaking")
    if old.names:
        yield Difference(InterfaceChange("removed", "feature names", None, _listing(old.names)))
    elif new.names:
        effect: Effect = "doubtful" if new.requires_names else "harmless"
        yield Difference(InterfaceChange("added", "feature names", None, None, _listing(new.names)), effect)


def _has_transformer_beside(origin: Analysis) -> bool:
    """Says whether a model's folder has a pickled vectorizer or the like, whose width changes with each training."""
    return any(re.fullmatch(_TRANSFORMER, name) for name in origin.tree.names(parent(origin.model.path)))


def _types_and_categories(old: Tabular, new: Tabular, pairs: dict[int, int]) -> Iterator[Difference]:
    labels = new_labels(old, new)
    retyped = set()
    if old.feature_types and new.feature_types:
        for was, now in pairs.items():
            before, after = old.feature_types[was], new.feature_types[now]
            if before and after and before != after:
                effect: Effect = "harmless" if {before, after} <= _NUMERIC else "breaking"
                retyped.add(old.label(was))
                yield Difference(InterfaceChange("retyped", "feature", new.label(now), before, after), effect)
    for name, known in old.categories.items():
        if name in labels and name not in retyped:
            yield from _categories(labels[name], known, old, new)


def _categories(name: str, before: Sequence[str], old: Tabular, new: Tabular) -> Iterator[Difference]:
    after = new.categories.get(name, ())
    # Not every library stores the values of a category, and not every encoder of a pipeline is known.
    if not after and (old.library != new.library or (new.pickled_by and not new.feature_types)):
        return
    old_values, new_values = set(before), set(after)
    if lost := [value for value in before if value not in new_values]:
        effect: Effect = "doubtful" if name in new.open_categories else "breaking"
        yield Difference(InterfaceChange("removed", "categories", name, _listing(lost)), effect)
    if gained := [value for value in after if value not in old_values]:
        yield Difference(InterfaceChange("added", "categories", name, None, _listing(gained)), "harmless")


def _classes(old: Tabular, new: Tabular) -> Iterator[Difference]:
    if old.classes and new.classes and old.classes != new.classes:
        # A booster that is saved without its wrapper numbers the same classes.
        is_numbered = len(old.classes) == len(new.classes) and not (old.has_own_classes and new.has_own_classes)
        is_reordered = sorted(old.classes) == sorted(new.classes)
        change = InterfaceChange(
            "reordered" if is_reordered else "changed", "classes", None, *_around_difference(old.classes, new.classes)
        )
        yield Difference(change, "doubtful" if is_numbered and not is_reordered else "breaking")
    if old.targets and new.targets and old.targets != new.targets:
        counts = (display.plural(side.targets or 0, "target") for side in (old, new))
        yield Difference(InterfaceChange("changed", "output", None, *counts))


def _around_difference(old: Sequence[str], new: Sequence[str]) -> tuple[str, str]:
    """Lists two rows of classes. Long ones start where they first differ, so that the difference is shown."""
    first = first_difference(old, new)
    if first < _MOST_SHOWN:
        return _listing(old), _listing(new)
    return f"..., {_listing(old[first - 1 :])}", f"..., {_listing(new[first - 1 :])}"


def _objective(old: Tabular, new: Tabular) -> Iterator[Difference]:
    if old.predicts and not new.objective and new.library and not new.flaws:
        yield Difference(InterfaceChange("changed", "objective", None, old.objective, "not stated"), "doubtful")
    if not (old.objective and new.objective) or old.objective == new.objective:
        return
    if bool(old.library) != bool(new.library):
        # A graph's operator names only its last step, which cannot be held against a library's objective.
        return
    effect: Effect = "breaking"
    if old.predicts and old.predicts == new.predicts:
        effect = "doubtful" if old.library == new.library else "harmless"
    before, after = (
        f"{side.objective} ({side.predicts})" if side.predicts and effect == "breaking" else side.objective
        for side in (old, new)
    )
    yield Difference(InterfaceChange("changed", "objective", None, before, after), effect)


def _pickle_versions(old: Tabular, new: Tabular) -> Iterator[Difference]:
    """Yields one difference if another minor release wrote the pickle, since the base's may not load it."""
    moved = [
        package
        for package, version in new.pickled_by.items()
        if minor_release(old.pickled_by.get(package, version)) != minor_release(version)
    ]
    if moved:
        sides = (", ".join(f"{package} {side.pickled_by[package]}" for package in moved) for side in (old, new))
        yield Difference(InterfaceChange("changed", "library", None, *sides), "doubtful")


def _listing(names: Sequence[str]) -> str:
    return display.listing(names, _MOST_SHOWN)
