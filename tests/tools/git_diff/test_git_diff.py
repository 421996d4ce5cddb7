import hashlib
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import WIDER, commit
from tests.support import FIXTURES, git, write, zipped


@pytest.fixture(autouse=True)
def _driver(repo):
    command = f'"{Path(sys.executable).as_posix()}" -m modelgate git-diff'
    git("config", "diff.modelgate.command", command)
    git("config", "diff.modelgate.textconv", f"{command} --describe")
    write(
        ".gitattributes", "".join(f"*.{ending} diff=modelgate\n" for ending in ("onnx", "data", "safetensors", "apk"))
    )
    commit()


def test_diff_show_and_log_explain_a_model():
    network("-m.onnx")
    commit()
    network("-m.onnx", WIDER)
    in_work_tree = git("diff")
    assert "a/-m.onnx -> b/-m.onnx" in in_work_tree and "82  ->" in in_work_tree and "784" in in_work_tree
    commit()
    assert git("show", "--ext-diff", "--format=") == in_work_tree
    described = git("log", "-p", "-1")
    assert "-parameters: 82\n" in described and "+parameters: 784\n" in described and "Binary" not in described


def test_added_deleted_renamed_and_unreadable_files():
    network("gone.onnx", WIDER, input="other")
    network("moved.onnx")
    write("app.apk", zipped({"assets/m.tflite": (FIXTURES / "core/kws.tflite").read_bytes()}))
    commit()
    os.remove("gone.onnx")
    os.rename("moved.onnx", "here.onnx")
    write("bad.onnx", b"\0\1")
    safetensors("new.safetensors", {"w": np.ones(7, "f4")})
    write("app.apk", zipped({"assets/m.tflite": (FIXTURES / "core/kws_wider.tflite").read_bytes()}))
    git("add", ".")
    lines = git("diff", "--cached").splitlines()
    (unreadable,) = (line for line in lines if "bad.onnx" in line)
    assert unreadable.startswith("bad.onnx: added, 2 B; cannot read it: ")
    assert "moved.onnx -> here.onnx: renamed, with the same content" in lines
    assert "a/app.apk/assets/m.tflite -> b/app.apk/assets/m.tflite" in lines
    assert "safetensors" in lines[next(at for at, line in enumerate(lines) if "new.safetensors: added" in line) + 1]
    assert any(line.startswith("gone.onnx: deleted") for line in lines)


def test_a_pointer_gives_its_size_and_is_read_once_its_object_is_here():
    contents = [Path(network("../m.onnx", widths)).read_bytes() for widths in ((8, 6, 4), WIDER)]
    digests = [hashlib.sha256(content).hexdigest() for content in contents]
    for content, digest in zip(contents, digests, strict=True):
        commit()
        write("m.onnx", f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {len(content)}\n")
    assert git("diff") == "m.onnx: modified, 623 B -> 3.44 KB; not read, since its Git LFS object is not here"
    for content, digest in zip(contents, digests, strict=True):
        write(f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}", content)
    assert "weights resized" in git("diff")


def test_a_model_of_several_files_is_explained_once():
    def save(size):
        network("net/m.onnx", (8, size, 4), data="m.data")
        names = {key: f"model-0000{at}-of-00002.safetensors" for at, key in enumerate("ab", 1)}
        for key, name in names.items():
            safetensors(f"llm/{name}", {key: np.ones(size, "f4")})
        write("llm/model.safetensors.index.json", json.dumps({"weight_map": names}))

    save(6)
    commit()
    save(60)
    in_work_tree = git("diff")
    commit()
    save(9)
    commit()
    for shown in (in_work_tree, git("show", "--ext-diff", "HEAD~")):
        assert shown.count("part of the model net/m.onnx") == 2 == shown.count("part of the model llm/model.")
        assert shown.count("weights resized") == 2 and " 784 " in shown and " 120 " in shown


def test_git_is_never_stopped(run):
    assert run("git-diff", "m.onnx").out.startswith("m.onnx: unmerged")
    done = run("git-diff", "m.onnx", "absent", "1" * 40, "100644", "absent", "2" * 40, "100644")
    assert (done.code, len(done.out.splitlines())) == (0, 1)
    assert run("git-diff", "old.onnx", "new.onnx").code == 2


def test_an_added_model_of_several_files_is_shown_once():
    network("m.onnx", data="m.data")
    commit()
    shown = git("show", "--ext-diff")
    assert shown.count("part of the model m.onnx") == 2 and shown.count("parameters") == 1
