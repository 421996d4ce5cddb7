"""The rule for weights that a change must leave alone."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.core import display
from modelgate.core.options import globs
from modelgate.core.options.kinds import NAME_GLOBS, Option
from modelgate.core.options.looser import if_fewer_forbidden
from modelgate.rules.rule import Outcome, Problem, Target, rule

if TYPE_CHECKING:
    from modelgate.analysis.compare.comparison import Comparison
    from modelgate.analysis.compare.snapshot import StoredWeight


@rule(
    "frozen-weights",
    Option("weights", NAME_GLOBS.looser_by(if_fewer_forbidden), "Name globs.", True),
    scope="change",
    compares_values=True,
)
def frozen_weights(target: Target, weights: Sequence[str]) -> Outcome:
    """Requires the weights that match to keep the base's values. It runs nothing.

    ## Why
    An embedding that other systems index by, or a backbone that several heads share, must not move. One forgotten
    `requires_grad = False` trains it too, and no size or shape shows that.

    ## Fix
    Freeze the layer and train again, or run `modelgate accept`. The globs match the base's
    names. The same values in another precision pass only if they are exactly the same. The subject is the weight.

    ```yaml
    rules:
      frozen-weights: ["model.embed_tokens.*"]
    ```
    """
    comparison = target.compared
    if cause := comparison.old.missing or comparison.unread:
        yield Problem(f"the base's values are not known: {cause}", unchecked=True)
        return
    partners = {id(pair.old): pair.new for pair in comparison.pairs}
    # A weights file is loaded by name, whatever another name now holds.
    by_name = {} if comparison.new.dialect else {n: weight for weight in comparison.new.weights for n in _names(weight)}
    frozen = [weight for weight in comparison.old.weights if any(globs.matches_any(n, weights) for n in _names(weight))]
    for glob in weights:
        if not any(globs.matches(name, glob) for weight in frozen for name in _names(weight)):
            yield Problem(f"{glob} matches no weight of the base; `inspect --weights` lists them", glob, unchecked=True)
    changes = _Changes(comparison)
    for old in frozen:
        new, name = by_name.get(old.name) or partners[id(old)], display.shorten(old.name)
        if new is None or new.shape != old.shape:
            what = "is removed" if new is None else f"is now {display.shape(new.shape)}, not {display.shape(old.shape)}"
            yield Problem(f"{name} {what}", old.name, series="shape")
        elif not (old.digest and new.digest):
            yield Problem(f"the values of {name} are not in the model; give its checkpoint", old.name, unchecked=True)
        elif (relative := changes.of(old, new)) != 0:
            amount = "" if relative is None else f", by {display.share(relative)}"
            yield Problem(f"{name} is frozen, but its values changed{amount}", old.name, series="values")


def _names(weight: StoredWeight) -> tuple[str, ...]:
    return weight.name, *weight.aliases


class _Changes:
    def __init__(self, comparison: Comparison) -> None:
        self._moves = {(id(move.pair.old), id(move.pair.new)): move for move in comparison.moves}

    def of(self, old: StoredWeight, new: StoredWeight) -> float | None:
        """Returns a weight's relative change, or None if its amount is unknown, as against a baseline."""
        if move := self._moves.get((id(old), id(new))):
            return move.distance.relative
        return 0.0 if (old.digest, old.dtype) == (new.digest, new.dtype) else None
