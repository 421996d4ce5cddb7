"""A comparison as the result that users see."""

from modelgate.analysis.compare import attribution
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.summary import notes, summarize, values_changed
from modelgate.core.results.diff import DiffResult


def diff_result(comparison: Comparison, *, in_full: bool = False) -> DiffResult:
    """With `in_full`, it also has what a check leaves out: the weights that kept their size, and the assumptions."""
    if not comparison.are_read:
        old, new = comparison.old, comparison.new
        summary = f"{'the same' if old.digest == new.digest else 'other'} content; only its size can be compared"
        return DiffResult(old.side(), new.side(), summary, None)
    assumed = dict.fromkeys(f"assumed: {each}" for each in (*comparison.old.assumptions, *comparison.new.assumptions))
    weights = sorted(comparison.pairs, key=lambda pair: -abs(pair.growth))
    others = (pair for pair in comparison.pairs if not pair.is_structural)
    return DiffResult(
        old=comparison.old.side(),
        new=comparison.new.side(),
        summary=summarize(comparison),
        values_changed=values_changed(comparison.pairs),
        weights=tuple(attribution.weight_change(pair, comparison) for pair in weights if pair.is_structural),
        op_counts=comparison.op_counts,
        interface=tuple(each.change for each in comparison.interface),
        versions=tuple(comparison.versions),
        attribution=tuple(attribution.attribute(comparison)),
        other_weights=tuple(attribution.weight_change(pair, comparison) for pair in others) if in_full else (),
        notes=(*notes(comparison), *(assumed if in_full else ())),
    )
