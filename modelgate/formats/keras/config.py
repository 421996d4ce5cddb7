"""What a model's config says about its layers, inputs and outputs. Any part of it may be absent or odd."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.core.model import Port, Shape

Ports = tuple[Port, ...] | None


class KerasLayer(NamedTuple):
    name: str
    # Its class, as Keras names a group: `batch_normalization`.
    kind: str
    settings: dict[str, Any]


def as_layer(entry: Any) -> KerasLayer:
    entry = entry if isinstance(entry, dict) else {}
    settings = entry.get("config")
    # The oldest Sequential configs are the list of layers itself.
    settings = settings if isinstance(settings, dict) else {"layers": settings}
    name, kind = (text if isinstance(text, str) else "" for text in (settings.get("name"), entry.get("class_name")))
    return KerasLayer(name, re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower(), settings)


def layers_by_group(model: KerasLayer) -> dict[str, KerasLayer]:
    """Returns a config's layers by their HDF5 group in the weights file, which is named by class and count."""
    found: dict[str, KerasLayer] = {}
    pending = [("", model, 0)]
    for path, owner, depth in pending:
        counts: Counter[str] = Counter()
        if depth < limits.NESTING_DEPTH:
            for layer in _layers(owner):
                group = f"{path}layers/{layer.kind[:200]}" + (f"_{counts[layer.kind]}" if counts[layer.kind] else "")
                counts[layer.kind] += 1
                found[group] = layer
                pending.append((group + "/", layer, depth + 1))
    return found


def interface(model: KerasLayer) -> tuple[Ports, Ports]:
    """Returns a model's inputs and outputs. A config gives the outputs' names, but not their types or shapes."""
    layers = _layers(model)
    if "input_layers" in model.settings:
        by_name = {layer.name: layer for layer in layers}
        starts = [(key, by_name[name]) for key, name, _ in _ends(model.settings["input_layers"]) if name in by_name]
        ends = _ends(model.settings.get("output_layers"))
        outputs = tuple(Port(f"{name}:{index}" if index else name, None, None, key) for key, name, index in ends)
        return tuple(_input(layer, key) for key, layer in starts) or None, outputs or None
    if model.kind != "sequential" or not layers:
        return None, None
    first = _input(layers[0], None)
    return None if first.shape is None else (first,), (Port(layers[-1].name, None, None),)


def settings_text(architecture: Any) -> bytes:
    """Returns a config as text, without the addresses in memory that differ from one save to the next."""
    return re.sub(r'"shared_object_id": \d+', "", json.dumps(architecture, sort_keys=True)).encode()


def _layers(model: KerasLayer) -> list[KerasLayer]:
    entries = model.settings.get("layers")
    return [as_layer(entry) for entry in entries] if isinstance(entries, list) else []


def _ends(structure: Any) -> Iterator[tuple[str | None, str, int]]:
    """Yields the key, the layer and the output number of each model input or output in a nested structure."""
    pending: list[tuple[str | None, Any]] = [(None, structure)]
    while pending:
        key, value = pending.pop()
        match value:
            case [str() as name, int(), int() as index, *_]:
                yield key, name, index
            case {"class_name": "__tuple__", "config": {"value": items}}:
                pending.append((key, items))
            case dict():
                pending += sorted(value.items(), key=lambda item: item[0], reverse=True)
            case list():
                pending += [(None, item) for item in reversed(value)]


def _input(layer: KerasLayer, key: str | None) -> Port:
    dtype = layer.settings.get("dtype")
    name = layer.name if layer.kind == "input_layer" else f"{layer.name}_input"
    sizes = layer.settings.get("batch_shape") or layer.settings.get("batch_input_shape")
    return Port(name, dtype if isinstance(dtype, str) else None, _shape(sizes), key)


def _shape(sizes: Any) -> Shape:
    match sizes:
        case {"class_name": "__tuple__", "items": items} | {"config": {"value": items}}:
            sizes = items
    if not isinstance(sizes, list) or len(sizes) > limits.RANK:
        return None
    return tuple(size if type(size) is int and 0 <= size < 2**63 else None for size in sizes)
