import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from modelgate.core import limits
from tests.analysis.compare.models import network
from tests.gate.repos import GROWTH, STRICT, WIDER, commit
from tests.support import copy, git, write

BASE = ("--base", "HEAD")


@pytest.fixture
def dvc(repo, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])
    program = shutil.which("dvc") or pytest.skip("needs dvc")
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    for name in ("SITE_CACHE_DIR", "GLOBAL_CONFIG_DIR"):
        monkeypatch.setenv(f"DVC_{name}", str(repo.parent / name))

    def invoke(*arguments):
        subprocess.run([program, *arguments], check=True, capture_output=True)

    invoke("init")
    write(
        ".dvc/config",
        "[core]\nremote = r\nanalytics = false\ncheck_update = false\n['remote \"r\"']\nurl = ../../store\n",
    )
    return invoke


def as_a_clone(*paths):
    for path in (".dvc/cache", *paths):
        for each in Path(path).rglob("*"):
            each.chmod(0o700)
        shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)


def test_a_file_on_both_sides_and_in_the_hook(dvc, check, run):
    network("m.onnx")
    dvc("add", "m.onnx")
    commit(STRICT)
    assert check(*BASE).changes == {"m.onnx": "unchanged"}
    old = Path("m.onnx").read_bytes()
    network("m.onnx", WIDER)
    dvc("add", "m.onnx")
    assert check(*BASE).rules == [GROWTH]
    git("add", ".")
    # What is checked out may be stale. The pointer is what gets merged.
    write("m.onnx", old)
    assert check(*BASE).rules == [GROWTH]
    assert check("m.onnx.dvc", command="hook").rules == [("max-growth", "warning", "violation")]
    os.remove("m.onnx")
    assert "784" in run("diff", "HEAD:m.onnx", "m.onnx").out
    git("rm", "--force", "m.onnx.dvc")
    assert check(command="hook").changes == {"m.onnx": "removed"}


def test_without_its_object(dvc, check, run):
    for name in ("m.onnx", "same.onnx", "data.csv"):
        network(name, seeds=name)
    dvc("add", "m.onnx", "same.onnx", "data.csv")
    dvc("push")
    commit(STRICT.replace("}\n", ", max-file-bytes: 2 KB}\n"))
    network("m.onnx", WIDER)
    dvc("add", "m.onnx")
    dvc("push")
    as_a_clone("m.onnx", "same.onnx", "data.csv")
    done = check(*BASE)
    assert (done.code, {path: each["status"] for path, each in done.models.items()}) == (
        2,
        {"m.onnx": "error", "same.onnx": "skipped"},
    )
    assert "Run `dvc pull`, or pass `--fetch`" in done.models["m.onnx"]["error"]
    assert {each["rule"] for each in done.findings} == {"max-file-bytes", "max-growth"}
    assert "over the cap of 1 KB" in run("check", *BASE, "--fetch", "--max-download", "1KB").out
    done = check(*BASE, "--fetch")
    assert (done.code, done.models["same.onnx"]["status"]) == (1, "skipped")
    assert done.models["m.onnx"]["diff"]["weights"] and not os.path.exists("m.onnx")
    shutil.move("../store", "../elsewhere")
    assert "Fetching it failed" in check(*BASE, "--fetch").models["m.onnx"]["error"]


def test_a_sharded_model_in_a_cache_of_links(dvc, check):
    copy("weights/hub", "llm")
    plain = check().json["models"]
    write(".dvc/config.local", "[cache]\ntype = symlink\ndir = ../../cache\n")
    dvc("add", "llm")
    assert os.path.islink("llm/model.safetensors.index.json") and check().json["models"] == plain
    commit()
    shutil.rmtree("llm")
    assert check().json["models"] == plain
    assert list(check(*BASE).changes.values()) == ["unchanged"]


def test_a_folder_is_listed_first_and_only_its_models_are_fetched(dvc, check, run):
    for name in ("grown", "gone", "same"):
        network(f"models/{name}.onnx", (8, 6, 4), name)
    write("models/photo.jpg", "a photo")
    write("data/photo.jpg", "another")
    dvc("add", "models", "data")
    dvc("push")
    network("plain.onnx")
    commit(STRICT)
    network("models/grown.onnx", WIDER)
    os.remove("models/gone.onnx")
    write("data/more.jpg", "a third")
    dvc("add", "models", "data")
    dvc("push")
    changes = {"models/gone.onnx": "removed", "models/grown.onnx": "modified", "models/same.onnx": "unchanged"}
    assert check("models.dvc", command="hook").changes == changes
    as_a_clone("models", "data")
    assert "a DVC folder whose listing is not here: data, models" in check().json["notes"][0]
    assert [path for path, each in check(*BASE).models.items() if each["error"]] == ["data", "models"]
    write("modelgate.yaml", f"{STRICT}exclude: [data/]")
    done = run("check", *BASE, "--fetch", "--format", "json")
    assert {each["path"]: each["change"] for each in done.json["models"]} == changes | {"plain.onnx": "unchanged"}
    assert done.code == 1 and "grown.onnx" in done.err and not any(each in done.err for each in ("jpg", "same"))


def test_a_pipelines_outputs(dvc, check):
    write("train/dvc.yaml", "stages: {fit: {cmd: fit, wdir: ../out, outs: [m.onnx]}}")
    network("out/m.onnx")
    dvc("commit", "--force", "train/dvc.yaml")
    commit(STRICT)
    network("out/m.onnx", WIDER)
    dvc("commit", "--force", "train/dvc.yaml")
    os.remove("out/m.onnx")
    assert check("out", *BASE).rules == [GROWTH]
    assert check("train/dvc.lock", command="hook").changes == {"out/m.onnx": "modified"}


def test_version_2s_cache_a_move_and_a_damaged_pointer(repo, check):
    network("m.onnx")
    md5 = hashlib.md5(content := Path("m.onnx").read_bytes()).hexdigest()
    os.remove("m.onnx")
    write(f".dvc/cache/{md5[:2]}/{md5[2:]}", content)
    write(".dvc/.gitignore", "/cache")
    write("m.onnx.dvc", f"outs:\r\n- md5: {md5}\r\n  path: m.onnx\r\n")
    commit(STRICT)
    Path("m.onnx.dvc").replace(write("moved/m.onnx.dvc", ""))
    assert check(*BASE).changes == {"moved/m.onnx": "renamed"}
    write("moved/m.onnx.dvc", "<<<<<<< HEAD\nouts: [")
    for done in (check(), check("moved/m.onnx.dvc", command="hook")):
        assert done.code == 2 and "cannot be read" in done.models["moved/m.onnx.dvc"]["error"]


def cached(path, cache=".dvc/cache"):
    """Moves a new model into a cache, and returns its MD5."""
    md5 = hashlib.md5(content := Path(network(path)).read_bytes()).hexdigest()
    os.remove(path)
    write(f"{cache}/files/md5/{md5[:2]}/{md5[2:]}", content)
    write(".dvc/.gitignore", "/cache")
    return md5


def test_data_without_a_hash_or_with_a_long_list_is_passed_over(repo, check, monkeypatch):
    monkeypatch.setattr(limits, "CONFIG_BYTES", 10_000)
    monkeypatch.setattr(limits, "CONFIG_NODES", 1000)
    write(
        "raw.csv.dvc", "frozen: true\ndeps:\n- {etag: x, path: 's3://b/raw.csv'}\nouts:\n- {hash: md5, path: raw.csv}"
    )
    row = "  - relpath: {0}.jpg\n    md5: {0:032x}\n    size: 9\n    cloud:\n      r:\n        version_id: {0:0120x}\n"
    model = f"  - relpath: m.onnx\n    md5: {cached('m.onnx')}\n"
    write("images.dvc", "outs:\n- path: images\n  files:\n" + "".join(map(row.format, range(250))) + model)
    done = check()
    assert (done.code, list(done.models)) == (0, ["images/m.onnx"])


@pytest.mark.parametrize("level", ["GLOBAL", "SYSTEM"])
def test_a_cache_that_is_set_outside_the_project(repo, check, monkeypatch, level):
    monkeypatch.setenv(f"DVC_{level}_CONFIG_DIR", str(repo.parent / "settings"))
    write("../settings/config", "[cache]\n    dir = ../shared\n")
    write("m.onnx.dvc", f"outs: [{{md5: {cached('m.onnx', '../shared')}, path: m.onnx}}]")
    assert check().models["m.onnx"]["status"] == "pass"


PIPELINE = """
vars: [{top: {name: runs}}, "more.json:rates"]
stages:
  plain: {cmd: fit, wdir: "${top.name}/${sizes[1]}", outs: [m.onnx]}
  list: {foreach: [a, b], do: {cmd: fit, wdir: "${item}", outs: [m.onnx]}}
  named: {foreach: "${kinds}", do: {cmd: fit, wdir: "${key}/${item.folder}", outs: [m.onnx]}}
  numbered: {foreach: [{at: c}], do: {cmd: fit, wdir: "${item.at}", outs: [m.onnx]}}
  grid: {matrix: {rate: "${rates}", flag: [true]}, cmd: fit, wdir: "${key}/${item.rate}", outs: [m.onnx]}
"""


def test_a_stages_folder_is_worked_out_as_dvc_does(dvc, check):
    write("dvc.yaml", PIPELINE)
    write("params.yaml", "sizes: [8, 16]\nkinds: {small: {folder: s}}\ntop: {other: 1}")
    write("more.json", '{"rates": [1e-3]}')
    paths = [f"{folder}/m.onnx" for folder in ("0.001-true/0.001", "a", "b", "c", "runs/16", "small/s")]
    for path in paths:
        network(path)
    dvc("commit", "--force")
    for path in paths:
        os.remove(path)
    assert {path: each["status"] for path, each in check().models.items()} == dict.fromkeys(paths, "pass")
    write("dvc.yaml", PIPELINE.replace("[a, b]", "[a]"))
    assert "b/m.onnx" not in check().models
    os.remove("params.yaml")
    assert "${sizes[1]}" in check().models["dvc.lock"]["error"]
