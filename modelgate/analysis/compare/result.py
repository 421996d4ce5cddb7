"""Turns a comparison into the `DiffResult` that reports show."""

from modelgate.analysis.compare import attribution, ensembles
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.summary import notes, summarize
from modelgate.analysis.function import verdict
from modelgate.core.results.diff import DiffResult, LayerChange, WeightChange

_MOST_LAYERS = 200


def diff_result(
    comparison: Comparison, *, in_full: bool = False, with_values: bool = True, with_weights: bool = True
) -> DiffResult:
    """Returns a comparison as a `DiffResult`.

    With `in_full` it also lists the assumptions, and the weights that kept their size. Without `with_weights` it lists
    no weight.
    """
    old, new = comparison.old, comparison.new
    if not comparison.are_read:
        summary = f"{'the same' if old.digest == new.digest else 'other'} content; only its size can be compared"
        return DiffResult(old.side(), new.side(), summary, None)
    story, layers, relative = None, tuple[LayerChange, ...](), dict[int, float | None]()
    if ensembles.of_both(old, new):
        story = ensembles.leaning(old.contract.tabular, new.contract.tabular)
    elif with_values and comparison.has_values_to_compare:
        from modelgate.analysis.compare.value_summary import tell

        story, layers = tell(comparison)
        relative = {id(move.pair): move.distance.relative for move in comparison.moves if with_weights}

    def described(pair: Pair) -> WeightChange:
        is_same = id(pair) not in relative and pair.change == "unchanged" and all(side and side.digest for side in pair)
        return attribution.weight_change(pair, comparison, relative.get(id(pair), 0.0 if is_same else None))

    assumed = dict.fromkeys(f"assumed: {assumption}" for assumption in (*old.assumptions, *new.assumptions))
    structural, others = list[Pair](), list[Pair]()
    for pair in comparison.pairs if with_weights else ():
        (structural if pair.is_structural else others).append(pair)
    return DiffResult(
        old=old.side(),
        new=new.side(),
        summary=summarize(comparison),
        values_changed=comparison.values_changed,
        weights=tuple(map(described, sorted(structural, key=lambda pair: -abs(pair.growth)))),
        op_counts=comparison.op_counts,
        interface=tuple(difference.change for difference in comparison.differences),
        versions=tuple(comparison.versions),
        attribution=tuple(attribution.attribute(comparison)),
        other_weights=tuple(map(described, others if in_full else ())),
        notes=(*notes(comparison), *(assumed if in_full else ())),
        runtimes=tuple(comparison.raised_runtimes),
        function=tuple(change.message for change in verdict.changes(comparison) if in_full),
        parts=tuple(comparison.parts),
        input_shapes={**old.input_shapes, **new.input_shapes},
        values_summary=story,
        layers=layers if in_full else layers[:_MOST_LAYERS],
    )
