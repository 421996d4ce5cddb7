"""The author's loop: `log` over many versions, `git-diff` and `accept`, each against the command that it builds on."""

import shutil
import subprocess

from benchmarks import harness
from benchmarks.gate import SMALL, SMALL_MODELS, write_models
from benchmarks.harness import at_most, modelgate, race

VERSIONS = 200


def run(scratch):
    for title, name in SMALL_MODELS.items():
        yield from many_versions(scratch / name, title, name)
    yield from many_versions(scratch / "renamed", "TFLite, each under a new name", "kws.tflite", "kws_v{}.tflite")
    for title, megabytes in (("a small model", None), ("256 MiB", 256)):
        yield from one_change(scratch / str(megabytes), title, megabytes)


def import_versions(folder, name, contents):
    """Makes a commit of each content with `git fast-import`, which takes a moment where `git commit` takes seconds."""
    stream = bytearray()
    for number, content in enumerate(contents):
        stream += b"commit refs/heads/main\ncommitter benchmark <benchmark@example.invalid> %d +0000\n" % (1e9 + number)
        path = f"models/{name.format(number)}".encode()
        stream += b"data 7\nretrain\ndeleteall\nM 100644 inline %b\ndata %d\n%b\n" % (path, len(content), content)
    harness.git(folder, "init", "--initial-branch=main")
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream, check=True)
    harness.git(folder, "checkout", "main")


def many_versions(folder, title, fixture, template=None):
    """Every version differs, by bytes that no reader looks at: in a protobuf, they are an unknown field."""
    folder.mkdir()
    content, name = (SMALL / fixture).read_bytes(), (template or fixture).format(VERSIONS - 1)
    import_versions(folder, template or fixture, (content + b"\xfa\x7f\x04%04d" % number for number in range(VERSIONS)))
    ours, one = race(modelgate("log", f"models/{name}"), modelgate("inspect", f"models/{name}"), cwd=folder)
    assert f"{VERSIONS} versions" in ours.output and "not read" not in ours.output
    yield at_most(f"`log` of {VERSIONS} versions, {title}", ours, one, 10, "one `inspect`")


def one_change(folder, title, megabytes):
    folder.mkdir()
    model, old = folder / "m.onnx", folder.with_suffix(".onnx")
    if megabytes:
        write_models("onnx", old, megabytes, 64, folder / "new", 2 * megabytes, 64)
    else:
        write_models("onnx", old, 1, 4, folder / "new", 2, 4)
    new = (folder / "new").rename(folder.with_suffix(".new"))
    shutil.copy(old, model)
    (folder / "modelgate.yaml").write_text("rules: {max-file-bytes: 1.5 MB, max-growth: {file-bytes: 10%}}\n")
    harness.commit_all(folder)
    new.replace(model)
    check = modelgate("check", "--base", "HEAD")
    ours, other = race(modelgate("accept", "--dry-run", "--base", "HEAD"), check, cwd=folder, allowed=(0, 1))
    yield at_most(f"`accept` of {title}", ours, other, 2.2, "`check`, which it runs before and after its edit")
    driver = modelgate("git-diff", "m.onnx", old, "1" * 40, "100644", "m.onnx", "0" * 40, "100644")
    yield at_most(f"`git-diff` of {title}", *race(driver, modelgate("diff", old, model), cwd=folder), 1.2, "`diff`")
