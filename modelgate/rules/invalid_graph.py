"""Graphs that break their own format's rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.analysis import onnx_opsets
from modelgate.core import display
from modelgate.core.model import Model, Op, TensorKey
from modelgate.rules._findings import few, per_type
from modelgate.rules.rule import Outcome, Problem, Target, rule

if TYPE_CHECKING:
    from modelgate.analysis.shapes import Contradiction


def _not_in_opset(model: Model, kind: str) -> tuple[str, str] | None:
    """What is wrong with using this type, and the remedy."""
    known, domain = onnx_opsets.known(), onnx_opsets.domain_of(kind)
    opset = model.opsets.get(domain)
    if opset is None:
        # Before IR version 3 a file imported nothing.
        return (
            ("is in a domain that the model does not import", f"add {domain or 'ai.onnx'} to opset_import")
            if model.opsets
            else None
        )
    if domain not in known.newest:
        return None
    # ONNX Runtime's optimizer writes some of its own operators into the default domain.
    if "com.microsoft" in model.opsets and known.onnxruntime.get(kind, opset + 1) <= opset:
        return None
    if kind not in known.standard:
        return (
            (f"is not in opset {opset}", "replace it, or give it a domain of its own")
            if opset <= known.newest[domain]
            else None
        )
    first, removed = known.standard[kind]
    if opset < first:
        return f"is not in opset {opset}", f"it came with opset {first}; export at that, or replace it"
    if removed is not None and opset >= removed:
        return f"is not in opset {opset}", f"opset {removed} removed it; export again with a current exporter"
    return None


def _onnx_operators(model: Model) -> Outcome:
    known = onnx_opsets.known()
    faults = {kind: fault for kind in model.op_counts if (fault := _not_in_opset(model, kind))}
    users: dict[str, list[Op]] = {}
    for graph, op in model.find_ops(faults.__contains__):
        is_function = any(model.graphs[name].parent is None for name in op.calls)
        # A function has imports of its own.
        if not is_function and (graph is model.main or op.domain in model.opsets):
            users.setdefault(op.type, []).append(op)
    for kind, ops in sorted(users.items()):
        yield from per_type(ops, *faults[kind])
    for domain, newest in known.newest.items():
        if model.opsets.get(domain, 0) > newest:
            name = domain or "ai.onnx"
            message = f"{name} opset {model.opsets[domain]} is newer than modelgate knows ({newest}); upgrade modelgate"
            yield Problem(message, name, unchecked=True)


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
        yield Problem(f"{op.type} {display.shorten(op.name)}: {why}", op.name, details)


@rule("invalid-graph")
def invalid_graph(target: Target) -> Outcome:
    """Flags an operator that its opset does not have, and shapes that contradict the graph. Infers shapes.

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

    target.graphs()
    if target.model.dialect == "onnx":
        yield from _onnx_operators(target.model)
    if target.model.dialect == "tflite":
        newer = (kind for kind in target.model.op_counts if kind.startswith("BUILTIN_"))
        yield from (Problem(f"{kind} is newer than modelgate; upgrade it", kind, unchecked=True) for kind in newer)
    yield from few(list(_first_contradictions(shapes.declared(target.analysis).contradictions)))
