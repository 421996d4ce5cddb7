"""Where one inference applies an activation function, and which of those places a runtime can show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from modelgate.analysis import wiring
from modelgate.analysis.activation_functions import Activation, Scalar, activation_of
from modelgate.analysis.usage import needed_tensors
from modelgate.core import dtypes, limits
from modelgate.core.model import Graph, Model, Op, Port, TensorKey

_CALL_NAME = re.compile(r"(^|/)(Stateful)?PartitionedCall(_\d+)?$")
_COMPILED = ("XlaCallModule", "TRTEngineOp", "com.microsoft::EPContext", "edgetpu-custom-op", "DISPATCH_OP")
_KEEPS_VALUE = ("Identity", "Cast", "CastLike")
_CHANNELS_FIRST = ("Conv", "Pool", "BatchNormalization", "InstanceNormalization", "GroupNormalization")
_MOST_HOPS = 8
_IN_CONTROL_FLOW = "it is inside {}, whose inner tensors the runtime does not show; export that part by itself"
_IS_COMPILED = "{} hides its activations in compiled code; use the model from before it was compiled"
_FROM_PIPELINE = "it is fed by an input pipeline, not by the model's inputs; export the model for inference"


class Site(NamedTuple):
    name: str
    op: str
    activation: Activation
    # The operators to go through from the entry graph, each by its place in its graph: calls, then the site's own.
    path: tuple[int, ...]
    # None where only the rank can tell.
    channel_axis: int | None = None
    # Why it cannot be observed, with the remedy.
    hidden: str | None = None


class _Frame(NamedTuple):
    graph: Graph
    prefix: str = ""
    path: tuple[int, ...] = ()
    hidden: str | None = None
    caller: tuple[_Frame, Op] | None = None


def find_sites(model: Model) -> list[Site]:
    """In stored order, a function's at each of its calls."""
    if model.entry is None:
        return []
    sites: list[Site] = []
    frames, walked = [_Frame(model.entry)], 0
    for frame in frames:
        walked += len(frame.graph.ops) + 1
        limits.require_within(model.path, "operators, counting each call", walked, limits.OPERATORS)
        limits.require_within(model.path, "levels of calls", len(frame.path), limits.NESTING_DEPTH)
        for found in _walk(model, frame):
            if isinstance(found, Site):
                sites.append(found)
            else:
                frames.append(found)
    return list(_named_apart(sorted(sites, key=lambda site: site.path)))


def inputs_needed(model: Model, sites: Iterable[Site]) -> tuple[Port, ...]:
    """TensorFlow runs only what is asked for, so a training graph's labels need no samples."""
    graph, ports = model.entry, model.inputs or ()
    if model.dialect != "tensorflow" or graph is None:
        return ports
    needed = needed_tensors(graph, (key for site in sites for key in graph.ops[site.path[0]].outputs), effects=False)
    return tuple(port for port in ports if port.tensor is None or port.tensor in needed)


def _walk(model: Model, frame: _Frame) -> Iterator[Site | _Frame]:
    assert model.dialect
    graph, in_tensorflow = frame.graph, model.dialect == "tensorflow"
    pruned = in_tensorflow and (frame.caller or model.signature)
    needed = needed_tensors(graph, graph.outputs, effects=False) if pruned else None
    blocked = _unfetchable(graph) if in_tensorflow else {}
    for place, op in enumerate(graph.ops):
        if needed is not None and needed.isdisjoint(op.outputs):
            continue
        name, path, hidden = frame.prefix + op.name, (*frame.path, place), frame.hidden or blocked.get(op.name)
        if op.type in _COMPILED:
            yield Site(name, op.type, Activation("unknown"), path, hidden=_IS_COMPILED.format(op.type))
        elif activation := activation_of(model.dialect, graph, op, lambda source: _constant(frame, source)):
            yield Site(name, op.type, activation, path, _channel_axis(model, graph, op), hidden)
        for called in op.calls:
            plain = model.dialect != "tflite" and wiring.is_plain_call(op)
            scope = "" if model.dialect == "tflite" else _CALL_NAME.sub("", op.name)
            reason = hidden or (None if plain else _IN_CONTROL_FLOW.format(op.type))
            yield _Frame(model.graphs[called], frame.prefix + (scope and f"{scope}/"), path, reason, (frame, op))


def _unfetchable(graph: Graph) -> dict[str, str]:
    """TensorFlow 1 keeps branches and loops in the graph itself, and waits forever on a queue that nobody fills."""
    by_name = {op.name: op for op in graph.ops}

    def downstream(starts: tuple[str, ...], stops: tuple[str, ...]) -> Iterator[str]:
        def users(name: str) -> Iterator[str]:
            return (user.name for user in wiring.readers(graph, by_name[name]) if user.type not in stops)

        return wiring.reach((op.name for op in graph.ops if op.type.startswith(starts)), users)

    inside = downstream(("Switch", "RefSwitch", "Enter", "RefEnter"), ("Merge", "RefMerge", "Exit", "RefExit"))
    fed = downstream(("QueueDequeue", "IteratorGetNext", "ReaderRead", "Unstage"), ())
    return dict.fromkeys(inside, _IN_CONTROL_FLOW.format("a branch or a loop")) | dict.fromkeys(fed, _FROM_PIPELINE)


def _constant(frame: _Frame, source: TensorKey | float | None) -> Scalar | None:
    """Follows casts, a function's arguments and attributes, and the graphs around a body."""
    for _ in range(limits.NESTING_DEPTH):
        if not isinstance(source, str):
            return Scalar(source, "float32") if isinstance(source, int | float) else None
        graph = frame.graph
        if weight := graph.tensor(source).weight:
            from modelgate.analysis.values import UndecodableError, load

            if weight.params != 1 or not (dtypes.is_float(weight.dtype) or dtypes.is_integer(weight.dtype)):
                return None
            try:
                return Scalar(float(load(weight).item()), weight.dtype)
            except UndecodableError:
                return None
        if producer := graph.producers.get(source):
            source = producer.inputs[0] if producer.type in _KEEPS_VALUE and producer.inputs else None
        elif frame.caller is None or (graph.parent and source in graph.inputs):
            return None
        else:
            frame, call = frame.caller
            if source in graph.inputs:
                source = dict(zip(graph.inputs, call.inputs, strict=False)).get(source)
            elif source.startswith("@"):
                source = call.attributes.get(source[1:])
    return None


def _channel_axis(model: Model, graph: Graph, op: Op) -> int | None:
    """The layer before an activation knows its layout."""
    if model.dialect == "tflite":
        return -1
    for _ in range(_MOST_HOPS):
        if model.dialect == "tensorflow":
            if layout := op.attributes.get("data_format"):
                return 1 if str(layout).startswith("NC") else -1
        elif any(part in op.type for part in _CHANNELS_FIRST):
            return 1
        if any(part in op.type for part in ("MatMul", "Gemm", "LayerNormalization")):
            return -1
        computed = [key for key in filter(None, op.inputs) if key in graph.producers and not graph.tensor(key).weight]
        if not computed or op.type in ("Transpose", "Reshape"):
            break
        op = graph.producers[computed[0]]
    return -1 if model.dialect == "tensorflow" else None


def _named_apart(sites: list[Site]) -> Iterator[Site]:
    taken, repeats = {site.name for site in sites}, Counter[str]()
    for site in sites:
        name = site.name
        while repeats[site.name] and name in taken:
            name = f"{site.name}_{repeats[site.name]}"
            repeats[site.name] += name in taken
        repeats[site.name] += 1
        taken.add(name)
        yield site._replace(name=name)
