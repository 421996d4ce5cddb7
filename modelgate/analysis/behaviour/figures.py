"""The figures of one output over all the samples. docs/behaviour.md defines them."""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.behaviour import output_kinds
from modelgate.analysis.behaviour.scoring import Scoreboard, candidates, suited
from modelgate.analysis.run.arrays import Array
from modelgate.core import display
from modelgate.core.meters import LabelForm
from modelgate.core.results.diff import OutputFigures, ScoreChange
from modelgate.core.scores import ACCURACY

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


class Scoring(NamedTuple):
    labels: Array
    form: LabelForm
    # The scores that a rule asks for. With none, they are chosen to suit each output.
    names: Sequence[str] = ()


class Tally:
    def __init__(self, name: str, scoring: Scoring | None = None, is_sole_output: bool = True) -> None:
        self.name, self.is_transposed = name, False
        self.problem: str | None = None
        self._scoring, self._is_sole_output = scoring, is_sole_output
        # The old output's scores and the new one's, and the names of those to report.
        self.boards: tuple[Scoreboard, Scoreboard] | None = None
        self._names: Sequence[str] = ()
        self.kept: list[tuple[Array, Array]] = []
        self._room, self._compared = _KEPT_ELEMENTS, 0
        self._largest, self._old, self._difference, self._cosine = 0.0, 0.0, 0.0, 1.0
        self._same = self._positions = 0
        self._worst: list[tuple[float, int]] = []

    def add(self, sample: int, old: Array | None, new: Array) -> None:
        before = None if old is None else aligned(old, new)
        if self._scoring:
            labels, form, names = self._scoring
            if self.boards is None:
                self._names = names or candidates(new, labels, form)
                self.boards = Scoreboard(self._names, form), Scoreboard(self._names, form)
            self.boards[1].add(new, labels[sample, ...])
            if old is not None:
                self.boards[0].add(old if before is None else before, labels[sample, ...])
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

    def figures(self, wants_agreement: bool = False) -> OutputFigures:
        """Returns the figures. Top-1 agreement is among them only for class scores, unless it is asked for."""
        old, new = (board.values() for board in self.boards) if self.boards else ({}, {})
        names = self._names if self._scoring and self._scoring.names else suited(self._names, old or new)
        scores = {name: ScoreChange(old.get(name), new[name]) for name in names if name in new}
        accuracies = old.get(ACCURACY.name), new.get(ACCURACY.name)
        if self.problem or not self._compared:
            return OutputFigures(self.name, None, None, None, None, *accuracies, problem=self.problem, scores=scores)
        is_binary = bool(self.boards and self.boards[1].confusion.is_binary)
        holds = output_kinds.holds(self.name, [old for old, _ in self.kept], scores, is_binary, self._is_sole_output)
        return OutputFigures(
            self.name,
            self._largest,
            # If the old outputs are all zero, the error is relative to the new ones.
            math.sqrt(self._difference / (self._old or self._difference or 1)),
            self._cosine,
            self._same / self._positions if self._positions and (wants_agreement or holds == "classes") else None,
            *accuracies,
            worst_samples=tuple(-sample for _, sample in sorted(self._worst, reverse=True)),
            scores=scores,
            holds=holds,
        )
