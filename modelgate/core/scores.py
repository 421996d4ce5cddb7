"""The scores that outputs get against labels. A new one is a function and a row here. Import it lazily: it loads NumPy.

Each function takes a meter, which has seen one output of every sample. Several scores share one meter.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from modelgate.core.meters import Confusion, Embeddings, Errors, Meter, Ranking, TopFive

# Nearest neighbours are looked for this many rows at a time, so that memory does not grow with the square.
_BLOCK = 512


class Score(NamedTuple):
    name: str
    is_better_higher: bool
    meter: type[Meter]
    # Returns None where the labels leave the score undefined.
    value: Callable[[Any], float | None]
    # Whether it lies between 0 and 1, and reads best as a percentage.
    is_share: bool = True


def _accuracy(meter: Confusion) -> float:
    classes = meter.classes().values()
    return sum(own.hits for own in classes) / sum(own.labelled for own in classes)


def _f1(meter: Confusion) -> float:
    return _mean(2 * own.hits / (own.labelled + own.chosen) for own in meter.classes().values())


def _worst_recall(meter: Confusion) -> float:
    return min(own.hits / own.labelled for own in meter.classes().values())


def _iou(meter: Confusion) -> float | None:
    classes = [own for label, own in meter.classes().items() if label or not meter.is_binary]
    return _mean(own.hits / (own.labelled + own.chosen - own.hits) for own in classes) if classes else None


def _mean(values: Iterator[float]) -> float:
    return float(np.mean(list(values)))


def _auc(meter: Ranking) -> float | None:
    positive, negative = np.concatenate(meter.positive), np.sort(np.concatenate(meter.negative))
    if not (positive.size and negative.size):
        return None
    # It is the share of pairs that are in the right order, a tie counting half.
    below = sum(int(np.searchsorted(negative, positive, side).sum()) for side in ("left", "right"))
    return below / (2 * positive.size * negative.size)


def _retrieval(meter: Embeddings) -> float | None:
    vectors, labels, hits = np.stack(meter.vectors), np.array(meter.labels), 0
    for start in range(0, len(vectors), _BLOCK):
        cosines = vectors[start : start + _BLOCK] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        hits += int(np.count_nonzero(labels[cosines.argmax(1)] == labels[start : start + _BLOCK]))
    return hits / len(vectors) if len(vectors) > 1 else None


ACCURACY = Score("accuracy", True, Confusion, _accuracy)
SCORES = {
    score.name: score
    for score in (
        ACCURACY,
        Score("top5", True, TopFive, lambda meter: meter.hits / meter.positions),
        Score("f1", True, Confusion, _f1),
        Score("worst-recall", True, Confusion, _worst_recall),
        Score("auc", True, Ranking, _auc),
        Score("iou", True, Confusion, _iou),
        Score("mae", False, Errors, lambda meter: meter.absolute / meter.positions, is_share=False),
        Score("rmse", False, Errors, lambda meter: math.sqrt(meter.squared / meter.positions), is_share=False),
        Score("retrieval", True, Embeddings, _retrieval),
    )
}
