"""This module filters and sorts the branches of a view. The options mean what they do in tfprof."""

import heapq
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from modelgate.analysis.graph import scopes
from modelgate.tools.profile.nodes import unknown
from modelgate.tools.profile.query import Query, matches
from modelgate.tools.profile.views import Branch

# In the scope and graph views a minimum tests the row's own figure for these, and its total for the others.
_OWN_MINIMUMS = frozenset({"params", "weight_bytes", "macs", "flops", "occurrence"})


def show(root: Branch, query: Query) -> int:
    """Cuts the tree down to what the query shows, and sorts it. Returns the number of rows that only `top` left out."""
    if query.view == "op":
        _show_list(root, query)
    elif query.filters_rows:
        _show_tree(root, query)
    left_out = _fit(root, query) if query.top else 0
    if query.view != "op":
        order = _order(query)
        for branch in root.walk():
            branch.children.sort(key=order)
    return left_out


def _order(query: Query) -> Callable[[Branch], Any]:
    if query.order_by in (None, "name"):
        return lambda branch: branch.name
    figure = query.order_by
    return lambda branch: (-branch.total[figure], branch.name)


def _passes(branch: Branch, query: Query, traced: bool = False) -> bool:
    for figure, least in query.minimums.items():
        own = figure == "occurrence" if query.view == "op" else query.view != "code" and figure in _OWN_MINIMUMS
        # Among single operators, how often one occurs is how often it ran.
        ran = figure == "occurrence" and query.view in ("scope", "graph") and traced
        if (branch.own if own else branch.total)["runs" if ran else figure] < least:
            return False
    return matches(branch.name, query.show) and not matches(branch.name, query.hide)


def _show_tree(root: Branch, query: Query) -> None:
    pending = [(branch, root, 2) for branch in reversed(_starts(root, query))]
    root.children = []
    while pending:
        branch, parent, depth = pending.pop()
        below, branch.children = branch.children, []
        trimmed = matches(branch.name, query.trim)
        if (query.max_depth is not None and depth > query.max_depth) or (trimmed and query.view == "code"):
            continue
        if _passes(branch, query, traced=root.total["runs"] > 0):
            parent.children.append(branch)
            parent = branch
        if not trimmed:
            pending += [(child, parent, depth + 1) for child in reversed(below)]
    if query.displayed_only and query.view != "code":
        root.add_up()


def _starts(root: Branch, query: Query) -> list[Branch]:
    found, pending = [], root.children[::-1]
    while pending:
        branch = pending.pop()
        if matches(branch.name, query.start):
            found.append(branch)
        else:
            pending += reversed(branch.children)
    return found


def _show_list(root: Branch, query: Query) -> None:
    types = sorted(root.children, key=_order(query))
    _accumulate(types)
    first = next((place for place, branch in enumerate(types) if matches(branch.name, query.start)), len(types))
    root.children = []
    for place, branch in enumerate(types[first:]):
        if matches(branch.name, query.trim) or (query.max_depth is not None and place > query.max_depth):
            break
        if _passes(branch, query):
            root.children.append(branch)
    if query.displayed_only:
        root.total = _accumulate(root.children)


def _accumulate(types: Sequence[Branch]) -> scopes.Amounts:
    """Sets each operator type's total to its own figure plus those of all types after it."""
    rest = scopes.NOTHING
    for branch in reversed(types):
        branch.total = rest = scopes.added((rest, branch.own))
    return rest


def _fit(root: Branch, query: Query) -> int:
    """Keeps the `top` rows with the largest share of any figure on show, and returns how many it dropped."""
    rows = list(root.walk())[1:]
    if query.top is None or len(rows) <= query.top:
        return 0
    whole = [name for name in query.select if name != "occurrence" and not root.total[unknown(name)]]
    figures = [name for name in (query.order_by, *whole) if name and root.total[name]]
    # A total says how much is in a scope or under a line, but in the other views only where a row stands.
    nested = query.view in ("scope", "code")

    def share(branch: Branch) -> float:
        amounts = branch.total if nested else branch.own
        return max([amounts[name] / root.total[name] for name in figures], default=0.0)

    candidates = _informative(rows, query, figures) if nested else rows
    if query.view == "op" and query.order_by == "name":
        kept = set(rows[: query.top])
    else:
        largest = heapq.nlargest(query.top, candidates, key=share)
        kept = {branch for branch in largest if share(branch)} or set(largest)
    root.keep(kept)
    return len(rows) - len(kept)


def _informative(rows: list[Branch], query: Query, figures: Sequence[str]) -> list[Branch]:
    """Returns the rows, without those that only repeat the figures of the one above or below them."""
    shown = itemgetter(*figures) if figures else lambda total: None
    repeats = [
        (parent, child) for parent in rows for child in parent.children if shown(child.total) == shown(parent.total)
    ]
    if query.view == "scope":
        # The inner name says all that the outer one does.
        dull = {parent for parent, _ in repeats}
    else:
        dull = {child for _, child in repeats} | {branch for branch in rows if branch.in_framework}
    return [branch for branch in rows if branch not in dull] or rows
