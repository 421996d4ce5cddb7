"""A neural network's layers as operators. A layer's weights are its inputs, after the first one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from modelgate.core import dtypes, limits
from modelgate.core.errors import ReadError
from modelgate.core.model import Graph, Op, Port, Scaling, Shape, Tensor, TensorKey, Values, Weight
from modelgate.formats.common.parsing import constant
from modelgate.formats.common.protobuf.lazy import Message
from modelgate.formats.coreml import layers
from modelgate.formats.coreml.scope import GraphBuilder

_FIRST_LAYER = 100
_FLOAT32, _FLOAT16, _RAW, _INT8, _QUANTIZATION = 1, 2, 30, 31, 40
_LINEAR, _TABLE = 101, 102
_BODIES = {"branch": (1, 2), "loop": (3, 4)}


class Entering(NamedTuple):
    """How an input of the network reaches its layers."""

    declared: Shape
    # As [sequence, batch, channels, height, width].
    in_five: bool


class NetworkLayer(NamedTuple):
    attributes: Mapping[str, Any]
    # By index among the inputs.
    entering: Mapping[int, Entering] = {}
    notes: Mapping[str, str] = {}


def add(scope: GraphBuilder, stored: Message, inputs: Sequence[Port], classes: Sequence[Port]) -> None:
    """Adds a neural network's layers to a graph. `classes` are a classifier's outputs, which come from its scores."""
    entering = {
        scope.read(port.name): Entering(port.shape, not stored.number(6 if port.dtype in dtypes.IMAGES else 5))
        for port in inputs
    }
    before = len(scope.ops)
    _Network(entering).add(scope, stored)
    if classes and len(scope.ops) > before:
        scores = scope.keys.get(stored.text(200), next(iter(scope.ops[-1].outputs), None))
        for port in classes:
            if scores is not None and (port.shape == () or port.dtype == "map"):
                scope.keys[port.name] = scores


def _kind(layer: Message) -> tuple[str, Message]:
    number = max(layer.fields, default=0)
    if number < _FIRST_LAYER:
        raise ReadError(layer.file.path, f"damaged: the layer {layer.text(1)} is of no kind")
    return layers.NAMES.get(number, f"layer{number}"), layer.at(number)


def _written(kind: str, stored: Message) -> Iterator[str]:
    """Yields the names that the layers of a branch or a loop give values to."""
    for number in _BODIES.get(kind, ()):
        for layer in stored.at(number).every(1):
            yield from (*layer.texts(3), *_written(*_kind(layer)))


def _activation(name: str) -> Tensor:
    return Tensor(name, "float32")


class _Network:
    def __init__(self, entering: Mapping[TensorKey, Entering]) -> None:
        self._entering = entering

    def add(self, scope: GraphBuilder, stored: Message) -> None:
        limits.require_within(scope.path, "layers", len(scope.ops) + len(stored.spans(1)), limits.NETWORK_LAYERS)
        for layer in stored.every(1):
            kind, own = _kind(layer)
            name, settings = scope.prefix + (layer.text(1) or kind), layers.settings(kind, own)
            inputs: list[TensorKey | None] = [*map(scope.read, layer.texts(2))]
            outputs, bodies = layer.texts(3), list[Graph]()
            if kind == "branch":
                outputs, bodies = self._branch(scope, name, own)
            elif kind == "loop":
                outputs, bodies = self._loop(scope, name, own, inputs, settings)
            found = (
                _weight(f"{name}/{part}", message, shape, settings)
                for part, message, shape in layers.weights(kind, own, settings)
            )
            held = [scope.hold(weight) if weight else None for weight in found]
            if held and not held[0] and kind in ("convolution", "batchedMatmul") and inputs[1:]:
                held[0] = inputs.pop(1)
            inputs[1:1] = held
            entering = {at: self._entering[key] for at, key in enumerate(inputs) if key and key in self._entering}
            results = tuple(scope.write(_activation(output)) for output in outputs)
            scope.add(Op(name, kind, tuple(inputs), results, NetworkLayer(settings, entering)), bodies)

    def _branch(self, scope: GraphBuilder, name: str, stored: Message) -> tuple[list[str], list[Graph]]:
        sides = [scope.body(f"{name}/{side}") for side in ("if", "else")]
        for number, side in enumerate(sides, 1):
            self.add(side, stored.at(number))
        names = [
            written
            for written in dict.fromkeys(_written("branch", stored))
            if all(written in side.keys for side in sides)
        ]
        return names, [side.finish((), map(side.read, names)) for side in sides]

    def _loop(
        self, scope: GraphBuilder, name: str, stored: Message, inputs: list[TensorKey | None], settings: dict[str, Any]
    ) -> tuple[list[str], list[Graph]]:
        """Reads a Core ML loop layer into one subgraph. Returns the names that it writes, and that subgraph."""
        names = sorted(set(_written("loop", stored)), key=lambda blob: (blob not in scope.keys, blob))
        carried = [blob for blob in names if blob in scope.keys]
        inputs[:] = [inputs[0] if inputs else None, *map(scope.read, carried)]
        body = scope.body(f"{name}/body")
        state = [body.write(_activation(blob)) for blob in carried]
        self.add(body, stored.at(3))
        condition = [body.read(settings["conditionVar"])] if settings["conditionVar"] else []
        self.add(body, stored.at(4))
        names = [blob for blob in names if blob in body.keys]
        return names, [body.finish(state, [*condition, *map(body.read, names)])]


def _weight(name: str, stored: Message, shape: tuple[int, ...] | None, settings: Mapping[str, Any]) -> Weight | None:
    field = next(
        (field for field in (_FLOAT32, _FLOAT16, _RAW, _INT8) if any(size for _, size in stored.spans(field))), 0
    )
    if not field:
        return None
    path, quantization = stored.file.path, stored.at(_QUANTIZATION)
    dtype = {_FLOAT32: "float32", _FLOAT16: "float16", _INT8: "int8"}.get(field) or f"uint{quantization.number(1) or 8}"
    if dtype not in dtypes.BITS:
        raise ReadError(path, f"damaged: {name} has {quantization.number(1)} bits to an element")
    weight = _flat(name, stored, field, dtype)
    if shape and (sized := constant(path, name, dtype, shape, weight.values)).bytes == weight.bytes:
        weight = sized
    elif shape and name.endswith(("/weights", "Weights", "Recursion")):
        raise ReadError(path, f"damaged: {name} has {weight.params:,} values, but its layer takes {math.prod(shape):,}")
    if _TABLE in quantization.fields:
        return replace(weight, scaling=Scaling((), palette=_flat(name, quantization.at(_TABLE), 1, "float32")))
    if _LINEAR not in quantization.fields:
        return weight
    scales, offsets = (_flat(name, quantization.at(_LINEAR), number, "float32") for number in (1, 2))
    axis = int(bool(settings.get("isDeconvolution")) and len(weight.shape) > 1)
    return replace(weight, scaling=Scaling(scales, axis=axis, offsets=offsets))


def _flat(name: str, stored: Message, field: int, dtype: str) -> Weight:
    file, spans, bits = stored.file, stored.spans(field), dtypes.BITS[dtype]

    def read(chunk_size: int) -> Iterator[bytes]:
        return (chunk for span in spans for chunk in file.chunks(*span, chunk_size))

    elements = 8 * sum(size for _, size in spans) // bits
    return constant(file.path, name, dtype, (elements,), Values(read, big_endian=bits < 8))
