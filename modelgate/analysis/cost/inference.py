"""The figures that take shape inference."""

from collections.abc import Callable
from operator import attrgetter

from modelgate.analysis import cost, shapes
from modelgate.analysis.analysis import Analysis, Figure
from modelgate.analysis.cost import OpCost, memory
from modelgate.analysis.shapes import Step
from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.model import Port


def op_output_elements(analysis: Analysis) -> Figure:
    known = shapes.for_inference(analysis) if analysis.input_shapes else shapes.declared(analysis)
    steps, totals, incomplete = known.frame(next(iter(analysis.model.graphs))).steps, dict[Step, int](), None
    for step in steps:
        if step.repeats in totals:
            totals[step] = totals[step.repeats]
            continue
        totals[step] = 0
        for key, fact in zip(step.op.outputs, step.outputs, strict=True):
            elements = 0 if key is None else fact.elements
            totals[step] += elements or 0
            if elements is None and incomplete is None:
                incomplete = fact.cause or Cause(f"the shapes at {step.label} are not known")
        incomplete = incomplete or (None if step.is_foreign else step.problem)
    own_name = analysis.own_name
    return Figure(
        sum(totals.values()),
        incomplete,
        lambda: [(own_name(step.op.name, step.op.type), totals[step]) for step in steps],
    )


def macs(analysis: Analysis) -> Figure:
    return _total(analysis, attrgetter("macs"), attrgetter("macs_unknown"))


def flops(analysis: Analysis) -> Figure:
    return _total(analysis, attrgetter("flops"), attrgetter("flops_unknown"))


def _total(analysis: Analysis, value: Callable[[OpCost], int], cause: Callable[[OpCost], str | None]) -> Figure:
    costs, own_name = cost.op_costs(analysis), analysis.own_name
    return Figure(
        sum(map(value, costs)),
        next(filter(None, map(cause, costs)), None) or _untraced_output(analysis),
        lambda: [(own_name(op_cost.op.name, op_cost.op.type), value(op_cost)) for op_cost in costs if value(op_cost)],
    )


def peak_activation_bytes(analysis: Analysis) -> Figure:
    line = memory.timeline(analysis)
    place = ""
    if op := line.peak:
        place = f"at {display.shorten(op.type)} {display.shorten(analysis.own_name(op.name, op.type), 40)}; "
    incomplete = line.incomplete or _untraced_output(analysis)
    # With tensors missing from the sums, the real peak may be at another operator.
    note = f"{'highest known ' if incomplete and place else ''}{place}a lower bound, not a runtime's arena"
    alive = [(analysis.own_name(name, ""), size) for name, size in line.alive]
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
