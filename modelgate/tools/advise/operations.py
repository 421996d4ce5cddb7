"""The checker for operators that have a faster form, such as batch normalization that is not fused or folded."""

from collections.abc import Iterator

from modelgate.analysis.graph import wiring
from modelgate.core import display
from modelgate.core.dialect import Dialect
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Graph, Op
from modelgate.core.results.advise import Advice
from modelgate.core.traces import PlacedOp, SlowForm
from modelgate.tools.profile.profile import Subject

NAME = "operations"


def advise(about: Subject, notes: list[str]) -> Iterator[Advice]:
    model, dialect = about.analysis.model, about.analysis.dialect
    if not model.graphs:
        raise NotApplicableError(f"a {model.format} file has no graph")
    ops = [PlacedOp(node.graph, node.op, node.device) for node in about.inventory.nodes if node.graph and node.op]
    foldable = SlowForm(
        "foldable-batch-norm",
        [op for graph, op, _ in ops if _is_foldable(dialect, graph, op)],
        "batch normalization follows a convolution",
        "fold it into the convolution's weights; export in evaluation mode, with constant folding",
    )
    for subject, slow, message, remedy in (*dialect.profiler().slow_forms(ops), foldable):
        if slow:
            yield Advice(NAME, subject, f"{message}, at {display.listing([op.name for op in slow], 2)}", remedy)


def _is_foldable(dialect: Dialect, graph: Graph, op: Op) -> bool:
    if "batch_norm" not in dialect.describe(op).traits or dialect.in_training_mode(graph, op):
        return False
    # The convolution's bias may lie between.
    for _ in range(2):
        key = wiring.given(op, 0)
        if key is None or key not in graph.producers or len(graph.consumers[key]) > 1:
            return False
        op = graph.producers[key]
        if dialect.describe(op).like != "BiasAdd":
            break
    return dialect.describe(op).family == "convolution"
