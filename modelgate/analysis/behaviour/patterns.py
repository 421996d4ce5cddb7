"""Recognises the common ways in which outputs go wrong, such as reordered classes or a lost softmax."""

import itertools
import math
from collections import Counter
from collections.abc import Mapping

import numpy as np

from modelgate.analysis.behaviour.figures import Tally
from modelgate.analysis.behaviour.model_outputs import Outputs
from modelgate.analysis.run.arrays import Array
from modelgate.core import display
from modelgate.core.scores import ACCURACY

# Quantization moves outputs by about this much.
_NEAR = 0.05
_SAMPLES_COMPARED = 4


def explain(tally: Tally) -> str | None:
    found = None
    if tally.kept:
        old, new = (np.stack(side).astype(np.float64) for side in zip(*tally.kept, strict=True))
        with np.errstate(all="ignore"):
            found = _of_values(old, new) if error(old, new) > _NEAR else None
    return found or at_chance(tally)


def error(old: Array, new: Array) -> float:
    return float(np.linalg.norm(new - old) / (np.linalg.norm(old) or np.linalg.norm(new) or 1))


def at_chance(tally: Tally) -> str | None:
    """Returns a sentence saying that the accuracy is no better than guessing, or None if it is better."""
    if not tally.boards or (accuracy := tally.figures().scores.get(ACCURACY.name)) is None:
        return None
    meter = tally.boards[1].confusion
    if accuracy.new is None or not meter.width or meter.positions < 3 * meter.width:
        return None
    chance = 1 / meter.width
    is_chance = abs(accuracy.new - chance) <= min(3 * math.sqrt(chance * (1 - chance) / meter.positions), 0.1)
    return f"it answers at chance, which is 1 in {meter.width:,}" if is_chance else None


def traded(old: Outputs, new: Outputs, sources: Mapping[int, int | None]) -> str | None:
    """Returns a sentence naming the outputs that hold each other's old values, or None if there are none."""
    rows = list(itertools.islice(zip(old.rows(), new.rows(), strict=False), _SAMPLES_COMPARED))

    def is_alike(source: int | None, place: int) -> bool:
        pairs = [(None if source is None else before[source], after[place]) for before, after in rows]
        known = [(a, b) for a, b in pairs if a is not None and b is not None and a.shape == b.shape]
        if len(known) < len(pairs):
            return False
        return error(*(np.concatenate(side, None).astype(np.float64) for side in zip(*known, strict=True))) < _NEAR

    moved = [place for place, source in sources.items() if not is_alike(source, place)]
    names = [new.names[place][0] for place in moved if any(is_alike(sources[other], place) for other in moved)]
    if len(names) < 2:
        return None
    return f"the outputs {display.listing(names[:-1], 5)} and {display.shorten(names[-1])} traded places"


def _of_values(old: Array, new: Array) -> str | None:
    if len(new) > 1 and not np.ptp(new, axis=0).any() and np.ptp(old, axis=0).any():
        return "a constant output: every sample gets the same answer"
    for name, function in (("softmax", _softmax), ("sigmoid", _sigmoid)):
        if _are_shares(old, name) and not _are_shares(new, name) and error(old, function(new)) < _NEAR:
            return f"the {name} is lost: the same answers, but no longer as probabilities"
        if _are_shares(new, name) and error(new, function(old)) < _NEAR:
            return f"a {name} was added: the same answers, now as probabilities"
    factor = float(np.vdot(old, new) / (np.vdot(old, old) or 1))
    if error(new, factor * old) < _NEAR / 5 and not 0.9 < factor < 1.1:
        divisor = round(1 / factor) if 0 < factor < 0.1 else 0
        is_fraction = abs(divisor * factor - 1) < 1e-3
        return f"the same outputs, multiplied by {f'1/{divisor}' if is_fraction else f'{factor:.3g}'}"
    if old.ndim > 1 and old.shape[-1] > 1 and _is_permuted(*(array.reshape(-1, old.shape[-1]) for array in (old, new))):
        return "the same answers, with the classes in another order"
    if _are_shares(old, "softmax") and not _are_shares(new, "sigmoid"):
        return "the outputs are no longer probabilities, as if the softmax were lost"
    return None


def _softmax(values: Array) -> Array:
    powers = np.exp(values - values.max(-1, keepdims=True))
    shares: Array = powers / powers.sum(-1, keepdims=True)
    return shares


def _sigmoid(values: Array) -> Array:
    shares: Array = 1 / (1 + np.exp(-values))
    return shares


def _are_shares(values: Array, of: str) -> bool:
    in_range = values.min() >= 0 and values.max() <= 1.001
    return bool(in_range and (of == "sigmoid" or (values.ndim > 1 and np.allclose(values.sum(-1), 1, atol=_NEAR))))


def _is_permuted(old: Array, new: Array) -> bool:
    # Each class has its own mean, so sorting by the means aligns two outputs that differ only in class order.
    if error(old[:, np.argsort(old.mean(0))], new[:, np.argsort(new.mean(0))]) < _NEAR / 5:
        return True
    # After retraining, only the choices line up: each old class must become one new class of its own.
    pairs = Counter(zip(old.argmax(-1).tolist(), new.argmax(-1).tolist(), strict=True))
    mapping = {source: target for (source, target), _ in reversed(pairs.most_common())}
    mapped, kept = (
        sum(pairs[link] for link in links) for links in (mapping.items(), zip(mapping, mapping, strict=True))
    )
    is_enough = len(old) >= 4 * len(mapping) and len(set(mapping.values())) == len(mapping) > 1
    return is_enough and mapped >= 0.9 * len(old) and mapped - kept >= max(0.1 * len(old), 4)
