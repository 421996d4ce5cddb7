"""A GGUF file is judged as llama.cpp reads it: alone, against its last version, and against its source."""

import numpy as np
import pytest

from tests.releases.hub.chat import IDS, SPECIAL, TEMPLATE, TOKENS, chat_gguf, chat_model, edit, said, words
from tests.rules.linting import onnx_file
from tests.support import write

SWAPPED = [TOKENS[1], TOKENS[0], *TOKENS[2:]]
FAULTS = [
    ({"llama.rope.freq_base": None}, "function-change", "10000"),
    ({"llama.context_length": 32}, "function-change", "64 -> 32"),
    ({"llama.rope.scaling.factor": 2.0}, "function-change", "1 -> 2"),
    ({"tokenizer.ggml.pre": "smollm"}, "tokenizer-change", "2024"),
    ({"tokens": SWAPPED}, "tokenizer-change", "renumbered"),
    ({"tokenizer.ggml.eos_token_id": IDS["</s>"]}, "tokenizer-change", "no longer a stop token"),
    ({"tokenizer.chat_template": None}, "prompt-change", "template is removed"),
    ({"tokenizer.chat_template": TEMPLATE.replace("\n", " ")}, "prompt-change", "user\\n"),
]


@pytest.mark.parametrize(("changes", "rule", "named"), FAULTS)
def test_against_its_last_version(as_base, changes, rule, named):
    chat_gguf()
    compare = as_base()
    chat_gguf(**changes)
    done = compare()
    assert (rule, "error", "violation") in done.rules and named in words(done)


def test_names_and_stated_defaults_are_harmless(as_base):
    chat_gguf()
    compare = as_base()
    chat_gguf(**{"general.name": "b", "llama.attention.head_count_kv": 2, "llama.rope.scaling.type": "none"})
    assert said(compare()) == []


def test_a_key_that_llama_cpp_needs(as_base):
    chat_gguf()
    compare = as_base()
    chat_gguf(**{"llama.attention.layer_norm_rms_epsilon": None})
    assert said(compare()) == ["error function-change llama.attention.layer_norm_rms_epsilon"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"tokenizer.ggml.pre": None}, ["error config-mismatch tokenizer.ggml.pre"]),
        ({"control": [token for token in SPECIAL if token != "<|turn|>"]}, ["error chat-template <|turn|>"]),
        # llama.cpp stops on this token by its text.
        ({"tokenizer.chat_template": TEMPLATE.replace("<|done|>", "</s>")}, []),
    ],
)
def test_alone(repo, check, changes, expected):
    chat_gguf(**changes)
    assert said(check()) == expected


@pytest.mark.parametrize(("changes", "rule", "named"), [({}, None, ""), *FAULTS])
def test_against_its_source(repo, check, changes, rule, named):
    chat_model(), chat_gguf(**changes)
    against = check("chat.gguf", "--against", "llm")
    write("modelgate.yaml", "extends: []\nmodels: [{path: chat.gguf, rules: {same-interface-as: llm}}]")
    held = check("chat.gguf")
    assert (against.code, held.code) == ((1, 1) if rule else (0, 0))
    assert named in words(against) and named in words(held) and bool(against.findings) == bool(rule)


@pytest.mark.parametrize(
    ("base", "rows", "subjects"), [(5e5, 0, []), (1e4, 1, ["rope_parameters.rope_theta", "vocab_size"])]
)
def test_an_export_that_is_older_than_its_config(repo, check, base, rows, subjects):
    chat_model("."), edit("config.json", folder=".", vocab_size=8 + rows)
    frequencies = (base ** -(np.arange(8) / 8)).astype("float32")
    onnx_file("(float[8] x) => (float[8] logits) { logits = Mul(x, inv_freq) }", inv_freq=frequencies)
    write("modelgate.yaml", "extends: []\nmodels: [{path: model.onnx, rules: {same-interface-as: model.safetensors}}]")
    assert said(check("model.onnx")) == [f"error same-interface-as {subject}" for subject in subjects]


def test_a_baseline_and_a_finding_keep_no_secret(repo, run):
    secret = "hf_" + "a1" * 17
    chat_gguf(**{"general.api_key": "s3cr3t-value", "tokenizer.chat_template": f"{secret} {TEMPLATE}"})
    run("check", "--save-baseline", "b.json")
    chat_gguf()
    shown = (repo / "b.json").read_text() + run("check", "--baseline", "b.json").out
    assert "another prompt" in shown and secret[:20] not in shown and "s3cr3t" not in shown


def test_its_source_may_have_other_files_that_look_like_models(repo, check):
    chat_model(), write("llm/tokenizer.model", "other"), chat_gguf(**{"llama.context_length": 32})
    assert check("chat.gguf", "--against", "llm").rules == [("function-change", "error", "violation")]
