import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import modelgate
from modelgate.core.secrets import masked
from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.releases.hub import folders
from tests.support import FIXTURES, copy, write

# Put together here, so that no scanner takes this file for a leak.
PLAIN = "4f9c" * 8
TOKEN = "hf_" + "Zq7k" * 8
SECRETS = [
    ("source", f"trained with {TOKEN} today", "trained with *** today"),
    ("wandb_api_key", PLAIN, "***"),
    ("hub_token", f'"{PLAIN}"', '"***"'),
    ("token", PLAIN, "***"),
    ("args", f'{{"lr": 1, "wandb_api_key": "{PLAIN}"}}', '{"lr": 1, "wandb_api_key": "***"}'),
    ("command", f"train.py --hf-token {PLAIN} --fast", "train.py --hf-token *** --fast"),
    ("data", f"https://me:{PLAIN}@host/a", "https://me:***@host/a"),
    ("data", f"https://host/a?v=1&X-Amz-Signature={PLAIN}&b=2", "https://host/a?v=1&X-Amz-Signature=***&b=2"),
]


@pytest.mark.parametrize(("key", "text", "shown"), SECRETS)
def test_a_secret_is_masked_and_the_rest_is_kept(key, text, shown):
    assert masked(text, key) == shown == masked(shown, key)


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("eos_token", "<|endoftext|>"),
        ("pad_token", "reserved_special_token_0000001"),
        ("hub_token", "<HUB_TOKEN>"),
        ("use_auth_token", "true"),
        ("tokenizer.ggml.pre", "llama-bpe"),
        ("num_key_value_heads", "1000000"),
        ("source", "https://host:8080/a@b?revision=4f9c4f9c4f9c"),
        ("description", "It detects a password typed in plain text, or a secret message."),
        ("name", "hf_transformers_model task-specific-fine-tuned-checkpoint-number-one"),
    ],
)
def test_what_only_looks_like_one_is_kept(key, text):
    assert masked(text, key) == text


def with_metadata(**metadata):
    model = onnx.load(network("m.onnx"))
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, "m.onnx")


@pytest.mark.parametrize("kind", ["text", "json", "markdown", "html", "sarif", "junit"])
def test_no_output_and_no_saved_file_has_one(repo, run, kind):
    with_metadata(source="none")
    folders.release()
    commit()
    with_metadata(source=f"/home/me/{TOKEN}", wandb_api_key=PLAIN)
    folders.release(_name_or_path=f"https://me:{PLAIN}@host/m", token=TOKEN)
    shown = run("check", "--base", "HEAD", "--format", kind, "--save-baseline", "b.json").out
    assert "leaked-secrets" in shown
    shown += Path("b.json").read_text() + json.dumps(modelgate.inspect("m.onnx").to_dict())
    shown += run("diff", "HEAD:m.onnx", "m.onnx").out + run("diff", "HEAD:llm", "llm", "--format", "json").out
    assert PLAIN[:8] not in shown and TOKEN[3:11] not in shown


def test_each_place_is_a_finding_that_init_does_not_ignore(repo, run, check):
    with_metadata(wandb_api_key=PLAIN, eos_token="</s>")
    folders.release(token=TOKEN)
    write("ckpt.pt", (FIXTURES / "weights/legacy.pth").read_bytes() + pickle.dumps({"wandb_api_key": PLAIN}, 2))
    places = ["its pickle, after wandb_api_key", "config.json token", "metadata wandb_api_key"]
    assert [each["subject"] for each in check().findings] == places
    assert run("init").code == 0 and [each["subject"] for each in check().findings] == places


@pytest.mark.parametrize(
    "url",
    [
        " https://me:{}@127.0.0.1:9/m.onnx",
        "https://me:it's{}@127.0.0.1:9/m.onnx",
        "https://me:a/{}@127.0.0.1:9/m.onnx",
        "https://me:a#{}@127.0.0.1:9/m.onnx",
        "\tHTTPS://127.0.0.1:9/m.onnx?sig={}\n",
        "ftp://me:{}@127.0.0.1:9/m.onnx",
        "'https://me:{}@127.0.0.1:9/m.onnx'",
    ],
)
@pytest.mark.parametrize("command", ["check", "inspect", "diff m.onnx", "check m.onnx --against", "check --nonsense"])
def test_a_url_is_masked_however_it_is_typed(project, run, monkeypatch, command, url):
    monkeypatch.setattr("modelgate.core.limits.ATTEMPTS", 1)
    network("m.onnx")
    done = run(*command.split(), url.format(PLAIN))
    assert done.code == 2 and PLAIN not in done.out + done.err


@pytest.mark.parametrize(("given", "seen"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_telemetry_is_off_before_onnx_runtime_is_imported(project, given, seen):
    write("fake/onnxruntime.py", "import os\nopen('seen', 'w').write(os.environ.get('ORT_DISABLE_TELEMETRY', ''))\n")
    copy("core/mlp.onnx", "m.onnx")
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"} | given
    command = [sys.executable, "-m", "modelgate", "diff", "m.onnx", "m.onnx", "--inputs", "random"]
    subprocess.run(command, env=environment | {"PYTHONPATH": os.path.abspath("fake")}, capture_output=True)
    assert Path("seen").read_text() == seen
