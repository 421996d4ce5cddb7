"""The figures that take shape inference."""

from collections.abc import Sequence

from modelgate.analysis import cost, shapes
from modelgate.analysis.analysis import Analysis, Figure
from modelgate.analysis.cost import memory
from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.model import Op, Port


def op_output_elements(analysis: Analysis) -> Figure:
    known = shapes.for_inference(analysis) if analysis.input_shapes else shapes.declared(analysis)
    parts, incomplete = [], None
    for step in known.frame(next(iter(analysis.model.graphs))).steps:
        total = 0
        for key, fact in zip(step.op.outputs, step.outputs, strict=True):
            elements = 0 if key is None else fact.elements
            total += elements or 0
            if elements is None and incomplete is None:
                incomplete = fact.cause or Cause(f"the shapes at {step.label} are not known")
        parts.append((analysis.format.own_name(step.op.name, step.op.type), total))
        incomplete = incomplete or (None if step.is_foreign else step.problem)
    return Figure(sum(size for _, size in parts), incomplete, lambda: parts)


def macs(analysis: Analysis) -> Figure:
    return _total(analysis, [(each.op, each.macs, each.macs_unknown) for each in cost.op_costs(analysis)])


def flops(analysis: Analysis) -> Figure:
    return _total(analysis, [(each.op, each.flops, each.flops_unknown) for each in cost.op_costs(analysis)])


def _total(analysis: Analysis, rows: Sequence[tuple[Op, int, str | None]]) -> Figure:
    parts = [(analysis.format.own_name(op.name, op.type), value) for op, value, _ in rows if value]
    incomplete = next((cause for _, _, cause in rows if cause), None) or _untraced_output(analysis)
    return Figure(sum(value for _, value in parts), incomplete, lambda: parts)


def peak_activation_bytes(analysis: Analysis) -> Figure:
    line = memory.timeline(analysis)
    place = ""
    if op := line.peak and line.peak.op:
        place = f"at {display.shorten(op.type)} {display.shorten(analysis.format.own_name(op.name, op.type), 40)}; "
    incomplete = line.incomplete or _untraced_output(analysis)
    # With tensors missing from the sums, the real peak may be at another operator.
    note = f"{'highest known ' if incomplete and place else ''}{place}a lower bound, not a runtime's arena"
    alive = [(analysis.format.own_name(name, ""), size) for name, size in line.alive]
    return Figure(sum(size for _, size in alive), incomplete, lambda: alive, note)


def _untraced_output(analysis: Analysis) -> str | None:
    model = analysis.model
    port = next((port for port in model.outputs or () if port.tensor is None), None) if model.signature else None
    return port and Cause(f"the output {display.shorten(port.name)} is not a plain tensor, so it is not traced")


def inferred_outputs(analysis: Analysis) -> tuple[Port, ...]:
    """Returns the outputs of a graph that does not declare them, at the model's own input shapes."""
    facts, is_bare = shapes.declared(analysis).entry.facts, analysis.model.outputs_inferred
    return tuple(
        port._replace(dtype=facts[port.tensor].dtype, shape=facts[port.tensor].shape)
        if port.tensor in facts and (is_bare or port.shape is None)
        else port
        for port in analysis.model.outputs or ()
    )
