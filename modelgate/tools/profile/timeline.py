"""This module turns a profile's rows into bars on a timeline."""

from collections.abc import Iterator

from modelgate.core.results.profile import Span
from modelgate.tools.profile.views import Branch


def spans(root: Branch, view: str, only_step: int | None) -> tuple[Span, ...]:
    if view == "code":
        return tuple(_flame(root))
    runs = [
        Span(
            node.name,
            type=node.type,
            device=run.device,
            thread=run.thread,
            start=run.start,
            duration=run.duration,
            step=step,
            requested_bytes=run.amounts.get("requested_bytes"),
        )
        for branch in root.walk()
        for node in branch.nodes
        for step, records in node.records.items()
        if only_step in (None, step)
        for run in records
    ]
    return tuple(sorted(runs, key=lambda span: (span.step, span.start, -span.duration)))


def _flame(root: Branch) -> Iterator[Span]:
    """Yields the bars of a flame graph, in which each source line is as wide as its total and lies under its caller."""
    starts = {root: 0}
    for branch in root.walk():
        start = starts.pop(branch)
        for child in branch.children:
            starts[child] = start
            if micros := child.total["micros"]:
                yield Span(child.name, "code", "Python source", 0, start, micros)
            start += micros
