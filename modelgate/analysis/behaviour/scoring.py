"""The built-in scores of one output, and the choice among them for a model whose task nobody has named."""

from collections.abc import Iterable, Mapping

import numpy as np

from modelgate.analysis.run.arrays import Array
from modelgate.core.meters import Confusion, LabelForm
from modelgate.core.scores import ACCURACY, SCORES

# Retrieval compares each sample with every other, so beyond this it is only measured when a rule names it.
_MOST_RETRIEVED = 10_000
# Class scores are no worse at naming a class than at finding a neighbour of it. An embedding is far worse.
_RETRIEVAL_LEAD = 0.2


class Scoreboard:
    """The scores of one output of one model, accumulated over the samples."""

    def __init__(self, names: Iterable[str], form: LabelForm) -> None:
        self._scores = [SCORES[name] for name in dict.fromkeys((ACCURACY.name, *names))]
        self._meters = {score.meter: score.meter(form) for score in self._scores}

    def add(self, values: Array, label: Array) -> None:
        for meter in self._meters.values():
            meter.add(values, label)

    @property
    def confusion(self) -> Confusion:
        meter = self._meters[Confusion]
        assert isinstance(meter, Confusion)
        return meter

    def values(self) -> dict[str, float]:
        """Returns each score that the output fits."""
        fitting = (score for score in self._scores if (meter := self._meters[score.meter]).fits and meter.positions)
        found = ((score.name, score.value(self._meters[score.meter])) for score in fitting)
        return {name: value for name, value in found if value is not None}


def candidates(values: Array, labels: Array, form: LabelForm) -> tuple[str, ...]:
    """Returns the scores that may suit an output, given one sample's values and all the labels."""
    label = np.squeeze(labels[0])
    is_same_size, is_real = values.size == label.size, values.dtype.kind == "f"
    if is_same_size and is_real and not (form.are_binary or form.are_one_hot):
        return "rmse", "mae"
    if label.ndim > 1 + form.are_one_hot:
        return ("iou",)
    if is_same_size and is_real and not form.are_one_hot:
        return "auc", ACCURACY.name
    may_be_embedding = label.size == 1 and values.size != labels.max() + 1 and len(labels) <= _MOST_RETRIEVED
    return (ACCURACY.name, "retrieval") if may_be_embedding else (ACCURACY.name,)


def suited(names: Iterable[str], values: Mapping[str, float]) -> list[str]:
    """Returns those of the candidates that tell how good an output is, the most telling first."""
    is_embedding = values.get("retrieval", 0) > values.get(ACCURACY.name, 0) + _RETRIEVAL_LEAD
    return [name for name in names if name != (ACCURACY.name if is_embedding else "retrieval")]
