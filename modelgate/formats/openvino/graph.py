"""The layers and edges of an IR as graphs. An attribute that is missing or no number raises KeyError or ValueError."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from modelgate.core import dtypes, limits
from modelgate.core.errors import UPGRADE, ReadError
from modelgate.core.model import Graph, Op, Port, Tensor, TensorKey, Weight
from modelgate.formats.common.parsing import constant_in, unique_name
from modelgate.sources.files import File

_DTYPES = {
    **{f"{short}{bits}": f"float{bits}" for short in ("f", "fp") for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (4, 8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (1, 2, 3, 4, 6, 8, 16, 32, 64)},
    "bf16": "bfloat16",
    "nf4": "nf4",
    "boolean": "bool",
    "bool": "bool",
    "bin": "uint1",
    "string": "string",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
}
_BODIES = {"then_body": "then_port_map", "else_body": "else_port_map", "body": "port_map"}
_DECOMPRESSING = ("Convert", "Subtract", "Multiply", "Reshape")


class Link(NamedTuple):
    """A link between a loop layer's input or output and its body's. With an axis, each iteration gets one slice."""

    outer: int
    inner: int
    axis: int | None
    part: int
    start: int
    end: int


class Body(NamedTuple):
    inputs: Sequence[Link]
    outputs: Sequence[Link]
    # By the body's input, the output that feeds it at the next iteration.
    carried: Mapping[int, int]
    # The input that numbers the iterations, and the output that asks for another.
    counter: int | None
    condition: int | None


class IrLayer:
    def __init__(self, stored: Element) -> None:
        self._stored = stored
        self.bodies: list[Body] = []
        # It is a step from a narrow constant to the kernel that it stands for.
        self.decompresses = False

    @cached_property
    def attributes(self) -> Mapping[str, Any]:
        """The layer's attributes, without a constant's offset and size, which say nothing about the model."""
        data = self._stored.find("data")
        found = {} if data is None else data.attrib
        return {name: _setting(text) for name, text in found.items() if self._stored.get("type") != "Const"}

    @property
    def notes(self) -> Mapping[str, str]:
        return {}


def _setting(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for kind in (int, float):
        try:
            numbers = tuple(kind(part) for part in text.split(",") if text.strip())
        except ValueError:
            continue
        return numbers[0] if len(numbers) == 1 else numbers
    return text


def _names(text: str) -> list[str]:
    return [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text) if name]


class IrGraphReader:
    def __init__(self, path: str, open_weights: Callable[[], File]) -> None:
        self._path, self._open_weights = path, cache(open_weights)
        self.graphs: dict[str, Graph] = {}
        self.opset = 0
        self.weights_end = 0
        self._weights: dict[tuple[int, int], Weight] = {}

    def main(self, root: Element) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
        graph, _ = self._graph(root, "main", 0)
        named = {
            f"{layer.attrib['id']}:{port.attrib['id']}": port.get("names", "")
            for layer in root.iterfind("layers/layer")
            for port in layer.iterfind("output/port[@names]")
        }

        def port(key: TensorKey, own: str = "") -> Port:
            tensor = graph.tensor(key)
            name, *aliases = _names(own or named.get(str(key), "")) or [tensor.name]
            return Port(name, tensor.dtype, tensor.shape, tensor=key, aliases=tuple(aliases))

        results = (result.get("output_names", "") for result in root.iterfind("layers/layer[@type='Result']"))
        return tuple(map(port, graph.inputs)), tuple(map(port, graph.outputs, results))

    def _graph(self, stored: Element, name: str, depth: int) -> tuple[Graph, dict[str, int]]:
        """Reads a graph. Returns it, and by id the index of each Parameter and Result among its inputs and outputs."""
        layers = stored.findall("layers/layer")
        limits.require_within(self._path, "levels of nesting", depth, limits.NESTING_DEPTH)
        limits.require_within(self._path, "operators", len(layers), limits.OPERATORS)
        ops, tensors, places = list[Op](), dict[TensorKey, Tensor](), dict[str, int]()
        # This reserves the graph's position, so that it comes before the graphs inside it.
        self.graphs[name := unique_name(name, self.graphs)] = Graph(name, (), {}, (), ())
        edges = (edge.attrib for edge in stored.iterfind("edges/edge"))
        sources = {(edge["to-layer"], edge["to-port"]): f"{edge['from-layer']}:{edge['from-port']}" for edge in edges}
        inputs, outputs = list[TensorKey](), list[TensorKey]()
        for layer in layers:
            own, kind, label = layer.attrib["id"], layer.attrib["type"], layer.get("name", "")
            reads = tuple(sources.get((own, port.attrib["id"]), "") for port in layer.iterfind("input/port"))
            gives = self._outputs(layer, label)
            tensors |= gives
            if kind in ("Parameter", "Result"):
                side, (key,) = (inputs, gives) if kind == "Parameter" else (outputs, reads)
                places[own] = len(side)
                side.append(key)
            version = layer.get("version", "").removeprefix("opset")
            number = int(version) if version.isdecimal() else 0
            self.opset = max(self.opset, number)
            details, calls = IrLayer(layer), []
            for tag, links in _BODIES.items():
                if (body := layer.find(tag)) is not None:
                    inner, inner_places = self._graph(body, f"{label}/{tag}", depth + 1)
                    calls.append(inner.name)
                    details.bodies.append(_body(layer, links, inner_places, inner))
            ops.append(Op(label, kind, reads, tuple(gives), details, number or 1, tuple(calls)))
        if loose := next((op for op in ops if any(key not in tensors for key in op.inputs)), None):
            raise ReadError(self._path, f"dangling input: no edge leads from a layer to an input of {loose.name}")
        self.graphs[name] = graph = Graph(name, ops, tensors, tuple(inputs), tuple(outputs))
        _mark_decompression(graph)
        return graph, places

    def _outputs(self, layer: Element, name: str) -> dict[TensorKey, Tensor]:
        kind, data, found = layer.attrib["type"], layer.find("data"), dict[TensorKey, Tensor]()
        settings = {} if data is None else data.attrib
        for at, port in enumerate(layer.iterfind("output/port")):
            shape = tuple(size if (size := int(dim.text or "")) >= 0 else None for dim in port.iterfind("dim"))
            tensor = Tensor(f"{name}.{at}" if at else name, _DTYPES.get(port.get("precision", "").lower()), shape)
            if kind == "Const":
                tensor = self._constant(name, settings)
            elif kind == "Parameter":
                dtype = _DTYPES.get(settings.get("element_type", ""), tensor.dtype)
                tensor = Tensor(name, dtype, None if settings.get("shape") == "..." else shape)
            found[f"{layer.attrib['id']}:{port.attrib['id']}"] = tensor
        return found

    def _constant(self, name: str, settings: Mapping[str, str]) -> Tensor:
        if (dtype := _DTYPES.get(settings["element_type"].lower())) is None:
            raise ReadError(self._path, f"{name} has the unknown type {settings['element_type'][:20]}", UPGRADE)
        shape = tuple(int(size) for size in settings["shape"].split(",") if size.strip())
        place = int(settings["offset"]), int(settings["size"])
        self._open_weights().require(*place, f"the weight {name}")
        self.weights_end = max(self.weights_end, sum(place))
        if dtype not in dtypes.BITS:
            return Tensor(name, dtype, shape)
        weight = constant_in(self._open_weights(), *place, name, dtype, shape)
        if weight.values and dtype == "uint1":
            weight = replace(weight, values=weight.values._replace(big_endian=True))
        elif dtype in ("uint3", "uint6"):
            # Each element's bits are spread over three bytes.
            weight = replace(weight, values=None)
        return Tensor(name, dtype, shape, self._weights.setdefault(place, weight))


def _body(layer: Element, tag: str, places: Mapping[str, int], inner: Graph) -> Body:
    def place(identifier: str, side: Sequence[TensorKey]) -> int:
        if places[identifier] >= len(side):
            raise KeyError(identifier)
        return places[identifier]

    special, sides = dict[str, int](), []
    for name, side in (("input", inner.inputs), ("output", inner.outputs)):
        links = []
        for mapping in layer.iterfind(f"{tag}/{name}"):
            own, outer = place(mapping.attrib["internal_layer_id"], side), int(mapping.attrib["external_port_id"])
            special[f"{name} {mapping.get('purpose')}"] = own
            axis = None if mapping.get("axis") is None else int(mapping.attrib["axis"])
            part, start, end = (
                int(mapping.get(key, default)) for key, default in (("part_size", 1), ("start", 0), ("end", -1))
            )
            links += [Link(outer, own, axis, max(part, 1), start, end)] * (outer >= 0)
        sides.append(sorted(links, key=lambda link: link.outer))
    edges = (edge.attrib for edge in layer.iterfind("back_edges/edge"))
    carried = {place(edge["to-layer"], inner.inputs): place(edge["from-layer"], inner.outputs) for edge in edges}
    return Body(
        sides[0], sides[1], carried, special.get("input current_iteration"), special.get("output execution_condition")
    )


def _mark_decompression(graph: Graph) -> None:
    pending = [key for key, tensor in graph.tensors.items() if tensor.weight and dtypes.BITS[tensor.weight.dtype] <= 8]
    stored = {key for key, tensor in graph.tensors.items() if tensor.weight}
    stored.update(
        key for op in graph.ops if op.type == "Convert" and stored.issuperset(op.inputs) for key in op.outputs if key
    )
    for key in pending:
        for op in graph.consumers.get(key, ()):
            is_next = op.type in _DECOMPRESSING and op.inputs[0] == key and stored.issuperset(op.inputs[1:])
            if is_next and isinstance(op.details, IrLayer) and not op.details.decompresses:
                op.details.decompresses = True
                pending += filter(None, op.outputs)
