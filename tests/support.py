"""Helpers that tests share."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import pytest

from modelgate.core.read_options import ReadOptions
from modelgate.formats import loading
from modelgate.sources.paths import normalize
from modelgate.sources.stack import Stack

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
# Listed, so that one which stops reading fails the tests that take them all.
MODELS = (FIXTURES / "models.txt").read_text().split()


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def findings(self):
        return [finding for model in self.json["models"] for finding in model["findings"]]


def analyse(path, input_shapes=None, **options):
    return loading.load(Stack(), normalize(path), ReadOptions(**options), input_shapes)


def read(path, **options):
    return analyse(path, **options).model


def copy(fixture, target):
    """Copy a file or folder of tests/fixtures."""
    source, target = FIXTURES / fixture, Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copy(source, target)
    return target


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def link(target, path):
    """Skips the test on a Windows that makes no symbolic links: it takes a privilege, and Wine fails in silence."""
    try:
        os.symlink(target, path, target_is_directory=Path(path).parent.joinpath(target).is_dir())
    except OSError:
        if sys.platform != "win32":
            raise
    if not os.path.islink(path):
        pytest.skip("needs symbolic links")


def git(*arguments, cwd=None):
    done = subprocess.run(["git", *map(str, arguments)], cwd=cwd, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def copy_source(target):
    """What a package is built from, without the checkout's leftovers."""
    for name in ("modelgate", "rules"):
        shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, target)
    return target


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression) as writer:
        for name, member in members.items():
            writer.writestr(name, member)
    return content.getvalue()


def c_array(content, name="model", spell="0x{:02x}".format):
    """As `xxd -i` writes it."""
    lines = (", ".join(map(spell, content[at : at + 12])) for at in range(0, len(content), 12))
    body = ",\n  ".join(lines)
    return f"unsigned char {name}[] = {{\n  {body}\n}};\nunsigned int {name}_len = {len(content)};\n"
