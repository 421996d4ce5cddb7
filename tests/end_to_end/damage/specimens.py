"""The small models that are damaged: the fixtures, and what is made from them."""

import os
import zipfile
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from modelgate.sources.paths import normalize, relative
from tests.support import FIXTURES, MODELS, c_array, read, zipped

LARGEST = 64 * 1024
SEED = os.environ.get("DAMAGE_SEED", "")


class Specimen(NamedTuple):
    format: str
    model: str
    # The one that is damaged.
    file: str
    # The content of each, by its path.
    files: dict[str, bytes]

    @property
    def content(self):
        return self.files[self.file]

    def holding(self, content):
        return self.files | {self.file: content}


def alone(format, name, content):
    return Specimen(format, name, name, {name: content})


def fixture(name):
    return (FIXTURES / name).read_bytes()


@cache
def fixtures():
    """Each file of each small fixture."""
    found = []
    for path in MODELS:
        model = read(FIXTURES / path)
        names = [relative(each, normalize(FIXTURES)) for each in sorted(model.files)]
        if model.file_bytes <= LARGEST:
            files = {name: fixture(name) for name in names}
            found += [Specimen(model.format, path, name, files) for name in names]
    return found


def containers():
    """Each kind of file that holds models, or further files."""
    model = fixture("core/kws.tflite")
    bundle = zipped({"a.tflite": model, "b.task": zipped({"c.tflite": model}, zipfile.ZIP_DEFLATED)})
    return [
        alone("bundle", "bundle.task", bundle),
        alone("bundle", "padded.task", b"\0\0" + zipped({"a.tflite": model})),
        alone("c-array", "array.cc", f'/* a */ char s[] = "\\x1\\0a";\n{c_array(model)}'.encode()),
    ]


class Seed(NamedTuple):
    """Sound content for the fuzzer, and what takes it once it is damaged."""

    content: bytes
    parse: Callable[[bytes], object]
