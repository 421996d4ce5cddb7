"""Finds the constants that keep a divisor from being zero."""

from collections.abc import Iterator, Sequence

from modelgate.core.flow import PASSING, Node


def of_divisor(nodes: Sequence[Node], node: Node) -> Iterator[int]:
    """Yields the scalar constant that is added to a division's divisor, or that bounds it, before any root."""
    if node.kind not in ("div", "reciprocal") or not node.inputs:
        return
    at = node.inputs[-1]
    while nodes[at].kind in ("sqrt", *PASSING) and nodes[at].inputs:
        at = nodes[at].inputs[0]
    if nodes[at].kind in ("add", "max"):
        yield from (own for own in nodes[at].inputs if nodes[own].kind == "constant" and nodes[own].size == 1)
