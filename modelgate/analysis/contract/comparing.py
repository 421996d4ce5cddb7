"""Compares two contracts: all that the callers and loaders of the old version would notice in the new one."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract import label_files, parts, ports, preprocessing, served, tabular, tensors
from modelgate.analysis.contract.difference import Difference, Effect


def differences(
    old: Snapshot, new: Snapshot, pairs: Sequence[Pair], prefixes: tuple[str, str] | None
) -> list[Difference]:
    """Returns how the new model's interface differs from the old one's, the breaking differences first.

    `pairs` and `prefixes` say which weight became which.
    """
    descriptions = new.origin.descriptions if new.origin else []
    found = [
        *ports.differences(old, new, pairs),
        *tensors.differences(old, new, pairs, prefixes),
        *parts.differences(old.contract, new.contract, descriptions, old.format != new.format),
    ]
    if ports.is_conversion(old, new):
        found = list(map(_after_conversion, found))
    # The columns of the callers' data, and a server's clients, stay the same whichever library runs the model.
    picks = served.picks_columns(old.contract.served, new.contract.served)
    found += tabular.differences(old.contract.tabular, new.contract.tabular, new.origin, server_picks_columns=picks)
    found += list(served.differences(old.contract.served, new.contract.served, found))
    found += preprocessing.differences(old, new, pairs)
    found += label_files.differences(old.contract, new.contract)
    found += _of_the_release(old, new, pairs)
    order = get_args(Effect)
    return sorted(found, key=lambda difference: order.index(difference.effect))


def _of_the_release(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> list[Difference]:
    """Returns how the settings, the tokenizer and the prompts differ. A conversion must keep those too."""
    if not (new.origin and old.contract.parts and (old.contract.settings or new.contract.settings)):
        return []
    from modelgate.analysis.contract import release, same_weights

    has_same_weights = None if ports.is_conversion(old, new) else partial(same_weights.are_same, old, new, pairs)
    return list(release.differences(old.contract, old.traits, old.origin, new.origin, has_same_weights))


def _after_conversion(difference: Difference) -> Difference:
    """Downgrades a breaking difference to a doubtful one, for a model that was converted to another runtime.

    Whoever converts a model writes new code to call it. Changed labels stay breaking.
    """
    is_excused = difference.effect == "breaking" and difference.change.role != "labels"
    return difference._replace(effect="doubtful") if is_excused else difference
