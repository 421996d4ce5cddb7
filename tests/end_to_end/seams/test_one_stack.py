"""Every command finds a model's files in one way, and reads them through the same stack of trees."""

import hashlib
import io
from pathlib import Path

import pytest

from modelgate.sources import content
from modelgate.sources.files import File
from modelgate.sources.resolver import Pointer
from tests.gate.repos import commit
from tests.support import copy, write

STORE = {}


class InMemory(File):
    def open(self):
        return io.BytesIO(STORE[self.path])


class Vault:
    """A made-up place where files live, which has no path on disk."""

    @staticmethod
    def parse(file):
        words = file.head(200).split()
        return Pointer(words[1].decode(), int(words[2])) if words[:1] == [b"vault"] else None

    def resolve(self, file, pointer, fetch):
        return InMemory(file.path, pointer.size)


@pytest.fixture(autouse=True)
def _vault():
    content.RESOLVERS.append(Vault)
    yield
    content.RESOLVERS.remove(Vault)


def to_lfs(path, digest):
    write(Path(".git/lfs/objects", digest[:2], digest[2:4], digest), path.read_bytes())
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {path.stat().st_size}\n"


def to_vault(path, digest):
    STORE[path.as_posix()] = path.read_bytes()
    return f"vault {digest} {path.stat().st_size}"


@pytest.mark.parametrize("to_pointer", [to_lfs, to_vault])
@pytest.mark.parametrize("fixture", ["core/external", "weights/hub", "core/ranker", "weights/net.keras", "activations"])
def test_every_command_reads_what_a_pointer_stands_for(repo, run, to_pointer, fixture):
    model = copy(fixture, Path(fixture).name)
    commands = [["check", model]]
    if fixture == "activations":
        pytest.importorskip("ai_edge_litert")
        commands += [["summarize", model / "int8.tflite", "--inputs", model / "samples.npz"]]
    else:
        commands += [[name, model] for name in ("inspect", "advise", "profile", "summarize")] + [["diff", model, model]]
    before = [run(*command, "--format", "json") for command in commands]
    for path in filter(Path.is_file, [model, *model.rglob("*")]):
        write(path, to_pointer(path, hashlib.sha256(path.read_bytes()).hexdigest()))
    assert [run(*command, "--format", "json") for command in commands] == before
    assert {done.code for done in before} == {0}


def test_the_hook_and_check_agree_on_whose_each_file_is(repo, check):
    for name in ("core", "weights", "lints"):
        copy(name, name)
    commit("extends: []\nmodels: [{path: core/tagged, tags: train}]")
    models = {path for path, model in check().models.items() if model["format"]}
    files = [
        path.as_posix() for name in ("core", "weights", "lints") for path in Path(name).rglob("*") if path.is_file()
    ]
    owners = set()
    for path in files:
        # The documented difference: `check` refuses a file that is no model, and the hook passes over it.
        named = {name for name, model in check(path).models.items() if model["format"]}
        assert set(check(path, command="hook").models) == named, path
        owners |= named
    assert owners == models and len(models) > 40
