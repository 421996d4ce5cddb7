"""What the scores keep of one output and its labels, sample by sample. Import it lazily: it loads NumPy."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# The ways in which labels say no and yes.
_TWO_CLASSES = ({0, 1}, {-1, 1}, {0, 255})
# The form of the labels is told from this many of their first values.
_LOOKED_AT = 2**20
_HALF = 2**31


class LabelForm(NamedTuple):
    """What all the labels together show, and one sample's cannot."""

    are_whole: bool
    are_binary: bool
    # Whether the last axis holds a share for each class.
    are_one_hot: bool

    @classmethod
    def of(cls, labels: Array) -> "LabelForm":
        first = labels[: max(_LOOKED_AT // max(labels[:1].size, 1), 1)]
        distinct = np.unique(first)
        has_shares = first.ndim > 1 and first.shape[-1] > 1 and bool((distinct >= 0).all())
        return cls(
            labels.dtype.kind != "f" or bool((distinct == np.round(distinct)).all()),
            len(distinct) <= 2 and any(set(distinct.tolist()) <= pair for pair in _TWO_CLASSES),
            has_shares and bool(np.allclose(first.sum(-1), 1, atol=1e-3)),
        )


class Meter:
    """Accumulates what some scores need of one output. It stops once a sample does not fit its label."""

    def __init__(self, form: LabelForm) -> None:
        self.form, self.fits, self.positions = form, True, 0

    def add(self, values: Array, label: Array) -> None:
        if self.fits:
            added = self.count(values, label)
            self.fits, self.positions = added is not None, self.positions + (added or 0)

    def count(self, values: Array, label: Array) -> int | None:
        """Takes in one sample. Returns the number of its positions, or None if the output does not fit the label."""
        raise NotImplementedError

    def by_class(self, values: Array, label: Array) -> tuple[Array, Array] | None:
        """Returns a row of class scores for each position, and each position's class; or None if there are none."""
        if self.form.are_one_hot and values.dtype.kind == "f" and values.size == label.size:
            label = np.asarray(label.argmax(-1))
        elif not self.form.are_whole:
            return None
        shape, wanted = np.squeeze(values).shape, np.squeeze(label).shape
        if len(shape) != len(wanted) + 1:
            is_flat = values.ndim and values.shape[-1] > 1 and values.size == label.size * values.shape[-1]
            return (values.reshape(label.size, -1), label.ravel()) if is_flat else None
        if shape[:-1] == wanted:
            return values.reshape(label.size, -1), label.ravel()
        # A mask from PyTorch has its classes first.
        return (values.reshape(-1, label.size).T, label.ravel()) if shape[1:] == wanted else None


class ClassCounts(NamedTuple):
    hits: int
    labelled: int
    chosen: int


class Confusion(Meter):
    """Counts how often each class was chosen for each label."""

    def __init__(self, form: LabelForm) -> None:
        super().__init__(form)
        self.is_binary, self.width = False, 0
        # Where a binary score is cut depends on all the samples, so both cuts are counted.
        self._pairs, self._pairs_at_zero = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
        self._is_within_unit = True

    def count(self, values: Array, label: Array) -> int | None:
        if values.dtype.kind in "iu" and values.size == label.size and self.form.are_whole:
            # The model gives the class itself.
            return _count_pairs(self._pairs, label, values)
        if found := self.by_class(values, label):
            self.width = found[0].shape[1]
            return _count_pairs(self._pairs, found[1], found[0].argmax(1))
        if values.size != label.size or not self.form.are_binary:
            return None
        self.is_binary = True
        self._is_within_unit &= bool(((values >= 0) & (values <= 1)).all())
        if self._is_within_unit:
            _count_pairs(self._pairs, label > 0, values > 0.5)
        return _count_pairs(self._pairs_at_zero, label > 0, values > 0)

    def classes(self) -> dict[int, ClassCounts]:
        """Returns the counts of each class that occurs in the labels."""
        pairs = self._pairs if self._is_within_unit else self._pairs_at_zero
        labelled, chosen = Counter[int](), Counter[int]()
        for (label, choice), count in pairs.items():
            labelled[label] += count
            chosen[choice] += count
        return {label: ClassCounts(pairs[label, label], count, chosen[label]) for label, count in labelled.items()}


def _count_pairs(pairs: Counter[tuple[int, int]], labels: Array, chosen: Array) -> int:
    if labels.size == 1:
        pairs[int(labels.item()), int(chosen.item())] += 1
        return 1
    codes = labels.ravel().astype(np.int64) * (2 * _HALF) + (chosen.ravel().astype(np.int64) + _HALF)
    for code, count in zip(*(array.tolist() for array in np.unique(codes, return_counts=True)), strict=True):
        pairs[code // (2 * _HALF), code % (2 * _HALF) - _HALF] += count
    return labels.size


class TopFive(Meter):
    """Counts the positions whose label is among the five highest scores."""

    hits = 0

    def count(self, values: Array, label: Array) -> int | None:
        if (found := self.by_class(values, label)) is None:
            return None
        rows, labels = found
        # Of equal scores the later class ranks higher, as in scikit-learn.
        best = np.argsort(rows, axis=1, kind="stable")[:, -5:]
        self.hits += int(np.count_nonzero(best == labels[:, None]))
        return len(labels)


class Ranking(Meter):
    """Keeps the binary scores of the positive positions, and those of the negative ones."""

    def __init__(self, form: LabelForm) -> None:
        super().__init__(form)
        self.positive, self.negative = list[Array](), list[Array]()

    def count(self, values: Array, label: Array) -> int | None:
        if values.dtype.kind != "f" or not self.form.are_binary:
            return None
        if found := self.by_class(values, label):
            if found[0].shape[1] != 2:
                return None
            values, label = found[0][:, 1] - found[0][:, 0], found[1]
        elif values.size != label.size:
            return None
        self.positive.append(values.ravel()[label.ravel() > 0])
        self.negative.append(values.ravel()[label.ravel() <= 0])
        return label.size


class Errors(Meter):
    """Sums the absolute and the squared differences between the values and the labels."""

    absolute = squared = 0.0

    def count(self, values: Array, label: Array) -> int | None:
        if np.squeeze(values).shape != np.squeeze(label).shape:
            return None
        apart = values.ravel().astype(np.float64) - label.ravel()
        self.absolute += float(np.abs(apart).sum())
        self.squared += float(apart @ apart)
        return apart.size


class Embeddings(Meter):
    """Keeps each sample's vector at unit length, with its label."""

    def __init__(self, form: LabelForm) -> None:
        super().__init__(form)
        self.vectors, self.labels = list[Array](), list[float]()

    def count(self, values: Array, label: Array) -> int | None:
        is_vector = values.dtype.kind == "f" and np.squeeze(values).ndim == 1
        if not (is_vector and label.size == 1) or (self.vectors and self.vectors[0].size != values.size):
            return None
        self.vectors.append((values.ravel() / (np.linalg.norm(values) or 1)).astype(np.float32))
        self.labels.append(label.item())
        return 1
