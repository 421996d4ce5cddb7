"""The fuzzer's seeds for what only a whole check against a base reaches, and for the config editor."""

import io
import json
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import pytest

import modelgate
from modelgate.analysis.language import template_worker
from modelgate.analysis.language.chats import CHATS
from modelgate.cli import main
from modelgate.config.editor import Addition, Editor
from modelgate.core.options import yaml_parser
from modelgate.report import render
from tests.analysis.compare.models import network
from tests.end_to_end.damage.specimens import Seed, fixture
from tests.releases.hub import chat
from tests.support import write

_TEMPLATES = (
    chat.TEMPLATE,
    "{%- set ns = namespace(n=0) %}{% macro f(a, b='}}') %}{{ a|tojson(indent=2)|indent(1) }}{% endmacro %}{# c #}"
    "{% for m in messages[::-1] if m.role != 'x' %}"
    "{% generation %}{{ f(m.content).split(' ')[0]|e }}{% endgeneration %}"
    "{% set ns.n = ns.n + loop.index0 %}{% endfor %}{{ strftime_now('%d') }}{{ raise_exception('no') if tools }}",
)
_SETTINGS = {
    "preprocessor_config.json": {
        "image_processor_type": "ViTImageProcessor",
        "image_mean": [0.5, 0.5, 0.5],
        "rescale_factor": 0.1,
        "size": {"height": 8, "width": 8},
    },
    "modules.json": [
        {"path": "", "type": "sentence_transformers.models.Transformer"},
        {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
    ],
    "1_Pooling/config.json": {"word_embedding_dimension": 8, "pooling_mode_cls_token": True},
    "sentence_bert_config.json": {"max_seq_length": 32},
    "config_sentence_transformers.json": {"prompts": {"query": "q: "}},
    "special_tokens_map.json": {"eos_token": {"content": "<|done|>"}, "additional_special_tokens": ["<s>"]},
}
_PIPELINE = {
    "model_index.json": {"scheduler": ["diffusers", "DDPMScheduler"], "unet": ["diffusers", "UNet2DModel"]},
    "scheduler/scheduler_config.json": {"_class_name": "DDPMScheduler", "beta_end": 0.02},
    "unet/config.json": {"_class_name": "UNet2DModel", "block_out_channels": [8, 8]},
}
_GRAPHS = ("core/kws.tflite", "core/mlp.onnx", "apps/portable.pte", "apps/linear.mlmodel", "tabular/xgboost.json")
_CONFIGS = (
    "version: 1  # Why.\nrules:\n  max-params: 10\n  outputs: [y]\naccept:\n  old.onnx: sha256:0123456789ab\n",
    "{rules: {max-params: '10', outputs: [{name: y, shape: [1, 2]}]}, accept: {old.onnx: 'sha256:0123456789ab'}}",
    "rules: &shared\n  max-params: 10\nmodels:\n- path: '*.onnx'\n"
    "  rules:\n    <<: *shared\n    max-ops: >-\n      1\n",
)


@contextmanager
def _in_a_folder(files):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, content in files.items():
            write(name, content)
        yield


def _files():
    return {path.as_posix(): path.read_bytes() for path in sorted(Path().rglob("*")) if path.is_file()}


def _as_json(documents):
    return {name: json.dumps(document).encode() for name, document in documents.items()}


def _against_itself(files, names):
    """A seed for each file, whose damaged version is checked against the sound one."""

    def parse(name, damaged):
        sides = {"old": files, "new": files | {name: damaged}}
        with _in_a_folder({f"{side}/{path}": own[path] for side, own in sides.items() for path in own}):
            render(modelgate.check("new", against="old"), "text")

    return [Seed(files[name], partial(parse, name)) for name in names]


def _releases():
    with _in_a_folder({}):
        chat.chat_model("."), chat.chat_gguf()
        files = _files()
    gguf = {"chat.gguf": files.pop("chat.gguf")}
    pipeline = _as_json(_PIPELINE) | {"unet/diffusion_pytorch_model.safetensors": files["model.safetensors"]}
    groups = {
        "template": _against_itself(files, ["chat_template.jinja"]),
        "tokenizer": _against_itself(files, ["tokenizer.json", "tokenizer_config.json"]) + _against_itself(gguf, gguf),
        "settings": _against_itself(files | _as_json(_SETTINGS), ["config.json", "generation_config.json", *_SETTINGS])
        + _against_itself(pipeline, _PIPELINE),
    }
    return ((parser, seed) for parser, seeds in groups.items() for seed in seeds)


def _templates():
    """The engine runs in this process here, so that the fuzzer sees what it covers."""
    worker = object.__new__(template_worker.Worker)
    contexts = [{"tools": None, **each.variables, "messages": list(each.messages)} for each in CHATS.values()]

    def parse(is_for_transformers, damaged):
        worker.render(damaged.decode(errors="replace"), contexts[:3], is_for_transformers)

    return (("template-engine", Seed(text.encode(), partial(parse, bool(at)))) for at, text in enumerate(_TEMPLATES))


def _graphs():
    for path in _GRAPHS:
        name = "model" + Path(path).suffix
        yield from (("comparison", seed) for seed in _against_itself({name: fixture(path)}, [name]))

    def parse(files, damaged):
        with _in_a_folder(files | {"b.json": damaged}):
            render(modelgate.check(baseline="b.json"), "text")

    with _in_a_folder({}):
        network("m.onnx"), chat.chat_model()
        _run("check", "--save-baseline", "b.json")
        network("m.onnx", tail=("Tanh", {})), write("llm/chat_template.jinja", f"{chat.TEMPLATE} ")
        files = _files()
    saved = json.loads(files["b.json"])
    for model in saved["models"]:
        yield "baseline-comparison", Seed(json.dumps(saved | {"models": [model]}).encode(), partial(parse, files))


def _run(*arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        return main(arguments)


def _edits():
    def edit(damaged):
        """What an edit gives either does not parse, and is refused, or has lost nothing."""
        editor = Editor("c.yaml", damaged)
        before = editor.root.data()
        if not isinstance(before, dict) or not isinstance(before.get("accept"), dict | None):
            return
        lines = editor.root.fields["accept"].fields if "accept" in before else {}
        editor.revise_under("accept", removed=list(lines.values())[:1], added=[Addition.of("new.onnx: a")])
        expected = before | {"accept": {key: before["accept"][key] for key in list(lines)[1:]} | {"new.onnx": "a"}}
        assert yaml_parser.parse(editor.edited(), "c.yaml").data() == expected

    def accept(files, damaged):
        """It makes the check pass, or leaves the config as it was."""
        with _in_a_folder(files | {"modelgate.yaml": damaged}):
            status = _run("accept", "m.onnx", "--against", "old.bin")
            assert status == _run("check", "m.onnx", "--against", "old.bin") or status == 2
            assert status != 2 or Path("modelgate.yaml").read_bytes() == damaged

    with _in_a_folder({}):
        network("m.onnx", output="z"), network("old.bin")
        files = _files()
    for config in map(str.encode, _CONFIGS):
        yield from (("editor", Seed(config, edit)), ("accept", Seed(config, partial(accept, files))))


def seeds():
    for group in (_releases, _templates, _graphs, _edits):
        yield from group()
