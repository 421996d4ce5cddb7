"""What the task libraries read from a model: its metadata buffers, and the files in a zip archive at its end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from modelgate.analysis import companions
from modelgate.core.description import Description, Labels, Part, Preprocessing
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.formats.tflite import metadata_buffers
from modelgate.formats.tflite.tensors import BufferRange
from modelgate.sources import content
from modelgate.sources.files import File, Slice

if TYPE_CHECKING:
    from modelgate.sources.archive import Archive

_NEAR = 1024
# The first is compared as text. The second is the converter's note to itself, which differs with every conversion.
_NO_PARTS = ("min_runtime_version", "CONVERSION_METADATA")
_NOTES = ("metadata.json", "temp_meta.txt", "TFLITE_ULTRALYTICS_METADATA.json")
_DETECTION = "TFLite_Detection_PostProcess"


def packed_files(file: File, end: int) -> Archive | None:
    """Returns the zip archive that is appended to a model, or None.

    `end` is where the model's own content ends, or nearly.
    """
    end = min(end, file.size)
    if b"PK\3\4" not in file.read(end, min(_NEAR, file.size - end)):
        return None
    from modelgate.sources.archive import Archive

    try:
        return Archive(file)
    except ReadError as error:
        raise ReadError(file.path, "truncated or damaged: the zip of its packed files is not whole") from error


class Packed(Description):
    def __init__(self, model: Model, archive: Archive | None, metadata: Mapping[str, BufferRange]) -> None:
        self._model, self._path, self._archive, self._metadata = model, model.path, archive, metadata

    def _files(self) -> dict[str, File]:
        archive = self._archive
        return {name: archive.as_file(name, f"{self._path}/{name}") for name in archive.entries} if archive else {}

    def parts(self) -> Mapping[str, Part]:
        def tokens(file: File) -> dict[str, int]:
            return {line: at for at, line in enumerate(companions.labels_in(file))}

        found = {
            name: Part(content.hashed(Slice(self._path, *place[:3]), "sha256"), is_needed=name == "TFLITE_METADATA")
            for name, place in self._metadata.items()
            if name not in _NO_PARTS
        }
        files, labels = self._files(), self._label_file()
        for name, file in files.items():
            listed = partial(tokens, file) if name.endswith(".txt") and name != labels else None
            found[name] = Part(content.hashed(file, "sha256"), tokens=listed, is_needed=True)
        return found

    def _label_file(self) -> str | None:
        texts = [
            name
            for name in (self._archive.entries if self._archive else ())
            if name.endswith(".txt") and name not in _NOTES
        ]
        named = [name for name in texts if re.search("label|class", name, re.IGNORECASE)]
        return next(iter(named or [name for name in texts if not re.search("vocab|calib", name, re.IGNORECASE)]), None)

    def labels(self) -> Labels | None:
        files = self._files()
        # YOLO's exporter packs all its notes as one dictionary.
        for name in filter(files.__contains__, _NOTES):
            if names := companions.labels_in_text(companions.text_of(files[name])):
                return Labels(f"the packed {name}", names, fit="usual")
        if (label_file := self._label_file()) is None:
            return None
        is_named = re.search("label|class", label_file, re.IGNORECASE)
        names = companions.labels_in(files[label_file])
        return Labels(f"the packed {label_file}", names, fit="usual" if is_named else "unknown")

    def classes(self) -> int | None:
        """Returns the classes of a detector, whose outputs do not show them."""
        found = (op.attributes.get("num_classes") for _, op in self._model.find_ops(_DETECTION.__eq__))
        return next(found, None)

    def preprocessing(self) -> Preprocessing:
        place, main = self._metadata.get("TFLITE_METADATA"), self._model.main
        if place is None or main is None:
            return {}
        names = {port.tensor: port.name for port in self._model.inputs or ()} if main is self._model.entry else {}
        steps = zip(main.inputs, metadata_buffers.preprocessing(place), strict=False)
        return {names[key]: own for key, own in steps if key in names}
