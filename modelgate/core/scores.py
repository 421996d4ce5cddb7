"""The scores that outputs get against labels. A new one is a function and a row here."""

from collections.abc import Callable
from typing import Any, NamedTuple

# Rounding must not fail a figure that equals its limit.
SLACK = 1e-12


class Score(NamedTuple):
    name: str
    is_better_higher: bool
    # Takes one sample's output and label as arrays. Returns a sum and the number of its terms, of which the score is
    # the mean over all samples; or None if the two do not fit.
    measure: Callable[[Any, Any], tuple[float, int] | None]
    show: Callable[[float], str] = "{:.1%}".format

    def is_worse(self, value: float, than: float, margin: float = 0) -> bool:
        return (than - value if self.is_better_higher else value - than) > margin + SLACK


def _top1_matches(values: Any, label: Any) -> tuple[float, int] | None:
    is_one_hot = label.shape == values.shape and values.dtype.kind == "f" and values.ndim > 0 < values.shape[-1] - 1
    label = label.argmax(-1) if is_one_hot else label
    if values.dtype.kind in "iub" and values.size == label.size:
        # The model gives the class itself.
        chosen = values
    elif values.ndim and values.shape[-1] > 1 and values.size == label.size * values.shape[-1]:
        chosen = values.argmax(-1)
    else:
        return None
    return int((chosen.ravel() == label.ravel()).sum()), label.size


ACCURACY = Score("accuracy", True, _top1_matches)
SCORES = {score.name: score for score in (ACCURACY,)}
