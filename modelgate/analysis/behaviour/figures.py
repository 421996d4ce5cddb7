"""The figures of one output over all the samples. docs/behaviour.md defines them."""

import heapq
import math

import numpy as np

from modelgate.analysis.run.arrays import Array
from modelgate.core import display
from modelgate.core.results.diff import OutputFigures, ScoreChange
from modelgate.core.scores import ACCURACY, SCORES, Score

_WORST = 3
# The first samples are kept, up to this many elements, to look for a pattern in.
_KEPT_ELEMENTS = 2**17


def aligned(old: Array, new: Array) -> Array | None:
    """Returns the old values in the new ones' shape, if that takes only moving the channels or axes of length 1."""
    if old.shape == new.shape:
        return old
    wanted = np.squeeze(new).shape
    ways = [old, *((np.moveaxis(old, 0, -1), np.moveaxis(old, -1, 0)) if old.ndim > 1 else ())]
    return next((way.reshape(new.shape) for way in ways if np.squeeze(way).shape == wanted), None)


class Mean:
    """A score of one output, accumulated over the samples."""

    def __init__(self, score: Score) -> None:
        self._score, self._sum, self._fits = score, 0.0, True
        self.terms = 0

    def add(self, values: Array, label: Array) -> None:
        found = self._score.measure(values, label)
        self._fits &= found is not None
        if found:
            self._sum, self.terms = self._sum + found[0], self.terms + found[1]

    @property
    def value(self) -> float | None:
        return self._sum / self.terms if self._fits and self.terms else None


class Tally:
    def __init__(self, name: str) -> None:
        self.name, self.is_transposed = name, False
        self.problem: str | None = None
        self.scores = {name: (Mean(score), Mean(score)) for name, score in SCORES.items()}
        # The length of the last axis of an output that has a score for each class.
        self.classes = 0
        self.kept: list[tuple[Array, Array]] = []
        self._room, self._compared = _KEPT_ELEMENTS, 0
        self._largest, self._old, self._difference, self._cosine = 0.0, 0.0, 0.0, 1.0
        self._same = self._positions = 0
        self._worst: list[tuple[float, int]] = []

    def add(self, sample: int, old: Array | None, new: Array, label: Array | None) -> None:
        before = None if old is None else aligned(old, new)
        if label is not None:
            is_class_index = new.dtype.kind in "iub" and new.size == label.size
            self.classes = 0 if is_class_index or not new.ndim else new.shape[-1]
            for old_mean, new_mean in self.scores.values():
                new_mean.add(new, label)
                if old is not None:
                    old_mean.add(old if before is None else before, label)
        if old is not None and before is None:
            self.problem = (
                self.problem or f"is {display.shape(new.shape)}, not {display.shape(old.shape)}, for sample {sample:,}"
            )
        elif old is not None and before is not None:
            self.is_transposed |= np.squeeze(old).shape != np.squeeze(new).shape
            self._compare(sample, before, new)

    def _compare(self, sample: int, old: Array, new: Array) -> None:
        left, right = old.astype(np.float64, copy=False).ravel(), new.astype(np.float64, copy=False).ravel()
        self._compared += 1
        if not left.size:
            return
        apart = right - left
        squares, own, other = float(apart @ apart), float(left @ left), float(right @ right)
        self._largest, self._old = max(self._largest, float(np.abs(apart).max())), self._old + own
        self._difference += squares
        norms = math.sqrt(own * other)
        self._cosine = min(self._cosine, float(left @ right) / norms if norms else float(own == other))
        if new.dtype.kind != "f" and old.dtype.kind != "f":
            self._same, self._positions = self._same + int(np.count_nonzero(old == new)), self._positions + new.size
        elif new.ndim and new.shape[-1] > 1:
            self._same += int(np.count_nonzero(old.argmax(-1) == new.argmax(-1)))
            self._positions += new.size // new.shape[-1]
        if squares:
            (heapq.heappush if len(self._worst) < _WORST else heapq.heappushpop)(self._worst, (squares, -sample))
        if self._room > 0 and (not self.kept or self.kept[0][1].shape == new.shape):
            self._room -= new.size
            self.kept.append((old, new))

    def figures(self) -> OutputFigures:
        both = {name: ScoreChange(old.value, new.value) for name, (old, new) in self.scores.items()}
        accuracies = both[ACCURACY.name].old, both[ACCURACY.name].new
        scores = {name: score for name, score in both.items() if score.new is not None}
        if self.problem or not self._compared:
            return OutputFigures(self.name, None, None, None, None, *accuracies, problem=self.problem, scores=scores)
        return OutputFigures(
            self.name,
            self._largest,
            # If the old outputs are all zero, the error is relative to the new ones.
            math.sqrt(self._difference / (self._old or self._difference or 1)),
            self._cosine,
            self._same / self._positions if self._positions else None,
            *accuracies,
            worst_samples=tuple(-sample for _, sample in sorted(self._worst, reverse=True)),
            scores=scores,
        )
