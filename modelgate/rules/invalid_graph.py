"""The rule against graphs that break their own format's rules."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph.usage import inference_ops, running_ops
from modelgate.core import display
from modelgate.core.model import Op, TensorKey
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_callback, per_type

if TYPE_CHECKING:
    from modelgate.analysis.shapes import Contradiction

_LEAST_SPARE_BYTES = 256


@rule("invalid-graph", needs="operators")
def invalid_graph(target: Target) -> Outcome:
    """Flags a graph that its runtime refuses, or that loads and cannot work. Infers shapes.

    ## Why
    A conversion to float16 that misses an operand, or an edit by hand such as a lower opset number, leaves a file that
    saves well and does not load. So does a Python callback (`tf.py_function`): the file holds only a token for a
    function of the process that wrote it.

    ## Fix
    Export again instead of editing. If you must edit, use `onnx.version_converter`. Rewrite a callback with operators.
    The subject is the operator's type, or its name for a shape or a cycle.

    It finds operands of different types, shapes that cannot fit, a cycle and a callback. In ONNX it also finds an
    opset that does not exist, an operator that its opset lacks, and missing or unknown operands and attributes; opsets
    are those of ONNX 1.24. It does not flag a dynamic size, a branch that may never run, or a stale stored shape that
    the runtime works out again. By default it only warns of what some runtime may load: an operator that only ONNX
    Runtime or TensorRT has, an opset just past the newest, or a callback that no signature needs.

    These load, and cannot work: a dynamic batch with a constant 1 in a reshape; a SavedModel whose table is never
    initialized, whose vocabulary is no asset, or whose variables are never restored; a quantized output in which scores
    share a step of 1 or more with boxes; and an epsilon that float16 has rounded to 0. By default it only warns of the
    batch in TFLite, whose callers get the stored size unless they ask; of a step from 0.25; and of a weights file that
    the graph leaves half unused.

    ```yaml
    rules:
      invalid-graph: {ignore: [MyTensorRtLayer]}
    ```
    """
    from modelgate.analysis import shapes

    analysis, reported = target.analysis, set[int]()
    for fault in analysis.dialect.faults():
        reported.update(map(id, fault.ops or ()))
        whole = Problem(
            f"{fault.subject} {fault.verdict}; {fault.remedy}", fault.subject, unchecked=not fault.is_certain
        )
        problems = per_type(fault.ops, fault.verdict, fault.remedy) if fault.ops else [whole]
        yield from (problem._replace(doubtful=not fault.is_certain) for problem in problems)
    yield from _callbacks(analysis)
    yield from _cycles(analysis)
    found = [
        contradiction
        for contradiction in shapes.declared(analysis).contradictions
        if id(contradiction.op) not in reported
    ]
    yield from _first_contradictions(
        analysis, [contradiction for contradiction in found if not contradiction.is_stored]
    )
    if analysis.dialect.trusts_stored_shapes:
        stale = _first_contradictions(analysis, [contradiction for contradiction in found if contradiction.is_stored])
        yield from (problem._replace(doubtful=True) for problem in stale)
    yield from _spare_bytes(analysis)
    if not (reported or found):
        yield from _unworkable(analysis)


def _unworkable(analysis: Analysis) -> Iterator[Problem]:
    """Yields what keeps a graph that loads from giving right answers."""
    from modelgate.analysis.function import hazards
    from modelgate.analysis.shapes import batch

    if failure := batch.fixed_at_one(analysis):
        op = failure.op
        message = f"the batch is declared dynamic, but {op.type} {display.shorten(op.name)} fixes it at 1"
        details = (
            f"with a batch of 2: {failure.message}",
            "compute that shape from the input's, or declare a batch of 1",
        )
        # Where the file stores a size too, callers get that one unless they ask for another.
        graph = analysis.model.entry
        has_default = graph is not None and any(graph.tensor(key).stored_shape for key in graph.inputs)
        yield Problem(message, op.name, details, doubtful=has_default)
    for hazard in hazards.find(analysis):
        yield Problem(hazard.message, hazard.subject, hazard.details, doubtful=hazard.doubtful)


def _spare_bytes(analysis: Analysis) -> Iterator[Problem]:
    model = analysis.model
    if not (paths := analysis.dialect.weight_files()) or model.uncounted_weights:
        return
    size = sum(model.files[path] for path in paths)
    used = sum(weight.bytes + analysis.dialect.weight_padding for weight in model.weights)
    if size >= 2 * used and size - used >= _LEAST_SPARE_BYTES:
        names = [*map(posixpath.basename, paths)]
        message = f"the graph uses {display.size(used)} of the {display.size(size)} in {display.listing(names)}"
        remedy = "that may be another export's file, or one that was appended to; delete it, and export again"
        yield Problem(message, names[0], (remedy,), doubtful=True)


def _served(analysis: Analysis) -> set[int]:
    """Returns the ids of the operators that an inference runs. A graph that is still being trained serves none."""
    if analysis.dialect.runs_on_demand and not analysis.model.signatures and analysis.dialect.types_with("update"):
        return set()
    return {id(op) for _, op in inference_ops(analysis)}


def _callbacks(analysis: Analysis) -> Iterator[Problem]:
    callbacks = [op for _, op in running_ops(analysis, "callback")]
    served = [op for op in callbacks if id(op) in analysis.once(_served)]
    yield from (problem._replace(doubtful=not served) for problem in per_callback(served or callbacks))


def _cycles(analysis: Analysis) -> Iterator[Problem]:
    from modelgate.analysis.shapes.order import cycle_in

    back_edges = analysis.dialect.types_with("back_edge")
    for graph in analysis.model.graphs.values():
        if cycle := cycle_in(graph, back_edges):
            first, details = cycle[0], (f"through: {display.listing([op.name for op in cycle], 6)}", "export it again")
            message = f"{first.type} {display.shorten(first.name)} depends on its own output: the graph has a cycle"
            yield Problem(message, first.name, details)


def _first_contradictions(analysis: Analysis, found: Sequence[Contradiction]) -> Iterator[Problem]:
    """Reports each chain of contradictions where it starts, since one wrong size makes those after it wrong."""
    chains: list[tuple[str, Op, list[str]]] = []
    chain_of: dict[tuple[str, TensorKey | None], list[str]] = {}
    for graph, op, why, _ in found:
        later = next((chain_of[graph, key] for key in op.inputs if (graph, key) in chain_of), None)
        if later is None:
            chains.append((why, op, later := []))
        else:
            later.append(op.name)
        chain_of.update({(graph, key): later for key in op.outputs if key is not None})
    for why, op, names in chains:
        after = [f"and so after it, at: {display.listing(names)}"] if names else []
        details = (*after, "export it again, or correct the shapes that it declares")
        message, is_idle = f"{op.type} {display.shorten(op.name)}: {why}", id(op) not in analysis.once(_served)
        yield Problem(message, op.name, details, series="shapes", doubtful=is_idle)
