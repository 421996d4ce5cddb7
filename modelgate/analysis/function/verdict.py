"""Says how a model's function changed. NumPy is loaded only if there is something to compare."""

from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.function.change import Change


def changes(comparison: Comparison) -> list[Change]:
    """Returns how the new version's graph or weights compute something else, as far as its weights are the base's."""
    if comparison.unread or comparison.old.missing or not comparison.are_read or comparison.has_same_files:
        return []
    from modelgate.analysis.function import comparing

    return comparison.once(comparing.changes)
