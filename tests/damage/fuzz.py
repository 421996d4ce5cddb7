"""Coverage-guided fuzzing of every parser that we wrote: `make fuzz`. Arguments go to libFuzzer.

An input's first two bytes choose a fixture file, a config, a saved report, a baseline or a trace; the rest replaces it.
"""

import contextlib
import importlib
import io
import os
import pkgutil
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["modelgate"]):
    import modelgate
    from modelgate import cli

    for module in pkgutil.walk_packages(modelgate.__path__, "modelgate."):
        if not module.name.endswith((".__main__", ".session")):
            importlib.import_module(module.name)

from tests.damage.workout import Victim, containers, lay_out, victims, work_out
from tests.support import FIXTURES, ROOT

MODEL = FIXTURES / "core/kws.tflite"
# What else users hand to modelgate, and the command that reads it.
DOCUMENTS = [
    (ROOT / "examples/modelgate.yaml", ["check", MODEL, "--config"]),
    (FIXTURES / "reports/version-1.json", ["report", "--format", "markdown"]),
    (FIXTURES / "diff/baseline-1.json", ["check", FIXTURES / "diff/deeper.onnx", "--baseline"]),
    (FIXTURES / "profile/step0.runmeta", ["profile", FIXTURES / "profile/train.pb", "--trace"]),
    (FIXTURES / "profile/train.oplog", ["profile", FIXTURES / "profile/train.pb", "--view", "code", "--op-log"]),
    (FIXTURES / "profile/torch.ort.json", ["profile", FIXTURES / "profile/torch.onnx", "--trace"]),
]


def targets(scratch):
    for number, victim in enumerate(victims()):
        folder = scratch / str(number)
        lay_out(victim, folder)
        yield FIXTURES / victim.file, lambda content, victim=victim, folder=folder: work_out(victim, folder, content)
    for name, original in containers():
        lay_out(victim := Victim(name, name, ()), scratch)
        (seed := scratch / f"{name}.seed").write_bytes(original)
        yield seed, lambda content, victim=victim: work_out(victim, scratch, content)
    for seed, command in DOCUMENTS:
        yield seed, lambda content, seed=seed, command=command: run(command, scratch / seed.name, content)


def run(command, path, content):
    path.write_bytes(content)
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        cli.main([*map(str, command), str(path)])


def main():
    os.environ["MODELGATE_DEBUG"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        seeds, parsers = Path(scratch, "seeds"), []
        seeds.mkdir()
        for number, (seed, parse) in enumerate(targets(Path(scratch))):
            (seeds / str(number)).write_bytes(number.to_bytes(2, "little") + seed.read_bytes())
            parsers.append(parse)
        limits = ["-timeout=10", "-rss_limit_mb=1024", "-max_len=70000"]
        atheris.Setup(
            [sys.argv[0], *limits, *sys.argv[1:], str(seeds)],
            lambda data: parsers[int.from_bytes(data[:2], "little") % len(parsers)](data[2:]),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main()
