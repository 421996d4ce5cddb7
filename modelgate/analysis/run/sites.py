"""Where one inference applies an activation function, and which of those places a runtime can show."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.analysis.graph.usage import needed_tensors
from modelgate.analysis.shapes.order import running_order
from modelgate.core import limits
from modelgate.core.activations import IN_CONTROL_FLOW, Activation, Probe
from modelgate.core.dialect import Dialect
from modelgate.core.model import Graph, Op, Port, TensorKey

_IS_COMPILED = "{} hides its activations in compiled code; use the model from before it was compiled"


class Site(NamedTuple):
    name: str
    op: str
    activation: Activation
    # The operators to go through from the entry graph, each by its place in its graph: calls, then the site's own.
    path: tuple[int, ...]
    # None where only the rank can tell.
    channel_axis: int | None = None
    # Why it cannot be observed, with the remedy.
    hidden: str | None = None
    # Its operator's first input and output.
    ends: tuple[TensorKey | None, TensorKey | None] = (None, None)


class _Frame(NamedTuple):
    graph: Graph
    prefix: str = ""
    path: tuple[int, ...] = ()
    hidden: str | None = None
    callers: tuple[tuple[Graph, Op], ...] = ()


def find_sites(analysis: Analysis) -> list[Site]:
    """Returns each activation function in the model, in stored order. One inside a function is listed for each call."""
    model, probe = analysis.model, analysis.dialect.probe()
    if model.entry is None or probe is None:
        return []
    sites: list[Site] = []
    frames, walked = [_Frame(model.entry)], 0
    for frame in frames:
        walked += len(frame.graph.ops) + 1
        limits.require_within(model.path, "operators, counting each call", walked, limits.OPERATORS)
        limits.require_within(model.path, "levels of calls", len(frame.path), limits.NESTING_DEPTH)
        for found in _walk(analysis.dialect, probe, frame):
            if isinstance(found, Site):
                sites.append(found)
            else:
                frames.append(found)
    return list(_named_apart(sorted(sites, key=lambda site: site.path)))


def visible_ops(analysis: Analysis) -> Iterator[tuple[Graph, Op, tuple[int, ...], str]]:
    """Yields the operators whose tensors a runtime can show, in running order, each with its path and scope."""
    dialect, model, probe = analysis.dialect, analysis.model, analysis.dialect.probe()

    def walk(graph: Graph, path: tuple[int, ...], prefix: str) -> Iterator[tuple[Graph, Op, tuple[int, ...], str]]:
        assert probe is not None
        limits.require_within(model.path, "levels of calls", len(path), limits.NESTING_DEPTH)
        needed = needed_tensors(graph, graph.outputs, effects=False) if dialect.runs_on_demand else None
        blocked, places = probe.unobservable(graph), {id(op): place for place, op in enumerate(graph.ops)}
        for op in running_order(graph, dialect.types_with("back_edge"), {})[0]:
            if op.name not in blocked and (needed is None or not needed.isdisjoint(op.outputs)):
                yield graph, op, (*path, places[id(op)]), prefix
                if op.calls and "plain_call" in dialect.describe(op).traits:
                    scope = probe.scope_of_call(op)
                    yield from walk(
                        model.graphs[op.calls[0]], (*path, places[id(op)]), prefix + (scope and f"{scope}/")
                    )

    return itertools.islice(walk(model.entry, (), ""), limits.OPERATORS) if model.entry and probe else iter(())


def inputs_needed(analysis: Analysis, sites: Iterable[Site]) -> tuple[Port, ...]:
    """Returns the model inputs that these activations depend on. In a training graph, that can leave out the labels."""
    graph, ports = analysis.model.entry, analysis.model.inputs or ()
    if not analysis.dialect.runs_on_demand or graph is None:
        return ports
    needed = needed_tensors(graph, (key for site in sites for key in graph.ops[site.path[0]].outputs), effects=False)
    return tuple(port for port in ports if port.tensor is None or port.tensor in needed)


def _walk(dialect: Dialect, probe: Probe, frame: _Frame) -> Iterator[Site | _Frame]:
    graph, model = frame.graph, dialect.model
    pruned = dialect.runs_on_demand and (frame.callers or model.signature)
    needed = needed_tensors(graph, graph.outputs, effects=False) if pruned else None
    blocked = probe.unobservable(graph)
    for place, op in enumerate(graph.ops):
        if needed is not None and needed.isdisjoint(op.outputs):
            continue
        name, path, hidden = frame.prefix + op.name, (*frame.path, place), frame.hidden or blocked.get(op.name)
        traits, ends = dialect.describe(op).traits, (wiring.given(op, 0), next(iter(op.outputs), None))
        if "compiled" in traits:
            yield Site(name, op.type, Activation("unknown"), path, hidden=_IS_COMPILED.format(op.type))
        elif None not in ends and (activation := probe.activation(graph, op, frame.callers)):
            yield Site(name, op.type, activation, path, probe.channel_axis(graph, op), hidden, ends)
        for called in op.calls:
            scope = probe.scope_of_call(op)
            prefix = frame.prefix + (scope and f"{scope}/")
            reason = hidden or (None if "plain_call" in traits else IN_CONTROL_FLOW.format(op.type))
            yield _Frame(model.graphs[called], prefix, path, reason, (*frame.callers, (graph, op)))


def _named_apart(sites: list[Site]) -> Iterator[Site]:
    taken, repeats = {site.name for site in sites}, Counter[str]()
    for site in sites:
        name = site.name
        while repeats[site.name] and name in taken:
            name = f"{site.name}_{repeats[site.name]}"
            repeats[site.name] += name in taken
        repeats[site.name] += 1
        taken.add(name)
        yield site._replace(name=name)
