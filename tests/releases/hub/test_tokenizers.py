"""A tokenizer is judged by the ids that it gives, against a commit and against a baseline."""

import base64
import json

import pytest

from modelgate.analysis.language import encodings
from modelgate.core.language import byte_characters
from modelgate.formats.common.protobuf.schema import message_class
from tests.gate.repos import commit
from tests.releases.hub.chat import (
    IDS,
    MERGES,
    SPECIAL,
    TOKENS,
    chat_model,
    edit,
    remove,
    said,
    save,
    tokenizer_json,
    words,
)
from tests.support import write

STARTING = {
    "type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}],
    "pair": [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [IDS["<s>"]], "tokens": ["<s>"]}},
}
RENAMED = [*SPECIAL[:-1], "<tool>"]
CUT = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}


@pytest.mark.parametrize(
    ("changes", "expected", "named"),
    [
        ({"tokens": [TOKENS[1], TOKENS[0], *TOKENS[2:]]}, ["error tokenizer-change vocabulary"], "renumbered"),
        ({"normalizer": {"type": "Lowercase"}}, ["error tokenizer-change ids"], '"Hello world"'),
        ({"post_processor": STARTING}, ["error tokenizer-change special tokens"], "has it twice"),
        ({"merges": [*MERGES, "no such"]}, ["error tokenizer-change ids"], "does not load"),
        ({"truncation": CUT}, ["warning tokenizer-change length"], "truncates every text to 4"),
        ({"merges": [merge.split() for merge in MERGES]}, [], ""),
        ({"tokens": [*TOKENS, "world"], "special": [*SPECIAL, "world"]}, [], ""),
        ({"tokens": [*TOKENS[:-1], "<tool>"], "special": RENAMED}, [], ""),
    ],
)
def test_a_changed_tokenizer_json(as_base, changes, expected, named):
    chat_model()
    compare = as_base()
    save("tokenizer.json", tokenizer_json(**changes))
    done = compare()
    assert said(done) == expected and named in words(done)


def test_a_merge_that_no_fixed_text_needs(repo, run, check):
    chat_model()
    commit()
    run("check", "--save-baseline", "b.json")
    save("tokenizer.json", tokenizer_json(merges=[merge for merge in MERGES if merge != "q z"]))
    assert 'for "qz"' in words(check("--base", "HEAD"))
    assert said(check("--baseline", "b.json")) == ["warning tokenizer-change merges"]


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("generation_config.json", {"eos_token_id": [IDS["</s>"], IDS["<|done|>"]]}, []),
        (
            "generation_config.json",
            {"eos_token_id": IDS["</s>"]},
            ["error chat-template <|done|>", "error tokenizer-change stop token"],
        ),
        ("config.json", {"eos_token_id": IDS["</s>"]}, ["error tokenizer-change stop token"]),
    ],
)
def test_stop_tokens(as_base, name, changes, expected):
    chat_model()
    compare = as_base()
    edit(name, **changes)
    assert said(compare()) == expected


def test_the_older_layout_has_the_same_ids(as_base):
    chat_model(), remove("tokenizer.json")
    save("vocab.json", IDS), write("llm/merges.txt", "\r\n".join(["#version: 0.2", *MERGES, ""]))
    edit("tokenizer_config.json", tokenizer_class="GPT2Tokenizer", unk_token="</s>", additional_special_tokens=SPECIAL)
    compare = as_base()
    remove("merges.txt")
    assert "error interface-change merges.txt" in said(compare())
    save("tokenizer.json", tokenizer_json()), remove("vocab.json")
    assert said(compare()) == []


def test_an_option_of_the_class_changes_the_ids(as_base):
    chat_model(), remove("tokenizer.json", "chat_template.jinja", "generation_config.json")
    edit("config.json", architectures=["LlamaModel"])
    write("llm/vocab.txt", "[UNK]\n[CLS]\n[SEP]\nHello\nhello\nworld\n")
    save("tokenizer_config.json", {"tokenizer_class": "BertTokenizer", "do_lower_case": False})
    compare = as_base()
    edit("tokenizer_config.json", "do_lower_case")
    assert said(compare()) == ["error config-mismatch do_lower_case", "error tokenizer-change ids"]


def sentencepiece(prefix):
    model = message_class("common/protobuf/sentencepiece", "Model")()
    for text, kind in (("<unk>", 2), ("<s>", 3), ("</s>", 3), ("\u2581", 1), ("e", 1), ("l", 1), ("el", 1)):
        model.pieces.add(text=text.encode(), type=kind)
    model.trainer.model_type, model.normalizer.add_dummy_prefix = 2, prefix
    write("llm/tokenizer.model", model.SerializeToString())


def tekken(last):
    tokens = [*(bytes([byte]) for byte in byte_characters()), last]
    ranked = [{"rank": at, "token_bytes": base64.b64encode(token).decode()} for at, token in enumerate(tokens)]
    config = {"pattern": r"\S+|\s+", "default_vocab_size": 260, "default_num_special_tokens": 3}
    special = [{"token_str": token} for token in ("<unk>", "<s>", "</s>")]
    save("tekken.json", {"config": config, "vocab": ranked, "special_tokens": special})


@pytest.mark.parametrize(
    ("make", "old", "new", "subject"), [(sentencepiece, True, False, "ids"), (tekken, b"He", b"lo", "vocabulary")]
)
def test_other_layouts(as_base, make, old, new, subject):
    chat_model(), remove("tokenizer.json", "chat_template.jinja", "tokenizer_config.json"), make(old)
    compare = as_base()
    make(new)
    assert said(compare()) == [f"error tokenizer-change {subject}"]


def test_no_tokenizer_is_built_while_its_files_are_the_same(as_base, monkeypatch):
    chat_model()
    compare = as_base()
    edit("config.json", rope_theta=10), write("llm/chat_template.jinja", "{{ messages[0].content }}<|done|>")
    monkeypatch.setattr(encodings, "encoded", None)
    assert said(compare()) == ["error function-change rope_parameters.rope_theta", "error prompt-change template"]


def test_a_baseline_without_ids_says_so(repo, run, check):
    chat_model()
    run("check", "--save-baseline", "b.json")
    stored = json.loads((repo / "b.json").read_text())
    del stored["models"][0]["language"]
    write("b.json", json.dumps(stored))
    save("tokenizer.json", tokenizer_json(normalizer={"type": "Lowercase"}))
    assert "save it again" in words(check("--baseline", "b.json"))


def test_a_stop_id_that_the_tokenizer_contradicts(repo, check):
    chat_model(), remove("chat_template.jinja")
    edit("generation_config.json", eos_token_id=IDS["</s>"])
    assert said(check()) == ["error config-mismatch eos_token_id"]


def test_a_second_vocabulary_file_is_only_a_warning(repo, check):
    chat_model(), save("vocab.json", IDS)
    commit()
    save("vocab.json", IDS | {"a": IDS["b"], "b": IDS["a"]})
    assert said(check("--base", "HEAD")) == ["warning tokenizer-change vocabulary"]


@pytest.mark.parametrize(("merges", "severity"), [(MERGES, "warning"), (MERGES[1:], "error")])
def test_transformers_5_puts_in_the_steps_of_the_class(as_base, merges, severity):
    chat_model(), edit("tokenizer_config.json", tokenizer_class="GPT2Tokenizer", unk_token="</s>")
    digits = [{"type": "Digits", "individual_digits": True}, tokenizer_json()["pre_tokenizer"]]
    edit("tokenizer.json", pre_tokenizer={"type": "Sequence", "pretokenizers": digits})
    compare = as_base()
    save("tokenizer.json", tokenizer_json(merges=merges)), edit("tokenizer_config.json", backend="tokenizers")
    assert said(compare()) == [f"{severity} tokenizer-change ids"]
