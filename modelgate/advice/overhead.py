"""The part of a model's files that is not weights."""

from __future__ import annotations

from collections.abc import Iterator

from modelgate.core import display
from modelgate.core.model import Model
from modelgate.core.results.advise import Advice, Part
from modelgate.sources.paths import join

_WORTH_A_LOOK = 0.1
# TFLite stores each scale as a float32 and each zero point as an int64.
_SCALE_BYTES, _ZERO_POINT_BYTES = 4, 8
_NAMES, _NOTES = "names", "doc strings and stack traces of nodes"
_REMEDIES = {
    "tflite": "drop the names with TFLite's strip_strings tool, unless callers use names or signatures",
    "onnx": "clear doc strings, node metadata and value_info, and shorten the names",
    "savedmodel": "export only the serving signature, or convert to TFLite or ONNX",
    "metagraph": "freeze the graph and prune it to its outputs",
    "graphdef": "prune the graph to its outputs, and save it as binary without _output_shapes",
    "gguf": "most of it is usually the tokenizer, which a runtime needs",
    "pytorch": "save a state_dict of cloned tensors, or use safetensors",
    "keras": "export the model for inference, or save the weights alone",
}


def advise(checker: str, model: Model, weight_bytes: int) -> Iterator[Advice]:
    whole = model.file_bytes
    rest = whole - weight_bytes
    if rest < _WORTH_A_LOOK * whole or model.uncounted_weights:
        return
    known = {name: size for name, size in _known_parts(model) if size > rest / 100}
    # Writers may share equal strings, and then the sizes above are not the file's.
    if known and sum(known.values()) <= rest:
        known["operators, shapes, metadata and padding"] = rest - sum(known.values())
    else:
        known = {}
    parts = tuple(Part(name, size, "bytes", size / whole) for name, size in sorted(known.items(), key=lambda p: -p[1]))
    text = sum(known.get(name, 0) for name in (_NAMES, _NOTES)) or None
    message = f"{display.size(rest)} ({display.percent(rest, whole)}) is overhead, not weights"
    message = f"strip names and other text; in all, {message}" if text else message
    yield Advice(checker, "overhead", message, _REMEDIES.get(model.format), rest, text, text is not None, parts)


def _known_parts(model: Model) -> Iterator[tuple[str, int]]:
    ops = [op for graph in model.graphs.values() for op in graph.ops]
    tensors = [tensor for graph in model.graphs.values() for tensor in graph.tensors.values()]
    if model.dialect == "tflite":
        yield _NAMES, sum(_length(tensor.name) for tensor in tensors)
        schemes = [tensor.quantization for tensor in tensors if tensor.quantization]
        sizes = (len(each.scales) * _SCALE_BYTES + len(each.zero_points) * _ZERO_POINT_BYTES for each in schemes)
        yield "quantization scales and zero points", sum(sizes)
    elif model.dialect == "onnx":
        # A value's name is spelt out wherever it is used.
        uses = (key for op in ops for key in (op.name, *op.inputs, *op.outputs) if key is not None)
        yield _NAMES, sum(_length(str(name)) for name in uses) + sum(_length(tensor.name) for tensor in tensors)
        notes = (item for op in ops for item in op.details.notes.items())
        yield _NOTES, sum(_length(key + text) for key, text in notes)
    elif model.dialect == "tensorflow":
        names = (name for op in ops for name in (op.name, *op.inputs, *op.control_inputs))
        yield _NAMES, sum(_length(str(name).removesuffix(":0")) for name in names)
        folder = join(model.path, "assets")
        yield "assets", sum(size for path, size in model.files.items() if path.startswith(folder))


def _length(text: str) -> int:
    return len(text.encode(errors="replace"))
