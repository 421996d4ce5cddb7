"""Graphs that break their own format's rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.core import display
from modelgate.core.model import Op, TensorKey
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_type

if TYPE_CHECKING:
    from modelgate.analysis.shapes import Contradiction


def _first_contradictions(found: Sequence[Contradiction]) -> Iterator[Problem]:
    """One wrong size makes every stored shape after it wrong, so each chain is reported where it starts."""
    chains: list[tuple[str, Op, list[str]]] = []
    chain_of: dict[tuple[str, TensorKey | None], list[str]] = {}
    for graph, op, why in found:
        later = next((chain_of[graph, key] for key in op.inputs if (graph, key) in chain_of), None)
        if later is None:
            chains.append((why, op, later := []))
        else:
            later.append(op.name)
        chain_of.update({(graph, key): later for key in op.outputs if key is not None})
    for why, op, names in chains:
        after = [f"and so after it, at: {display.listing(names)}"] if names else []
        details = (*after, "export it again, or correct the shapes that it declares")
        yield Problem(f"{op.type} {display.shorten(op.name)}: {why}", op.name, details, series="shapes")


@rule("invalid-graph", needs="operators")
def invalid_graph(target: Target) -> Outcome:
    """Flags an operator that its opset does not have or that lacks an operand, and contradictory shapes. Infers shapes.

    ## Why
    Editing a graph by hand, such as lowering its opset number or changing an input's size, leaves a file that saves
    well. The runtime refuses it, or plans its memory from a shape that is wrong.

    ## Fix
    Export again instead of editing. If you must edit, use `onnx.version_converter`, and clear the stored shapes before
    inferring them anew. The subject is the operator's type for an opset, and its name for a shape.

    Opsets are those of ONNX 1.24. In a model that imports `com.microsoft`, what ONNX Runtime 1.32 adds to the default
    domain passes. Only a certain contradiction is flagged: not a dynamic size, nor a branch that may never run.

    ```yaml
    rules:
      invalid-graph: error
    ```
    """
    from modelgate.analysis import shapes

    reported: set[int] = set()
    for subject, verdict, remedy, ops in target.analysis.dialect.faults():
        reported.update(map(id, ops or ()))
        yield from (
            per_type(ops, verdict, remedy)
            if ops
            else [Problem(f"{subject} {verdict}; {remedy}", subject, unchecked=True)]
        )
    found = shapes.declared(target.analysis).contradictions
    yield from _first_contradictions([each for each in found if id(each.op) not in reported])
