"""The figures of one output over all the samples. docs/behaviour.md defines them."""

import heapq
import math

import numpy as np

from modelgate.analysis.run.arrays import Array
from modelgate.core import display
from modelgate.core.results.diff import OutputFigures

_WORST = 3
# The first samples are kept, up to this many elements, to look for a pattern in.
_KEPT_ELEMENTS = 2**17


def aligned(old: Array, new: Array) -> Array | None:
    """Returns the old values in the new ones' shape, if that takes only moving the channels or axes of length 1."""
    if old.shape == new.shape:
        return old
    wanted = np.squeeze(new).shape
    ways = [old, *((np.moveaxis(old, 0, -1), np.moveaxis(old, -1, 0)) if old.ndim > 1 else ())]
    return next((each.reshape(new.shape) for each in ways if np.squeeze(each).shape == wanted), None)


class Accuracy:
    def __init__(self) -> None:
        self.right = self.positions = self.classes = 0
        self.fits = True

    def add(self, values: Array, label: Array) -> None:
        is_one_hot = label.shape == values.shape and values.dtype.kind == "f" and values.ndim > 0 < values.shape[-1] - 1
        label = label.argmax(-1) if is_one_hot else label
        if values.dtype.kind in "iub" and values.size == label.size:
            # The model gives the class itself.
            chosen = values
        elif values.ndim and values.shape[-1] > 1 and values.size == label.size * values.shape[-1]:
            chosen, self.classes = values.argmax(-1), values.shape[-1]
        else:
            self.fits = False
            return
        self.right += int(np.count_nonzero(chosen.ravel() == label.ravel()))
        self.positions += label.size

    @property
    def share(self) -> float | None:
        return self.right / self.positions if self.fits and self.positions else None


class Tally:
    def __init__(self, name: str) -> None:
        self.name, self.is_transposed = name, False
        self.problem: str | None = None
        self.old_accuracy, self.new_accuracy = Accuracy(), Accuracy()
        self.kept: list[tuple[Array, Array]] = []
        self._room, self._compared = _KEPT_ELEMENTS, 0
        self._largest, self._old, self._difference, self._cosine = 0.0, 0.0, 0.0, 1.0
        self._same = self._positions = 0
        self._worst: list[tuple[float, int]] = []

    def add(self, sample: int, old: Array | None, new: Array, label: Array | None) -> None:
        before = None if old is None else aligned(old, new)
        if label is not None:
            self.new_accuracy.add(new, label)
            if old is not None:
                self.old_accuracy.add(old if before is None else before, label)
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
        accuracies = self.old_accuracy.share, self.new_accuracy.share
        if self.problem or not self._compared:
            return OutputFigures(self.name, None, None, None, None, *accuracies, problem=self.problem)
        return OutputFigures(
            self.name,
            self._largest,
            # Against outputs that are all zero, any difference is all of the new ones.
            math.sqrt(self._difference / (self._old or self._difference or 1)),
            self._cosine,
            self._same / self._positions if self._positions else None,
            *accuracies,
            worst_samples=tuple(-sample for _, sample in sorted(self._worst, reverse=True)),
        )
