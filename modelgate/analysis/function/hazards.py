"""Finds what a conversion has ruined in a graph that still loads: a guard that became zero, and crushed scores."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.function.change import Change
from modelgate.core import display
from modelgate.core.flow import PASSING
from modelgate.core.model import Weight

if TYPE_CHECKING:
    from modelgate.core.flow import Flow

# With a step of the first size a score has five values at most, and with the second it is 0 or 1.
_COARSE_STEP, _RUINOUS_STEP = 0.25, 1.0


def find(analysis: Analysis) -> Iterator[Change]:
    """Yields the hazards of one model. Its flow is only built if its constants or its outputs give cause."""
    checks = [check for may_apply, check in _CHECKS if may_apply(analysis)] if analysis.model.entry else []
    if checks:
        from modelgate.analysis.function import lowering

        if flow := analysis.once(lowering.lower):
            for check in checks:
                yield from check(analysis, flow)


def _has_half_zero(analysis: Analysis) -> bool:
    return any(_is_half_zero(weight) for weight in analysis.model.weights if weight.params == 1)


def _is_half_zero(weight: Weight) -> bool:
    return weight.dtype == "float16" and weight.values is not None and not any(next(weight.values.read(2), b""))


def _lost_guards(analysis: Analysis, flow: "Flow") -> Iterator[Change]:
    from modelgate.analysis.function import guards, wording

    found = [
        (node, flow.stored[guard].weight.name)
        for node in flow.nodes
        for guard in guards.of_divisor(flow.nodes, node)
        if guard in flow.stored and _is_half_zero(flow.stored[guard].weight)
    ]
    if found:
        (node, name), more = found[0], [own.name for own, _ in found[1:]]
        message = f"{wording.operator(node)} can divide by zero: its epsilon {display.shorten(name)} is 0 in float16"
        remedy = "an input of zeros gives NaN; use an epsilon of at least 1e-7, or keep this part in float32"
        yield Change(node.name, message, (*([f"and so: {display.listing(more)}"] if more else []), remedy))


def _has_coarse_output(analysis: Analysis) -> bool:
    graph, ports = analysis.model.entry, analysis.model.outputs or ()
    assert graph is not None
    if any((port.scale or 0) >= _COARSE_STEP for port in ports):
        return True
    if not any(analysis.dialect.describe_type(kind).family == "quantization" for kind in analysis.model.op_counts):
        return False
    ends = (graph.producers.get(port.tensor) for port in ports if port.tensor is not None)
    return any(op and analysis.dialect.describe(op).moves_only for op in ends)


def _crushed_scores(analysis: Analysis, flow: "Flow") -> Iterator[Change]:
    from modelgate.analysis.function import outputs

    kinds = outputs.kinds(flow)
    for port, at in zip(analysis.model.outputs or (), flow.outputs, strict=True):
        node, step = flow.nodes[at], 0.0
        while node.kind in PASSING:
            if node.kind == "quantize" and node.numbers and node.size > 0:
                step = max(step, (node.numbers[1] - node.numbers[0]) / node.size)
            node = flow.nodes[node.inputs[0]]
        if node.kind == "concat" and step >= _COARSE_STEP and outputs.PROBABILITIES in kinds[at]:
            message = (
                f"{display.shorten(node.op)} joins scores from 0 to 1 with larger numbers in output "
                f"{display.shorten(port.names[0])}, so they share a quantization step of {step:.3g}"
            )
            effect = "nearly every score is rounded to 0" if step >= _RUINOUS_STEP else "the scores are very coarse"
            remedy = f"{effect}; give them an output of their own, or scale the boxes to 0..1"
            yield Change(port.names[0], message, (remedy,), doubtful=step < _RUINOUS_STEP)


_CHECKS = ((_has_half_zero, _lost_guards), (_has_coarse_output, _crushed_scores))
