"""This module adds the figures of traces and an OpLog to the model's operators."""

from collections import Counter
from collections.abc import Mapping, Sequence

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import scopes
from modelgate.core.traces import Logged, Trace
from modelgate.tools.profile.nodes import ProfileNode, unknown


def add_log(nodes: Sequence[ProfileNode], log: Mapping[str, Logged]) -> int:
    """Adds an OpLog's figures to the nodes, and returns the number of operators that the log knows."""
    known = [node for node in nodes if node.name in log]
    for node in known:
        entry = log[node.name]
        node.other_types += entry.types
        node.stack = entry.stack
        if entry.flops:
            node.amounts["flops"] = entry.flops
            node.amounts.pop(unknown("flops"), None)
    return len(known)


def add_trace(nodes: list[ProfileNode], trace: Trace, step: int | None, analysis: Analysis) -> list[ProfileNode]:
    """Adds a trace's figures to the nodes. Returns the operators that only the trace has, which join `nodes`."""
    by_name = {node.name: node for node in reversed(nodes) if node.op}
    profiler, by_op = analysis.dialect.profiler(), {id(node.op): node for node in nodes}
    numbered = [by_op[id(op)] for op in profiler.numbered_ops() if id(op) in by_op]
    added = []
    for number, records in enumerate(trace.steps):
        for record in records:
            node = by_name.get(record.name) or by_name.get(profiler.stored_name(record.name))
            if node is None and record.position is not None and record.position < len(numbered):
                node = numbered[record.position] if numbered[record.position].type.endswith(record.type) else None
            if node is None:
                path = scopes.path(record.name, analysis.format, record.type)
                node = by_name[record.name] = ProfileNode(
                    record.name, record.type, path, scopes.Amounts(occurrence=1), short_name=record.name
                )
                added.append(node)
            node.records.setdefault(number, []).append(record)
    nodes += added
    for node in nodes:
        if node.records:
            _measure(node, step)
    return added


def _measure(node: ProfileNode, step: int | None) -> None:
    node.device = next(
        (record.device for run in node.records.values() for record in run if not record.on_accelerator), ""
    )
    node.other_types += (node.device,) if node.device else ()
    steps = list(node.records.values()) if step is None else [node.records.get(step, [])]
    sums: Counter[str] = Counter()
    for records in steps:
        for record in records:
            sums.update(record.amounts)
    node.amounts.update({name: amount // len(steps) for name, amount in sums.items()})
    if node.device:
        # In a loop an operator does its work many times, and in a step that skips it, none.
        for name in ("macs", "flops"):
            node.amounts[name] *= node.amounts["runs"]
