"""The docs' commands run and print what is shown, their configs are valid, and their links lead somewhere."""

import doctest
import json
import math
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import textwrap

import onnx
import pytest

from modelgate.config.validation import validate
from modelgate.core.options import yaml_parser
from modelgate.rules.registry import RULES
from modelgate.tools import rules
from tests.analysis.compare.models import network
from tests.support import FIXTURES, ROOT, c_array, copy, git, write

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
CONFIG_KEYS = re.compile(r"^(version|extends|exclude|rules|models|accept):", re.MULTILINE)
# Setting up is what `make test` and the hook's test do.
SETS_UP = ("pip ", "make ", "git clone", "cd ")


def blocks(page, language):
    found = re.findall(rf"(?ms)^( *)```{language}\n(.*?)^\1```", page.read_text(encoding="utf-8"))
    return [textwrap.dedent(text) for _, text in found]


def pages_with(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda page: page.name)


@pytest.fixture
def examples(project, monkeypatch):
    shutil.copytree(ROOT / "examples", project / "examples")
    copy("core/kws.tflite", "models/kws.tflite")
    for command in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "examples"]):
        git(*command)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"])


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pages_with("sh")
def test_commands_run(examples, page):
    lines = "".join(blocks(page, "sh")).splitlines()
    script = "\n".join(line for line in lines if not line.startswith(SETS_UP))
    done = subprocess.run([shutil.which("bash"), "-ex", "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def replay(session, run, monkeypatch):
    """Runs the commands of a `console` block. Each must print what is shown, where `...` stands for any text."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", session):
        program, *arguments = shlex.split(command)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        assert program == "modelgate"
        if "--inputs" in arguments:
            pytest.importorskip("onnxruntime" if ".onnx" in command else "ai_edge_litert")
        done = run(*arguments)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        assert doctest.OutputChecker().check_output(shown, done.out, flags), f"$ {command}\n{done.out}{done.err}"
        assert done.code == (1 if " failed: " in shown else 0), command


@pytest.mark.parametrize(
    "session",
    [
        pytest.param(session, id=f"{page.name}-{number}")
        for page in PAGES
        if not page.name.startswith(("recipe-", "README"))
        for number, session in enumerate(blocks(page, "console"))
    ],
)
def test_output_is_as_shown(session, run, in_process, monkeypatch):
    monkeypatch.chdir(ROOT)
    replay(session, run, monkeypatch)


def commit():
    git("add", ".")
    git("commit", "-m", "a model")


def app():
    pytest.importorskip("ai_edge_litert")
    model, labels = "app/src/main/assets/strokes.tflite", ["falling\n", "rising\n", "across\n", "upright\n"]
    copy("behaviour/int8.tflite", model)
    copy("behaviour/samples.npz", "testdata/samples.npz")
    write("app/src/main/assets/labels.txt", "".join(labels))
    commit()
    yield
    copy("behaviour/miscalibrated.tflite", model)
    yield


def readme():
    network("models/classifier.onnx", tail=("Softmax", {}))
    commit()
    git("switch", "-c", "export")
    model = onnx.load("models/classifier.onnx")
    softmax = model.graph.node.pop()
    model.graph.node[-1].output[0] = softmax.output[0]
    onnx.save(model, "models/classifier.onnx")
    yield


def firmware():
    write("src/kws_model.cc", c_array((FIXTURES / "core/kws.tflite").read_bytes(), "kws_tflite"))
    yield
    commit()
    yield
    write("src/kws_model.cc", c_array((FIXTURES / "core/kws_wider.tflite").read_bytes(), "kws_tflite"))
    yield


def hollow_release(folder, added_tokens=()):
    """Writes a folder with the shapes of SmolLM2-135M. Each weight is one byte and a hole in a sparse file."""
    tokens, width, inner, keys, depth = 49152, 576, 1536, 192, 30
    layer = {
        "self_attn.q_proj": [width, width],
        "self_attn.k_proj": [keys, width],
        "self_attn.v_proj": [keys, width],
        "self_attn.o_proj": [width, width],
        "mlp.gate_proj": [inner, width],
        "mlp.up_proj": [inner, width],
        "mlp.down_proj": [width, inner],
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
    }
    shapes = {f"layers.{at}.{name}": shape for at in range(depth) for name, shape in layer.items()}
    header, end = {}, 0
    for name, shape in {"embed_tokens": [tokens, width], **shapes, "norm": [width]}.items():
        start, end = end, end + 2 * math.prod(shape)
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    os.truncate(write(f"{folder}/model.safetensors", struct.pack("<Q", len(text)) + text), 8 + len(text) + end)
    with open(f"{folder}/model.safetensors", "r+b") as file:
        for entry in header.values():
            file.seek(8 + len(text) + entry["data_offsets"][0])
            file.write(b"\1")
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "torch_dtype": "bfloat16",
        "vocab_size": tokens,
        "hidden_size": width,
        "num_hidden_layers": depth,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "tie_word_embeddings": True,
    }
    write(f"{folder}/config.json", json.dumps(config))
    added = [{"id": at, "content": token} for at, token in enumerate(added_tokens, tokens)]
    vocabulary = {f"t{at}": at for at in range(tokens)}
    write(f"{folder}/tokenizer.json", json.dumps({"added_tokens": added, "model": {"vocab": vocabulary}}))


def language_model():
    write(".gitignore", "release/\nprevious/\n")
    hollow_release("release")
    yield
    commit()
    yield
    os.rename("release", "previous")
    hollow_release("release", ["<tool_call>"])
    yield


# Each does what its page tells in prose, and yields where the page has a `console` block.
RECIPES = {
    "README.md": readme,
    "recipe-app.md": app,
    "recipe-firmware.md": firmware,
    "recipe-language-model.md": language_model,
}


@pytest.mark.parametrize("page", [p for p in PAGES if p.name in RECIPES], ids=lambda page: page.name)
def test_recipes(page, repo, run, in_process, monkeypatch):
    if page.name.startswith("recipe-"):
        write("modelgate.yaml", blocks(page, "yaml")[0])
    for _, session in zip(RECIPES[page.name](), blocks(page, "console"), strict=True):
        replay(session, run, monkeypatch)


@pages_with("yaml")
def test_configs_are_valid(page):
    for text in blocks(page, "yaml"):
        parsed = yaml_parser.parse(text.encode(), page.name)
        assert parsed.fields
        if CONFIG_KEYS.search(text):
            validate(parsed, RULES, pack=False)


def test_the_python_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    (code,) = blocks(ROOT / "docs/configuration.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.startswith("198 ")


def test_the_plugin_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    for code in blocks(ROOT / "docs/plugins.md", "python"):
        exec(code, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], path


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if page.name not in readme] == []


def test_the_fixtures_stay_small():
    files = [path for path in FIXTURES.rglob("*") if path.is_file() and "__pycache__" not in path.parts]
    assert sum(path.stat().st_size for path in files) < 2_000_000


def test_the_page_on_defaults_names_every_default_rule():
    page = (ROOT / "docs/defaults.md").read_text(encoding="utf-8")
    assert [rule.name for rule in rules.describe().rules if rule.severity and f"`{rule.name}`" not in page] == []
