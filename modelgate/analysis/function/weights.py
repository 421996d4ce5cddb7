"""Finds a few weights that are the base's, but permuted, transposed or multiplied. It needs no graph."""

import math
from collections.abc import Container, Iterator, Sequence

from modelgate.analysis.compare import attribution
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.values import Move
from modelgate.analysis.function import training, wording
from modelgate.analysis.function.change import Change
from modelgate.core import display

_WORDS = {
    "transposed": "transposed",
    "rows": "with its rows permuted, so that they are in another order",
    "columns": "with its columns or channels permuted, so that they are in another order",
    "shuffled": "with its values permuted, so that they are in another order",
}


def changes(comparison: Comparison, explained: Container[str]) -> Iterator[Change]:
    """Yields the weights that are rearranged or multiplied, if no other kernel has been trained.

    `explained` names those whose change the graph has already accounted for.
    """
    if not comparison.has_values_to_compare or training.has_trained_kernels(
        comparison.old, comparison.new, comparison.pairs
    ):
        return
    moves = [move for move in comparison.moves if move.pair.old and move.pair.old.shape == move.pair.latest.shape]
    if any(training.is_trained(move) and len(move.pair.latest.shape) > 1 for move in moves):
        return
    odd = [move for move in moves if move.is_learned and move.kind in training.REARRANGED]
    # A bias moves along with its kernel.
    odd = [move for move in odd if len(move.pair.latest.shape) > 1] or odd
    doubtful = _may_cancel(odd) or _has_other_settings(comparison)
    groups: dict[str, list[str]] = {}
    for move in (move for move in odd if move.pair.latest.name not in explained):
        words = _WORDS.get(move.kind) or f"multiplied by {wording.number(_factor(move))}"
        groups.setdefault(words, []).append(attribution.label(move.pair.latest))
    for words, names in groups.items():
        details = (f"and so: {display.listing(names[1:])}",) if names[1:] else ()
        yield Change(names[0], f"the weight {display.shorten(names[0])} is the base's, {words}", details, doubtful)


def _factor(move: Move) -> float:
    return math.copysign(math.sqrt(move.distance.new / move.distance.old), move.distance.cosine)


def _may_cancel(moves: Sequence[Move]) -> bool:
    """Says whether one change may undo another, as when hidden units are reordered, or a scale moves on a layer."""
    kinds = {move.kind for move in moves}
    grows = {abs(_factor(move)) > 1 for move in moves if move.kind == "scaled"}
    return {"rows", "columns"} <= kinds or len(grows) > 1


def _has_other_settings(comparison: Comparison) -> bool:
    """Says whether a setting changed that may make up for the weights, such as an adapter's alpha."""
    return any(difference.kind == "function" for difference in comparison.differences)
