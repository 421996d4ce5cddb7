"""This module answers a profile query from a model and its traces."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from modelgate.analysis import shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph.scopes import Amounts
from modelgate.core import display
from modelgate.core.errors import ModelgateError
from modelgate.core.results.profile import ProfileResult, Row
from modelgate.core.traces import MEMORY, TIMES, Logged, Trace
from modelgate.tools.inspect.previews import first_values
from modelgate.tools.profile import row_filter, timeline, trace_figures, views
from modelgate.tools.profile.nodes import Inventory, ProfileNode, inventory, unknown
from modelgate.tools.profile.query import AMOUNTS, DETAILS, Query, matches
from modelgate.tools.profile.views import Branch

_OPTION_NAMES = {name: option for option, name in AMOUNTS.items()}


class Subject(NamedTuple):
    """The operators with all that is known of them, for one step or the average."""

    analysis: Analysis
    inventory: Inventory
    trace: Trace
    step: int | None
    # The figures that something measures.
    known: tuple[str, ...]


def subject(analysis: Analysis, trace: Trace, log: Mapping[str, Logged], step: int | None = None) -> Subject:
    model = analysis.model
    if step is not None and step >= len(trace.steps):
        there = f"The steps are 0 to {len(trace.steps) - 1}" if trace.steps else "Steps come from --trace FILE"
        raise ModelgateError(f"{model.path}: there is no step {step}. {there}.")
    found = inventory(analysis, whole_graph=bool(trace.steps or log))
    if log and not trace_figures.add_log(found.nodes, log):
        raise ModelgateError(f"{model.path}: the OpLog names none of its operators. Pass the log of this graph.")
    if trace.steps:
        added = trace_figures.add_trace(found.nodes, trace, step, analysis)
        found.notes.extend(trace.notes)
        if len(added) == sum(bool(node.records) for node in found.nodes):
            found.notes.append("the trace names none of the model's operators; check that it is this model's")
        elif made := [node.name for node in added if not node.name.startswith("_")]:
            found.notes.append(f"only in the trace, as the runtime made or fused them: {display.listing(made, 2)}")
    static = ("macs", "flops") if model.graphs else ()
    return Subject(analysis, found, trace, step, ("params", "weight_bytes", "occurrence", *static, *trace.measures))


def has_stacks(about: Subject) -> bool:
    profiler = about.analysis.dialect.profiler()
    for node in about.inventory.nodes:
        node.stack = node.stack or (profiler.stack(node.op) if node.op else ())
    return any(node.stack for node in about.inventory.nodes)


def profile(about: Subject, query: Query, *, with_timeline: bool = False) -> ProfileResult:
    model, nodes, notes = about.analysis.model, about.inventory.nodes, list(about.inventory.notes)
    _require_view(about, query.view, with_timeline)

    @cache
    def counts(kind: str) -> bool:
        return matches(kind, query.account_types)

    root = views.GROUPINGS[query.view](nodes, lambda node: counts(node.type) or any(map(counts, node.other_types)))
    if not root.children and query.account_types:
        types = f"there are {display.listing(sorted({node.type for node in nodes}), 8)}"
        logged = (
            "; types such as _trainable_variables need --op-log"
            if about.analysis.dialect.profiler().read_op_log
            else ""
        )
        notes.append(f"no operator has a type that is accounted; {types}{logged}")
    if query.view == "code" and (lost := sum(_has_figures(node) for node in nodes if not node.stack)):
        notes.append(
            f"{display.plural(lost, 'operator')} without a Python stack {'is' if lost == 1 else 'are'} not counted"
        )
    query = _settled(query, about, root, notes)
    names = [branch.name for branch in root.children]
    left_out = row_filter.show(root, query)
    if names and not root.children and query.max_depth not in (0, 1):
        whole = f"; a regex must match a whole name, such as {display.listing(names)}"
        notes.append("no row passes the filters" + (whole if query.start or query.show else ""))
    return ProfileResult(
        path=model.path,
        format=model.format,
        view=query.view,
        steps=len(about.trace.steps),
        step=about.step,
        order_by=query.order_by or "name",
        select=query.select,
        incomplete={name: cause for name, cause in about.inventory.incomplete.items() if root.total[unknown(name)]},
        assumptions=tuple(about.analysis.assumptions),
        notes=tuple(notes),
        rows_left_out=left_out,
        rows=tuple(_rows(root, query, about)),
        spans=timeline.spans(root, query.view, about.step) if with_timeline else (),
    )


def _has_figures(node: ProfileNode) -> bool:
    return any(amount for name, amount in node.amounts.items() if name != "occurrence")


def _require_view(about: Subject, view: str, with_timeline: bool) -> None:
    model = about.analysis.model
    if view != "scope" and not model.graphs:
        cause = f"a {model.format} file has no graph, which the {view} view needs"
        raise ModelgateError(f"{model.path}: {cause}. Use --view scope.")
    if view == "code" and not has_stacks(about):
        remedy = about.analysis.dialect.profiler().stack_remedy
        raise ModelgateError(f"{model.path}: the code view needs Python stacks, and there are none. {remedy}.")
    if with_timeline and not about.trace.steps:
        raise ModelgateError(f"{model.path}: a timeline shows measured time. Pass --trace FILE.")


def _settled(query: Query, about: Subject, root: Branch, notes: list[str]) -> Query:
    """Returns a profile query with the defaults filled in, and without the columns that nothing measured."""
    traced, model = bool(about.trace.steps), about.analysis.model
    # Without a trace, the only bytes are the weights'.
    stand_ins = {} if traced else {"requested_bytes": "weight_bytes"}

    def why_not(figure: str) -> str:
        if figure not in (*TIMES, *MEMORY):
            return f"{_OPTION_NAMES[figure]} is unknown, as a {model.format} file has no graph"
        return f"{_OPTION_NAMES[figure]} " + ("is not in this runtime's traces" if traced else "needs --trace FILE")

    order_by = query.order_by and stand_ins.get(query.order_by, query.order_by)
    minimums = {stand_ins.get(name, name): least for name, least in query.minimums.items() if least}
    for figure in (order_by, *minimums):
        if figure and figure != "name" and figure not in about.known:
            raise ModelgateError(f"{model.path}: {why_not(figure)}. Order and filter by another figure.")
    if order_by is None:
        preferred = ("micros", "flops", "params") if query.view in ("op", "graph") else ("micros", "params", "flops")
        order_by = next(
            (name for name in preferred if root.total[name] and not root.total[unknown(name)]), "occurrence"
        )
    usual = ["params", "flops", "micros", "requested_bytes"] if traced else ["params", "weight_bytes", "flops"]
    usual += ["occurrence"] if query.view == "op" else []
    chosen = [stand_ins.get(name, name) for name in query.select]
    notes += [why_not(name) for name in chosen if name not in (*about.known, *DETAILS)]
    select = [name for name in chosen or (*usual, order_by, *minimums) if name in (*about.known, *DETAILS)]
    return query._replace(order_by=order_by, minimums=minimums, select=tuple(dict.fromkeys(select)))


def _rows(root: Branch, query: Query, about: Subject) -> Iterator[Row]:
    known = about.known
    uncertain = [(name, unknown(name)) for name in known if root.total[unknown(name)]]
    details = [name for name in query.select if name in DETAILS]

    def figures(amounts: Amounts) -> dict[str, int | None]:
        found: dict[str, int | None] = {name: amounts.get(name, 0) for name in known}
        return found | {name: None for name, mark in uncertain if amounts[mark] and not amounts[name]}

    pending = [(root, root, 0)]
    while pending:
        branch, parent, depth = pending.pop()
        own = figures(branch.own)
        total = own if branch.total is branch.own else figures(branch.total)
        incomplete = tuple([name for name, mark in uncertain if branch.total[mark]])
        separator = "." if ".".join(branch.path) == branch.name else "/"
        label = separator.join(branch.path[len(parent.path) :]) or branch.name
        described = {name: _detail(name, branch, about.analysis) for name in details}
        yield Row(branch.name, label, depth, own, total, incomplete, described)
        pending += [(child, branch, depth + 1) for child in reversed(branch.children)]


def _detail(name: str, branch: Branch, analysis: Analysis) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(value for node in branch.nodes for value in _values(name, node, analysis)))


def _values(name: str, node: ProfileNode, analysis: Analysis) -> tuple[Any, ...]:
    if name == "device":
        device = node.device or (node.op.details.notes.get("device") if node.op else None)
        return (device,) if device else ()
    if name == "op_types":
        return (node.type, *node.other_types)
    if name == "input_shapes":
        if not (node.graph and node.op and node.op.inputs):
            return ()
        known = shapes.for_inference(analysis)
        return (tuple(known.tensor(node.graph.name, key).shape for key in node.op.inputs if key is not None),)
    return tuple(filter(None, map(first_values, node.weights)))
