"""Folders as Hugging Face's libraries write them."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from modelgate.core.errors import ReadError, UndecodableError
from tests.fixtures.weights.answers import WEIGHTS, assert_as_saved, magnitude
from tests.support import copy, git, link, read, write

INDEX = "hub/model.safetensors.index.json"
SECOND = "hub/model-00002-of-00002.safetensors"


@pytest.fixture
def hub(project):
    write("hub/config.json", "{}")
    return copy("weights/hub", "hub")


def checked(run, *arguments):
    return {model["path"]: model["status"] for model in run(*arguments, "--format", "json").json["models"]}


def refusal(run, *arguments):
    done = run(*arguments)
    assert done.code == 2
    return " ".join((done.out + done.err).split())


@pytest.mark.parametrize("fixture", [INDEX, "hub_bin/pytorch_model.bin.index.json"])
def test_equals_what_was_saved(fixture):
    assert_as_saved(fixture)


@pytest.mark.parametrize("path", ["hub", INDEX, SECOND])
def test_any_file_stands_for_the_model(hub, run, path):
    assert checked(run, "check", path) == {INDEX: "pass"}
    assert len(read(path).files) == 3


def test_a_trainers_folder(hub, run):
    copy("weights/trainer", "hub")
    copy("weights/legacy.h5", "hub/tf_model.h5")
    assert sorted(checked(run, "check")) == [INDEX, "hub/optimizer.pt", "hub/tf_model.h5"]


def test_shards_may_have_any_name(hub, run):
    os.rename(SECOND, "hub/head.safetensors")
    write(INDEX, Path(INDEX).read_text().replace(Path(SECOND).name, "head.safetensors"))
    os.rename(INDEX, variant := "hub/model.safetensors.index.fp16.json")
    assert checked(run, "check") == {variant: "pass"}


def test_a_cache_snapshot(project, run):
    snapshot = Path("models--org--name/snapshots/abc")
    snapshot.mkdir(parents=True)
    for number, file in enumerate((WEIGHTS / "hub").iterdir()):
        write(f"models--org--name/blobs/{number}", file.read_bytes())
        link(f"../../blobs/{number}", snapshot / file.name)
    assert checked(run, "check") == {f"{snapshot.as_posix()}/model.safetensors.index.json": "pass"}


@pytest.mark.parametrize("lost", [INDEX, SECOND])
def test_a_lost_file_is_reported_once(hub, run, lost):
    os.unlink(lost)
    assert list(checked(run, "check").values()) == ["error"]
    assert lost in refusal(run, "check")


@pytest.mark.parametrize("lost", [INDEX, SECOND])
def test_the_hook_sees_a_deletion(hub, run, lost):
    git("init")
    git("add", ".")
    git("commit", "-m", "Add the model")
    git("rm", lost)
    assert lost in refusal(run, "hook")
    git("rm", "-r", "hub")
    assert run("hook").code == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda names: names.update(extra=Path(SECOND).name), "not in the shard: extra"),
        (lambda names: names.pop("embed.weight"), "not listed for it: embed.weight"),
        (lambda names: names.update(extra="../m.safetensors"), "outside the model's folder"),
        (lambda names: names.update(extra=3), "names no file for extra"),
        (lambda names: names.clear(), "no weight_map"),
    ],
)
def test_an_index_must_agree_with_its_shards(hub, run, change, message):
    index = json.loads(Path(INDEX).read_text())
    change(index["weight_map"])
    write(INDEX, json.dumps(index))
    assert message in refusal(run, "check", INDEX)


@pytest.mark.parametrize("path", [INDEX, SECOND])
def test_a_short_file(hub, run, path):
    write(path, Path(path).read_bytes()[:-5])
    assert checked(run, "check") == {INDEX: "error"}
    assert path in refusal(run, "check")


def test_a_check_imports_no_heavy_library():
    code = (
        "import sys, modelgate; [modelgate.inspect(path) for path in sys.argv[1:]];"
        "print(*{'numpy', 'h5py', 'gguf', 'torch'} & set(sys.modules))"
    )
    paths = [WEIGHTS / name for name in ("hub", "kinds.pt", "blocks.gguf", "net.keras")]
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == ""


@pytest.mark.parametrize("name", ["plain.safetensors", "blocks.gguf", "kinds.pt", "legacy.pth", "bare.pt", "script.pt"])
def test_damage_gives_a_model_or_a_read_error(project, name):
    whole, chance, refused = (WEIGHTS / name).read_bytes(), random.Random(0), 0
    for _ in range(40):
        content = bytearray(whole)
        content[chance.randrange(len(whole) // 2)] = chance.randrange(256)
        try:
            for weight in read(write(name, bytes(content))).weights:
                magnitude(weight, 4096)
        except (ReadError, UndecodableError):
            refused += 1
    assert refused
