"""Decodes the two metadata buffers that are flatbuffers: the task libraries' description, and the converter's note."""

from collections.abc import Iterator

from modelgate.core.errors import ReadError
from modelgate.formats.common.flatbuffer import FlatBuffer, Table, slots
from modelgate.formats.tflite.slots import MODEL_CARD
from modelgate.formats.tflite.tensors import BufferRange

_SUBGRAPHS, _INPUTS = 3, 2
_TENSOR = slots("_ _ _ content process_units")
# The tags of two unions: a process unit's options, and a content's properties.
_NORMALIZATION, _IMAGE, _AUDIO = 1, 2, 4
_COLOURS = {1: "RGB", 2: "grayscale"}
_SOURCES = dict(
    enumerate(("a SavedModel", "Keras", "concrete functions", "a GraphDef", "a session", "JAX", "PyTorch"), 1)
)
_MODES = {
    1001: "float16", 1002: "dynamic range", 1003: "full integer", 1004: "int16", 2000: "quantization-aware training",
    3001: "random sparsity", 3002: "block sparsity", 3003: "structured sparsity",
}  # fmt: skip


def _root(place: BufferRange) -> Table:
    return FlatBuffer(place.file).root(place.offset)


def card(place: BufferRange) -> dict[str, str]:
    """Returns the name, the author and the other texts in `TFLITE_METADATA`."""
    root = _root(place)
    return {name: value for name, slot in vars(MODEL_CARD).items() if (value := root.string(slot))}


def conversion(place: BufferRange) -> str | None:
    """Returns `CONVERSION_METADATA` in words, or None if it is damaged, which no runtime minds."""
    try:
        root = _root(place)
        environment, options = root.table(0), root.table(1)
        if environment is None:
            return None
        words = [f"TensorFlow {environment.string(0)}".strip()]
        words += [f"from {_SOURCES[kind]}"] if (kind := environment.scalar(2, "i")) in _SOURCES else []
        return ", ".join(
            words + [_MODES[mode] for mode in (options.scalars(0, "i") if options else ()) if mode in _MODES]
        )
    except ReadError:
        return None


def preprocessing(place: BufferRange) -> list[dict[str, str]]:
    """Returns the steps that `TFLITE_METADATA` gives each input of the main graph, in order."""
    if place.length < 8 or place.file.read(place.offset + 4, 4) != b"M001":
        return []
    try:
        subgraphs = _root(place).tables(_SUBGRAPHS)[:1]
        return [dict(_steps(tensor)) for subgraph in subgraphs for tensor in subgraph.tables(_INPUTS)]
    except ReadError:
        # The buffer is compared by its digest all the same.
        return []


def _steps(tensor: Table) -> Iterator[tuple[str, str]]:
    from modelgate.analysis.preprocessing import spelled

    content = tensor.table(_TENSOR.content)
    kind, properties = (content.scalar(0, "B"), content.table(1)) if content else (0, None)
    if properties and kind == _IMAGE and (colours := _COLOURS.get(properties.scalar(0, "b"))):
        yield "colours", colours
    if properties and kind == _AUDIO:
        yield from (("sample rate", str(properties.scalar(0, "I"))), ("channels", str(properties.scalar(1, "I"))))
    units = (unit.table(1) for unit in tensor.tables(_TENSOR.process_units) if unit.scalar(0, "B") == _NORMALIZATION)
    if options := next(units, None):
        yield from (("mean", spelled(options.scalars(0, "f")[:4])), ("std", spelled(options.scalars(1, "f")[:4])))
