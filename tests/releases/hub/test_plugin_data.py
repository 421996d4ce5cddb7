"""A plugin sees each version's own settings, labels and companions."""

import shutil

import pytest

from tests.gate.repos import commit
from tests.releases.hub.chat import chat_model, edit
from tests.support import write


def plugin(value, companions=()):
    """Reports a value of the base and of the new version."""
    write("modelgate.yaml", "extends: []\nrules: {ours: error}")
    head = f"from modelgate.plugin import *\n@rule('ours', needs_base=True, companions={companions!r})\n"
    write("ours.py", f"{head}def ours(new):\n    yield Problem(repr([{value} for model in (new.base, new)]))\n")
    return "--plugin", "ours.py"


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "b.json")])
def test_settings_and_labels(repo, run, check, base):
    chat_model(), edit("config.json", id2label={"0": "a"})
    commit(), run("check", "--save-baseline", "b.json")
    edit("config.json", hidden_act="gelu", id2label={"0": "b"})
    (found,) = check(*base, *plugin("(model.settings['hidden_act'], model.labels)")).findings
    assert found["message"] == "[('silu', ('a',)), ('gelu', ('b',))]"


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("llm", "--against", "../old")])
@pytest.mark.parametrize("text", [b"new", None])
def test_a_declared_companion_is_followed_and_read_on_each_side(repo, check, base, text):
    chat_model()
    card = write("llm/card.txt", "old")
    commit(), shutil.copytree("llm", "../old")
    card.write_bytes(text) if text else card.unlink()
    (found,) = check(*base, *plugin("model.read('card.txt')", ["card.txt"])).findings
    assert found["message"] == repr([b"old", text])


@pytest.mark.parametrize(
    ("base", "name", "cause"),
    [
        (("--base", "HEAD"), "card.txt", "`companions`"),
        (("--baseline", "b.json"), "config.json", "a baseline does not hold"),
    ],
)
def test_what_cannot_be_read_is_unchecked(repo, run, check, base, name, cause):
    chat_model(), write("llm/card.txt", "old")
    commit(), run("check", "--save-baseline", "b.json")
    edit("config.json", use_cache=False)
    (found,) = check(*base, *plugin(f"model.read({name!r})")).findings
    assert found["kind"] == "unchecked" and cause in found["message"]
