"""Finds a batch that is declared dynamic, and that a constant shape inside the graph has fixed."""

from collections.abc import Iterator

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.core.facts import Contradiction, Step


def has_dynamic_batch(analysis: Analysis) -> bool:
    inputs = analysis.model.inputs or ()
    return any(port.shape and len(port.shape) > 1 and not isinstance(port.shape[0], int) for port in inputs)


def failures(known: shapes.Shapes) -> Iterator[Contradiction]:
    """Yields the operators that an inference needs, and that do not fit these shapes."""
    needed = {id(step.op) for step in known.needed(known.entry)}
    return (found for found in known.contradictions if found.graph != known.entry.graph.name or id(found.op) in needed)


def fixed_at_one(analysis: Analysis) -> Contradiction | None:
    """Returns where a batch of 2 fails, if the cause is a reshape to a constant shape that starts with 1."""
    if not has_dynamic_batch(analysis) or not (kinds := analysis.dialect.types_with("reshapes")):
        return None
    declared = shapes.declared(analysis)
    frames = [declared.entry, *declared.frames]
    suspects = {
        id(step.op) for frame in frames for step in frame.steps if step.op.type in kinds and _starts_with_one(step)
    }
    if not suspects or next(failures(shapes.at_batch(analysis, 1)), None):
        return None
    doubled = shapes.at_batch(analysis, 2)
    failure = next(failures(doubled), None)
    if failure is None or id(failure.op) in suspects:
        return failure
    # With a -1 in its shape the reshape itself fits, and what reads it fails.
    graph = analysis.model.graphs[failure.graph]
    sources = (graph.producers.get(key) for key in failure.op.inputs if key is not None)
    return next((failure._replace(op=op) for op in sources if op and id(op) in suspects), None)


def _starts_with_one(step: Step) -> bool:
    """Says whether a reshape takes data whose first size is dynamic to a stored shape whose first size is 1."""
    if not step.has(0) or not step.has(1) or (shape := step[0].shape) is None:
        return False
    target = step[1]
    is_stored = target.value is not None and not target.adapts and len(target.value) > 1
    return is_stored and shape[:1] == (None,) and (target.value or ())[:1] == (1,)
