"""What the damage tests and the fuzzer do with a changed file. Anything but a result or a ModelgateError is a bug."""

import contextlib
import shutil
import zipfile
from pathlib import Path
from typing import NamedTuple

import modelgate
from modelgate.core.model import ReadOptions
from modelgate.formats import reading
from modelgate.report import render
from modelgate.sources.paths import normalize
from modelgate.sources.stack import Stack
from tests.support import FIXTURES, MODELS, c_array, zipped

# Every rule that needs neither options nor samples, and the figures that take shape inference.
CONFIG = (
    "extends: [strict, tflite-micro, serving, int8]\nrules: {max-macs: 1, weight-budgets: [{match: '*', max-bytes: 1}]}"
)
LARGEST = 64 * 1024


class Victim(NamedTuple):
    # Relative to tests/fixtures.
    model: str
    file: str
    files: tuple[str, ...]


def victims():
    """Each file of each small fixture."""
    tree, root = Stack(), Path(normalize(FIXTURES))
    for model in MODELS:
        sizes = reading.read(tree, normalize(FIXTURES / model), ReadOptions()).files
        files = tuple(Path(file).relative_to(root).as_posix() for file in sorted(sizes))
        if sum(sizes.values()) <= LARGEST:
            yield from (Victim(model, file, files) for file in files)


def containers():
    """A name for each kind of file that holds models, and its content."""
    model = (FIXTURES / "core/kws.tflite").read_bytes()
    yield "bundle.task", zipped({"a.tflite": model, "b.task": zipped({"c.tflite": model}, zipfile.ZIP_DEFLATED)})
    yield "array.cc", f'/* a */ char s[] = "\\x1\\0a";\n{c_array(model)}'.encode()


def lay_out(victim, folder):
    for file in victim.files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(FIXTURES / file, folder / file)
    (folder / "modelgate.yaml").write_text(CONFIG)


def work_out(victim, folder, content):
    """The status of the check."""
    (folder / victim.file).write_bytes(content)
    try:
        results = [modelgate.check(folder / victim.model)]
    except modelgate.ModelgateError:
        return "error"
    if results[0].status != "error":
        with contextlib.suppress(modelgate.ModelgateError):
            results.append(modelgate.inspect(folder / victim.model))
    for result in results:
        for name in ("text", "json"):
            render(result, name)
    return results[0].status
