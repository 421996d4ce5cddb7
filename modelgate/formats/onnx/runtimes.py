"""Which releases of ONNX Runtime load a model, by its versions and by the types at each operator.

An operator's facts start with the opset of its definition:
- `gives`, then where each output has its type from: an input's place, a type's name, or `?`.
- `kernel`, then `places=types` for each type variable. Outputs are `>0` and so on, and the types are bits of TYPES.
- `takes`, then the most inputs and the attributes, for an operator that is not in the standard.
"""

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from functools import cache, partial, reduce
from itertools import chain
from operator import or_
from typing import Any, NamedTuple

from modelgate.analysis.shapes.order import running_order
from modelgate.core import display, limits
from modelgate.core.model import Graph, Model, Op, TensorAttribute, TensorKey
from modelgate.core.targets import Obstacle, Support, always
from modelgate.formats.common.releases import ReleaseTable, table_of
from modelgate.formats.onnx.opsets import calls_function, domain_of
from modelgate.formats.onnx.tensors import DTYPES

TYPES = ("sequence", "map", "optional", *DTYPES.values())
Types = tuple[str | None, ...]
Kernel = Mapping[tuple[str, ...], int]
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype", "output_datatype", "value")
_UNLESS_TOLD = {
    **dict.fromkeys(("QuantizeLinear", "com.microsoft::QuantizeLinear"), "uint8"),
    **dict.fromkeys(
        "ConstantOfShape RandomNormal RandomUniform HannWindow HammingWindow BlackmanWindow".split(), "float32"
    ),
}
_GIVE_SEQUENCES = ("SequenceConstruct", "SequenceEmpty", "SplitToSequence")
_CONSTANTS = {"value_float": "float32", "value_int": "int64", "value_string": "string"}


def kernel_of(text: str) -> Kernel:
    return {
        tuple(places.split(",")): int(types, 16) for places, _, types in (item.partition("=") for item in text.split())
    }


class _Definition(NamedTuple):
    # The releases that have it.
    known: int
    gives: Sequence[str]
    kernels: Sequence[tuple[Kernel, int]]
    takes: Sequence[tuple[Sequence[str], int]]


@cache
def _definition(op_type: str, opset: int) -> _Definition:
    facts = [(fact.split(" ", 2), holds) for fact, holds in table_of("onnx")[op_type].items() if " " in fact]
    since = max((int(words[0]) for words, _ in facts if int(words[0]) <= opset), default=0)
    own = {
        kind: [(words[2], holds) for words, holds in facts if words[:2] == [str(since), kind]]
        for kind in ("gives", "kernel", "takes")
    }
    newest = max(own["gives"], key=lambda row: row[1], default=("", 0))[0]
    kernels, takes = (
        [(kernel_of(text), holds) for text, holds in own["kernel"]],
        [(text.split(), holds) for text, holds in own["takes"]],
    )
    return _Definition(reduce(or_, (holds for _, holds in own["gives"]), 0), newest.split(), kernels, takes)


def support(model: Model) -> Support:
    table, walk = table_of("onnx"), _Walk(model)
    if model.main:
        walk.graph(model.main, (), {}, {}, 0)
    found = [obstacle for obstacle in _of_versions(table, model) if obstacle.stops]
    too_old = reduce(or_, (obstacle.stops for obstacle in found if obstacle.subject.startswith("opset")), 0)
    # A release that refuses an opset has none of its operators, which says nothing more.
    found += [
        obstacle._replace(stops=obstacle.stops & ~too_old) for obstacle in walk.obstacles if obstacle.stops & ~too_old
    ]
    unjudged = [f"the types at {display.listing(list(walk.untyped))} are not known, and any were taken to fit"] * bool(
        walk.untyped
    )
    return Support(table.releases, found, unjudged=unjudged)


def _of_versions(table: ReleaseTable, model: Model) -> Iterator[Obstacle]:
    def limited(subject: str, title: str, version: int, remedy: str) -> Obstacle:
        def explain(release: int) -> tuple[str, str]:
            most = table.highest(subject, release)
            return f"it reads {title} up to {most}, not {version}", remedy.format(most)

        return Obstacle(title, table.below(subject, version), explain)

    if (own := model.metadata.get("ort_version", "")).isdecimal() and model.format == "ort":
        yield limited("ort", "ORT format", int(own), "convert it with that release")
        return
    yield limited("ir", "IR version", model.format_version or 0, "set the model's ir_version to {} before saving")
    for domain, version in model.opsets.items():
        is_used = any(domain_of(kind) == domain for kind in model.op_counts)
        remedy = "export it with opset_version={}" if is_used else "remove that import, which no operator uses"
        yield limited(f"opset {domain}", f"opset {domain or 'ai.onnx'}", version, remedy)


class _Walk:
    """A walk over a graph that follows dtypes alone, and finds the operators without a kernel. It never guesses."""

    def __init__(self, model: Model) -> None:
        self._model, self._table = model, table_of("onnx")
        self.obstacles: list[Obstacle] = []
        self.untyped: dict[str, None] = {}
        self._judged: set[tuple[str, Types, Types, tuple[str, ...]]] = set()
        self._called: dict[object, Types] = {}
        self._given: dict[object, Types] = {}
        main = model.main
        shapes = [main.tensors[key].shape for key in main.inputs if key in main.tensors] if main else []
        is_static = all(shape is not None and all(type(size) is int for size in shape) for shape in shapes)
        # The runtime puts their values in their place, and needs no kernel.
        self._folded = ("Constant", "Shape") if is_static else ("Constant",)

    def graph(
        self,
        graph: Graph,
        given: Types,
        outer: MutableMapping[TensorKey | None, str | None],
        bound: Mapping[str, Any],
        depth: int,
    ) -> Types:
        types: MutableMapping[TensorKey | None, str | None] = dict(zip(graph.inputs, given, strict=False))
        types.update((key, tensor.dtype) for key, tensor in graph.tensors.items() if tensor.dtype)
        types = ChainMap(types, outer) if outer else types
        if depth < limits.NESTING_DEPTH:
            for op in chain(*running_order(graph, (), {})):
                inputs = tuple(map(types.get, op.inputs))
                # Most operators are like an earlier one, in all that counts here.
                is_bare = not (op.calls or op.details.attributes or None in op.inputs + op.outputs)
                likeness = (op.type, inputs, *map(types.get, op.outputs)) if is_bare else None
                known = self._given.get(likeness)
                gives = known or self._gives(op, inputs, types, bound, depth)
                for key, dtype in zip(op.outputs, gives, strict=False):
                    if key is not None and dtype and not types.get(key):
                        types[key] = dtype
                if likeness:
                    self._given[likeness] = gives
                if not known and op.type not in self._folded and not (op.calls and calls_function(self._model, op)):
                    self._judge(op, inputs, tuple(map(types.get, op.outputs)))
        return tuple(map(types.get, graph.outputs))

    def _gives(
        self,
        op: Op,
        inputs: Types,
        types: MutableMapping[TensorKey | None, str | None],
        bound: Mapping[str, Any],
        depth: int,
    ) -> Types:
        graphs = self._model.graphs
        if op.calls and calls_function(self._model, op):
            settings = {name: self._attribute(op, name, bound) for name in op.attributes}
            if (key := (op.calls[0], inputs, *filter(None, map(_named_type, settings.values())))) not in self._called:
                self._called[key] = ()
                self._called[key] = self.graph(graphs[op.calls[0]], inputs, {}, settings, depth + 1)
            return self._called[key]
        if op.calls:
            given = {"Loop": ("int64", "bool", *inputs[2:]), "Scan": inputs}.get(op.type, ())
            results = [self.graph(graphs[name], given, types, bound, depth + 1) for name in op.calls]
            return results[0][op.type == "Loop" :] if op.type in ("If", "Loop", "Scan") else ()
        if op.type in _GIVE_SEQUENCES:
            return ("sequence",)
        sources = _definition(op.type, self._opset(op)).gives
        found = [
            (*inputs[int(source) :], None)[0] if source.isdecimal() else None if source == "?" else source
            for source in sources
        ]
        if found and not found[0]:
            told = (_named_type(self._attribute(op, name, bound)) for name in _TYPE_ATTRIBUTES)
            plain = (_CONSTANTS.get(name.removesuffix("s")) for name in op.attributes)
            is_told = any(name in op.attributes for name in _TYPE_ATTRIBUTES) or any(op.inputs[2:])
            found[0] = next(filter(None, (*told, *plain)), None if is_told else _UNLESS_TOLD.get(op.type))
        # The last stands for any number.
        return (*found, *found[-1:] * (len(op.outputs) - len(found)))

    def _attribute(self, op: Op, name: str, bound: Mapping[str, Any]) -> Any:
        value = op.attributes.get(name)
        return bound.get(value[1:]) if isinstance(value, str) and value.startswith("@") else value

    def _opset(self, op: Op) -> int:
        return self._model.opsets.get(domain_of(op.type), 1)

    def _judge(self, op: Op, inputs: Types, outputs: Types) -> None:
        definition = _definition(op.type, self._opset(op))
        if op.type in ("LSTM", "GRU", "RNN") and op.attributes.get("layout") == 1:
            explain = always(f"its {op.type} does not take layout=1", "transpose the input, so that time comes first")
            self.obstacles.append(Obstacle(op.type, definition.known, explain))
        key = op.type, inputs, outputs, tuple(op.attributes) if definition.takes else ()
        if key in self._judged:
            return
        self._judged.add(key)
        name, every = display.shorten(op.type), self._table.every
        if every & ~definition.known:
            is_stock = bool(self._table[op.type])
            remedy = (
                "export it without that fusion"
                if is_stock
                else "replace it, or list it in `custom-ops` if the app adds it"
            )
            explain = always(f"it has no operator {name} at opset {self._opset(op)}", remedy)
            self.obstacles.append(
                Obstacle(op.type, every & ~definition.known, explain, "stock" if is_stock else "custom")
            )
        by_place = {
            f"{side}{at}": dtype for side, own in (("", inputs), (">", outputs)) for at, dtype in enumerate(own)
        }
        if definition.kernels and op.inputs and op.inputs[0] is not None and inputs[0] is None:
            self.untyped[op.type] = None
        # Without a kernel for float16, the runtime casts around the one for float32.
        widened = {place: "float32" if dtype == "float16" else dtype for place, dtype in by_place.items()}
        fitting = (holds for kernel, holds in definition.kernels if _fits(kernel, by_place) or _fits(kernel, widened))
        if stops := definition.known & ~reduce(or_, fitting, 0):
            shown = ", ".join(dict.fromkeys(filter(None, inputs + outputs)))
            what = f"it has no kernel for {name} with {shown or 'any type'} at opset {self._opset(op)}"
            self.obstacles.append(Obstacle(op.type, stops, partial(_without_kernel, what, definition)))
        ever = {name for (_, *names), _ in definition.takes for name in names}
        for (most, *names), holds in definition.takes:
            extra = [
                f"the attribute {attribute}" for attribute in key[3] if attribute in ever and attribute not in names
            ]
            if extra := extra + [f"{len(inputs)} inputs"] * (len(inputs) > int(most)):
                self.obstacles.append(
                    Obstacle(
                        op.type,
                        holds,
                        always(f"its {name} does not take {extra[0]}", "export it with that release's tools"),
                    )
                )


def _named_type(value: Any) -> str | None:
    return value.dtype if isinstance(value, TensorAttribute) else DTYPES.get(value) if isinstance(value, int) else None


def _fits(kernel: Kernel, by_place: Mapping[str, str | None]) -> bool:
    """Says whether a kernel takes these types. As in the runtime, each type variable goes by its first tensor."""
    firsts = ((next(filter(None, map(by_place.get, places)), None), types) for places, types in kernel.items())
    return all(dtype not in TYPES or types >> TYPES.index(dtype) & 1 for dtype, types in firsts)


def _without_kernel(what: str, definition: _Definition, release: int) -> tuple[str, str]:
    own = (kernel for kernel, holds in definition.kernels if holds >> release & 1)
    types = reduce(or_, (types for kernel in own for places, types in kernel.items() if "0" in places), 0)
    names = [name for at, name in enumerate(TYPES) if types >> at & 1]
    return what, f"cast to a type that it has ({display.listing(names, 5)})" if names else "export it at another opset"
