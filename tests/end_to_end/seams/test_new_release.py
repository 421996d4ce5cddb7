"""A release layout is one row. This made-up one keeps `serving.toml` in the folder above its models."""

import shutil
from pathlib import Path

import pytest

from modelgate.core.description import Description, Labels
from modelgate.releases.registry import RELEASES
from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.support import write

FILE, MODEL = "serve/serving.toml", "serve/1/net.onnx"


class Classes(Description):
    def __init__(self, tree, companions, model):
        self._file = tree.file(companions[0])

    def labels(self):
        return Labels("serving.toml", self._file.head(self._file.size).decode().split(), is_companion=True)


SERVING = Release(
    companions=lambda tree, main: [join(main, "../../serving.toml")],
    models=lambda tree, path: tree.walk(parent(path), 2) if path.endswith("/serving.toml") else [],
    describe=Classes,
)


@pytest.fixture(autouse=True)
def _release(repo, check):
    RELEASES.append(SERVING)
    network(MODEL)
    write(FILE, "a b c d")
    commit()
    check("--save-baseline", "../baseline.json")
    shutil.copytree("serve", "../v1")
    yield
    RELEASES.remove(SERVING)


BASES = [("--base", "HEAD"), ("--baseline", "../baseline.json"), ("serve", "--against", "../v1")]


@pytest.mark.parametrize("base", BASES)
def test_every_base_follows_the_file(check, base):
    assert check(*base).changes == {MODEL: "unchanged"}
    write(FILE, "b a c d")
    done = check(*base)
    assert (done.code, done.changes) == (1, {MODEL: "modified"})
    assert done.models[MODEL]["diff"]["summary"].startswith("serving.toml changed; labels reordered")


def test_the_hook_follows_the_file(check):
    done = check(write(FILE, "b a c d"), command="hook")
    assert (done.changes, done.rules) == ({MODEL: "modified"}, [("interface-change", "warning", "violation")])


def test_an_accept_line_covers_one_content_of_the_file(check):
    write(FILE, "b a c d")
    write("modelgate.yaml", f"accept:\n  {check('--base', 'HEAD').models[MODEL]['accept']}")
    assert check("--base", "HEAD").code == 0
    write(FILE, "d c b a")
    assert check("--base", "HEAD").code == 1


def test_no_report_replaces_the_file(run):
    assert (run("check", "--output", FILE).code, Path(FILE).read_text()) == (2, "a b c d")
