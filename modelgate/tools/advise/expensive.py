"""The checker that reports the costliest operator types, scopes and lines: in time with a trace, else in FLOPs."""

import heapq
from collections.abc import Iterator, Sequence
from typing import Literal

from modelgate.core.errors import NotApplicableError
from modelgate.core.results.advise import Advice, AdvicePart
from modelgate.tools.profile import views
from modelgate.tools.profile.nodes import unknown
from modelgate.tools.profile.profile import Subject, has_stacks
from modelgate.tools.profile.views import Branch

NAME = "expensive-operations"
_TOP = 3
_CODE_LEVELS = 4
# What is too quick to mention, as in tfprof; and the same for FLOPs, as a share.
_LEAST_MICROS = {"scopes": 100, "code": 1000}
_LEAST_SHARE = 0.1
_NEARLY_ALL = 0.99
Figure = Literal["micros", "flops"]


def advise(about: Subject, notes: list[str]) -> Iterator[Advice]:
    model, nodes = about.analysis.model, about.inventory.nodes
    if not model.graphs:
        raise NotApplicableError(f"a {model.format} file has no graph")
    figure: Figure = "micros" if about.trace.steps else "flops"
    types = views.by_type(nodes, lambda node: True)
    whole, cause = types.total[figure], about.inventory.incomplete.get(figure) if types.total[unknown(figure)] else None
    # What is left when most products cannot be sized would rank the wrong operators.
    mostly_unknown = cause and types.total[unknown("macs")] > sum(node.amounts["macs"] > 0 for node in nodes)
    if not whole or mostly_unknown:
        raise NotApplicableError(cause or "no operator has a cost")
    if figure == "flops":
        notes += [cause.prefixed("FLOPs are incomplete: ")] if cause else []
        notes += [f"assumed: {assumption}" for assumption in about.analysis.assumptions]

    def advice(subject: str, title: str, rows: Sequence[tuple[Branch, int]]) -> Iterator[Advice]:
        parts = tuple(_part(branch, depth, figure, whole) for branch, depth in rows)
        if parts:
            yield Advice(
                NAME, subject, f"{title} with the most {'time' if figure == 'micros' else 'FLOPs'}", parts=parts
            )

    def least(subject: str) -> float:
        return _LEAST_MICROS[subject] if figure == "micros" else _LEAST_SHARE * whole

    yield from advice("types", "operator types", [(branch, 0) for branch in _top(types, figure, 1)])
    scopes = _fork(views.by_scope(nodes, lambda node: True), figure)
    yield from advice("scopes", "scopes", [(branch, 0) for branch in _top(scopes, figure, least("scopes"))])
    if has_stacks(about):
        code = views.by_code(nodes, lambda node: True)
        if own := {branch for branch in code.walk() if not branch.in_framework} - {code}:
            code.keep(own)
        yield from advice("code", "lines of code", list(_hot_code(code, figure, least("code"))))


def _top(parent: Branch, figure: Figure, least: float) -> list[Branch]:
    large = (child for child in parent.children if child.total[figure] >= least)
    return heapq.nsmallest(_TOP, large, key=lambda child: (-child.total[figure], child.name))


def _fork(branch: Branch, figure: Figure) -> Branch:
    """Descends a cost tree while one child has nearly all the cost, and returns the node where that stops."""
    while True:
        heir = next(
            (child for child in branch.children if child.total[figure] >= _NEARLY_ALL * branch.total[figure]), None
        )
        if heir is None or not heir.children:
            return branch
        branch = heir


def _hot_code(root: Branch, figure: Figure, least: float) -> Iterator[tuple[Branch, int]]:
    pending = [(root, -1)]
    while pending:
        branch, depth = pending.pop()
        if branch is not root:
            yield branch, depth
        below = _top(_fork(branch, figure), figure, least) if depth + 1 < _CODE_LEVELS else []
        pending += [(child, depth + 1) for child in reversed(below)]


def _part(branch: Branch, depth: int, figure: Figure, whole: int) -> AdvicePart:
    total = branch.total
    split = f"cpu {total['cpu_micros']:,} us, accelerator {total['accelerator_micros']:,} us"
    remark = split if total["accelerator_micros"] else None
    return AdvicePart(branch.name, total[figure], figure, total[figure] / whole, remark, depth)
