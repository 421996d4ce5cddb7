import json
import zipfile

from tests.support import FIXTURES, copy, write

TARGETS = FIXTURES / "targets"
ARENAS, REFUSED = (json.loads((TARGETS / name).read_text()) for name in ("arenas.json", "gpu.json"))
ELSEWHERE = {"kws.tflite": "core", "counter.tflite": "behaviour"}


def kernel(name, path=None):
    if name in ELSEWHERE:
        return copy(f"{ELSEWHERE[name]}/{name}", path or name)
    with zipfile.ZipFile(TARGETS / "kernels.zip") as archive:
        return write(path or name, archive.read(name))
