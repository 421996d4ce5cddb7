"""What the task libraries read from a model: its metadata buffers, and the files in a zip archive at its end."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from modelgate.analysis import companions
from modelgate.core.description import Description, Labels, Part
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.formats.tflite.tensors import BufferRange
from modelgate.sources import content
from modelgate.sources.files import File, Slice

if TYPE_CHECKING:
    from modelgate.sources.archive import Archive

_NEAR = 1024
# The first is compared as text. The second is the converter's note to itself, which differs with every conversion.
_NO_PARTS = ("min_runtime_version", "CONVERSION_METADATA")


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
        self._path, self._archive, self._metadata = model.path, archive, metadata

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
        texts = [name for name in (self._archive.entries if self._archive else ()) if name.endswith(".txt")]
        named = [name for name in texts if re.search("label|class", name, re.IGNORECASE)]
        return next(iter(named or [name for name in texts if not re.search("vocab|calib", name, re.IGNORECASE)]), None)

    def labels(self) -> Labels | None:
        name = self._label_file()
        return Labels(f"the packed {name}", companions.labels_in(self._files()[name])) if name else None
