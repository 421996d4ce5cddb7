"""Finds the tables, vocabularies and variables that a SavedModel's signatures read, and that loading never fills."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence

from modelgate.analysis.graph import usage, wiring
from modelgate.core import display
from modelgate.core.dialect import Fault
from modelgate.core.model import Graph, Op, TensorKey
from modelgate.formats.tensorflow.graph import NodeDetails
from modelgate.formats.tensorflow.model import TensorFlowModel

_TABLES, _VARIABLES = ("HashTable", "HashTableV2"), ("VarHandleOp",)
_FINDS = ("LookupTableFind", "LookupTableFindV2")
_READS = ("ReadVariableOp", "ResourceGather")
_FROM_FILE = ("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
# These leave a resource as it is. Any other operator is taken to fill it.
_IDLE = (*_FINDS, *_READS, "Identity", "LookupTableSizeV2", "VarIsInitializedOp", "VariableShape", "DisableCopyOnRead")
_Place = tuple[str, TensorKey]


def faults(model: TensorFlowModel) -> Iterator[Fault]:
    main = model.main
    if main is None or not model.signatures or model.op_counts.keys().isdisjoint((*_TABLES, *_VARIABLES)):
        return
    needed = usage.needed_tensors(main, usage.signature_outputs(model), effects=False)
    served = {id(op) for op in main.ops if not needed.isdisjoint(op.outputs)}
    started = _started(main, model.startup)
    for handles in _resources(main, _TABLES):
        fills = [op for op in _users(model, main, handles, started | served) if op.type not in _IDLE]
        if any(op.type in _FINDS for op in _users(model, main, handles, served)) and not fills:
            verdict = "is a table that is never initialized, so the first request fails"
            yield Fault("tables", verdict, "track the table on the saved object, or pass its `main_op`", handles[:1])
    unset = [
        handles[0]
        for handles in _resources(main, _VARIABLES)
        if all(op.type in _IDLE for op in _users(model, main, handles, None))
        and any(op.type in _READS for op in _users(model, main, handles, served))
    ]
    if unset:
        verdict = "is a variable that a signature reads and nothing restores, so a server's first request fails"
        yield Fault("variables", verdict, "with Keras 3, write it with `model.export`", unset)
    yield from _vocabularies(model, main, started)


def _resources(main: Graph, types: Sequence[str]) -> Iterable[list[Op]]:
    """Returns the operators that give a handle, grouped by the resource that they name."""
    found: dict[object, list[Op]] = {}
    for op in (op for op in main.ops if op.type in types):
        found.setdefault(op.attributes.get("shared_name") or id(op), []).append(op)
    return found.values()


def _started(main: Graph, names: Sequence[str]) -> set[int]:
    """Returns the ids of the main graph's operators that run when those with these names do."""
    by_name = {op.name: op for op in main.ops}

    def earlier(name: str) -> Iterator[str]:
        op = by_name.get(name)
        sources = (wiring.producer(main, key) for key in op.inputs) if op else ()
        yield from (*(source.name for source in sources if source), *(op.control_inputs if op else ()))

    return {id(by_name[name]) for name in wiring.reach(names, earlier) if name in by_name}


def _users(model: TensorFlowModel, main: Graph, sources: Sequence[Op], roots: set[int] | None) -> Iterator[Op]:
    """Yields the operators that take a value, through copies and calls, from those of the main graph in `roots`."""

    def readers(place: _Place) -> Iterator[Op]:
        graph = model.graphs[place[0]]
        own = graph.consumers.get(place[1], ())
        return (op for op in own if graph is not main or roots is None or id(op) in roots)

    def onward(place: _Place) -> Iterator[_Place]:
        for op in readers(place):
            if op.type == "Identity":
                yield from ((place[0], key) for key in op.outputs if key is not None)
            for callee in map(model.graphs.__getitem__, op.calls):
                # A branch's first operand is its condition.
                passed = zip(reversed(op.inputs), reversed(callee.inputs), strict=False)
                yield from ((callee.name, inner) for outer, inner in passed if outer == place[1])

    starts = [(main.name, key) for op in sources for key in op.outputs if key is not None]
    return (op for place in wiring.reach(starts, onward) for op in readers(place) if not op.calls)


def _vocabularies(model: TensorFlowModel, main: Graph, started: set[int]) -> Iterator[Fault]:
    """Yields the tables that are filled from a path in the graph, which is no file of the model."""
    if model.op_counts.keys().isdisjoint(_FROM_FILE):
        return
    assets = {posixpath.basename(path) for path in model.files}
    calls = (name for op in main.ops if id(op) in started for name in op.calls)
    for graph in (main, *map(model.graphs.__getitem__, sorted(usage.with_callees(model, calls)))):
        for constant in (op for op in graph.ops if op.type == "Const"):
            path = constant.details.text if isinstance(constant.details, NodeDetails) else None
            if path is None or posixpath.basename(path.replace("\\", "/")) in assets:
                continue
            users = _users(model, graph, [constant], started if graph is main else None)
            if readers := [op for op in users if op.type in _FROM_FILE]:
                verdict = f"reads the vocabulary {display.shorten(path)}, which is no asset of the model"
                remedy = "wrap its path in `tf.saved_model.Asset`, so that the file is saved along"
                # A bucket may well be in reach of the server.
                yield Fault("assets", verdict, remedy, readers, is_certain="://" not in path)
