"""A change to what travels with a model is a change to the model."""

import re
import zipfile
from pathlib import Path

import pytest

from tests.analysis.compare.models import network
from tests.gate.repos import commit
from tests.releases.hub.folders import MODEL, gguf_file, release, tokenizer
from tests.rules.linting import subjects
from tests.support import copy, git, write

pytestmark = pytest.mark.usefixtures("repo")
LABELLED = "models: [{path: m.onnx, rules: {labels: labels.txt, interface-change: error}}]\n"


def packed(labels):
    with zipfile.ZipFile(copy("core/kws.tflite", "m.tflite"), "a") as archive:
        archive.writestr("labels.txt", "\n".join(labels))


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "b.json")])
def test_a_changed_key_modifies_the_model(run, check, base):
    release()
    commit()
    run("check", "--save-baseline", "b.json")
    assert check(*base).changes == {MODEL: "unchanged"}
    release(eos_token_id=3)
    assert check(*base).changes == {MODEL: "modified"}
    for name in ("text", "markdown", "html"):
        assert re.search(r"eos_token_id`?: 2 (->|-&gt;|→) 3", run("check", *base, "--format", name).out), name


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_diff_names_the_tokens(run, name):
    release(), tokenizer()
    commit()
    tokenizer("bacdefghiz")
    shown = run("diff", f"HEAD:{MODEL}", MODEL, "--format", name).out
    assert all(words in shown for words in ("1 token added", "1 token removed", "2 tokens renumbered"))


def test_the_hook_follows_a_companion(check):
    release()
    commit()
    release(num_hidden_layers=6)
    git("add", ".")
    assert check("llm/config.json", command="hook").rules == [
        ("config-mismatch", "error", "violation"),
        ("function-change", "warning", "violation"),
    ]


def test_a_broken_companion_still_compares(check):
    release(), tokenizer()
    commit()
    write("llm/config.json", "{"), write("llm/tokenizer.json", "<<<<<<< HEAD")
    done = check("--base", "HEAD")
    assert done.changes == {MODEL: "modified"}
    assert sorted(each["subject"] for each in done.findings) == ["config.json", "tokenizer.json"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("l.txt", "\ufeffa\r\nb\r\nc\r\nd\r\n\r\n", []),
        ("l.txt", "a\nb\nc", ["l.txt"]),
        ("l.json", '["a", "b", "c", "d"]', []),
        ("l.json", '{"id2label": {"0": "a", "1": "b"}}', ["l.json"]),
    ],
)
def test_labels_fit_the_output(run, name, text, expected):
    write(name, text)
    assert subjects(run, Path(network("m.onnx")), "labels", name) == expected


def test_reordered_labels_need_their_own_digest_to_be_accepted(run, check):
    network("m.onnx"), write("labels.txt", "a\nb\nc\nd\n")
    commit(LABELLED)
    write("labels.txt", "b\na\nc\nd\n")
    assert check("--base", "HEAD").rules == [("interface-change", "error", "violation")]
    own, companions = re.search(r"(sha256:\w+)(\+\w+)", run("check", "--base", "HEAD").out).groups()
    for digest, code in ((own, 1), (own + companions, 0)):
        write("modelgate.yaml", f"{LABELLED}accept: {{m.onnx: '{digest}'}}")
        assert check("--base", "HEAD").code == code


def test_packed_labels(run, check):
    packed("abc")
    commit()
    packed("bac")
    assert "labels reordered" in check("--base", "HEAD").models["m.tflite"]["diff"]["summary"]
    copy("core/kws.tflite", "m.tflite")
    assert check("--base", "HEAD").rules == [("interface-change", "error", "violation")]
    packed("abc")
    write("m.tflite", Path("m.tflite").read_bytes()[:-10])
    done = run("check")
    assert done.code == 2 and "packed files" in done.out + done.err


def test_gguf_keys(run):
    gguf_file()
    commit()
    gguf_file("abcdefghiz", "{{ other }}", context_length=256)
    shown = run("diff", "HEAD:m.gguf", "m.gguf").out
    assert all(words in shown for words in ("context_length: 512 -> 256", "chat_template", "1 token added (z)"))
