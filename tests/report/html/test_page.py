import base64
import hashlib
import html
import json
import re

import pytest

from tests.analysis.run.networks import FOLDER
from tests.support import FIXTURES, copy, write

MODEL = FOLDER / "int8.tflite"
COMMANDS = [("inspect", MODEL), ("summarize", MODEL), ("check", MODEL), ("diff", FOLDER / "float.tflite", MODEL)]


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_the_policy_allows_only_the_pages_own_style_and_script(run, command):
    page = run(*command, "--format", "html").out
    style, script = (
        base64.b64encode(hashlib.sha256(re.search(f"<{tag}>(.*?)</{tag}>", page, re.S)[1].encode()).digest()).decode()
        for tag in ("style", "script")
    )
    assert html.unescape(re.search('http-equiv="Content-Security-Policy" content="(.*?)"', page)[1]) == (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "base-uri 'none'; form-action 'none'"
    )
    assert not re.search(r"\b(src|href|style)=|url\(|innerHTML", page)
    assert page == run(*command, "--format", "html").out


def test_a_model_that_cannot_be_read_comes_first_and_sets_the_exit_status(run, project):
    copy("activations/int8.tflite", "a.tflite")
    write("b.tflite", "not a model")
    done = run("check", "--format", "html")
    assert done.code == 2 and "<h1>1 not checked, of 2 models</h1>" in done.out
    assert done.out.index("<h2>b.tflite") < done.out.index("<h2>a.tflite")


def test_the_treemap_has_the_modules_of_a_pytorch_export(run):
    page = run("inspect", FIXTURES / "profile/torch.onnx", "--format", "html").out
    views = json.loads(re.search('data-widget="treemap"><script[^>]*>(.*?)</script>', page)[1])["views"]
    for view in views:
        outermost = [name for parent, name, *_ in view["nodes"] if parent == 0]
        assert "block" in outermost
        assert not any(name.startswith(("node_linear", "val_")) for name in outermost)
    assert [view["title"] for view in views] == ["Weight bytes", "MACs"]
