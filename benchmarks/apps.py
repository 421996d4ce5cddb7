"""The formats that apps ship cost by their graphs, and C arrays by their text."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path

from benchmarks.harness import GIB, PEER_PYTHON, adds, at_most, memory, modelgate, race, run_once

HERE = Path(__file__).parent
FORMATS = {
    "mlmodel": "Core ML network",
    "mlpackage": "Core ML package",
    "pte": "ExecuTorch program",
    "xml": "OpenVINO IR",
    "pt2": "torch.export archive",
    "ort": "ORT file",
}
SMALL = HERE.parent / "tests/fixtures/core/kws.tflite"
FIND = "import re; re.findall(r'0x[0-9a-f]{2}', open('model.cc').read())"
READ = "import os\nfor name in os.listdir('c'): open('c/' + name, 'rb').read(8192)"


def against_a_twin(title, large, tiny, folder):
    ours, twin = race(*(modelgate("check", name, "--format", "json") for name in (large, tiny)), cwd=folder)
    (model,) = json.loads(ours.output)["models"]
    assert model["metrics"]["weight_bytes"] >= GIB
    yield at_most(f"check a 1 GiB {title}", ours, twin, 1.3, "its tiny twin")
    yield memory(f"check a 1 GiB {title}", ours, 100)


def arrays(scratch):
    content, bare = SMALL.read_bytes() + os.urandom(3_000_000), [sys.executable, "-c", "pass"]
    lines = (", ".join(map("0x{:02x}".format, content[at : at + 12])) for at in range(0, len(content), 12))
    (scratch / "model.cc").write_text("unsigned char model[] = {\n  " + ",\n  ".join(lines) + "\n};\n")
    (scratch / "model.tflite").write_bytes(content)
    checks = modelgate("check", "model.cc"), modelgate("check", "model.tflite")
    costs = race(*checks, [sys.executable, "-c", FIND], bare, cwd=scratch)
    yield adds("check a 3 MB model as a C array", costs, 1, "`re.findall` of its numbers")

    code = "".join(f"static int f{n}(int a, int b) {{ return table[a] + g(a, b, {n}); }}\n" for n in range(200))
    for suffix in ("c", "py"):
        (scratch / suffix).mkdir()
        shutil.copy(SMALL, scratch / suffix)
        for number in range(20_000):
            (scratch / suffix / f"unit{number}.{suffix}").write_text(code)
    costs = race(modelgate("check", "c"), modelgate("check", "py"), [sys.executable, "-c", READ], bare, cwd=scratch)
    yield adds("search 20,000 C files, in place of as many others", costs, 1.5, "reading 8 KiB of each")


def run(scratch):
    (scratch / "modelgate.yaml").write_text("extends: []")
    yield from arrays(scratch)
    for suffix, title in FORMATS.items():
        (folder := scratch / suffix).mkdir()
        names = f"large.{suffix}", f"tiny.{suffix}"
        run_once([PEER_PYTHON, str(HERE / "app_models.py"), names[0], "2048", names[1], "8"], folder)
        yield from against_a_twin(title, *names, folder)
        if suffix == "ort":
            for name in names:
                with zipfile.ZipFile(folder / f"{name}.apk", "w") as archive:
                    archive.write(folder / name, f"assets/{name}")
            yield from against_a_twin("model stored in an APK", *(f"{name}.apk" for name in names), folder)
        shutil.rmtree(folder)
