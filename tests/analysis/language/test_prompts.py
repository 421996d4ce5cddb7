"""A template renders as in transformers, and reaches nothing outside the engine."""

import importlib.util
import sys
from pathlib import Path

import pytest

from modelgate.analysis.language import prompts, template_worker
from modelgate.analysis.language.chats import CHATS
from modelgate.core import limits
from modelgate.core.child import Child
from modelgate.core.language import DEFAULT, Template, Templates
from tests.support import write

TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}


def rendered(source, chats=("plain",)):
    return prompts.render(Templates({DEFAULT: Template("t", source)}, TOKENS), DEFAULT, chats)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ tools is iterable }} {{ 'a' is sequence }} {{ none }}", "False True None"),
        ("{{ {'é': '<', 'a': [1]}|tojson }}", '{"é": "<", "a": [1]}'),
        ("{{ strftime_now('%Y') }}", "2025"),
        ("{{ 'a\\n'|indent(2, first=true) }}|", "  a\n|"),
        ("{{ '{% generation %}' }}", "{% generation %}"),
    ],
)
def test_it_renders_as_transformers_does(source, expected):
    assert rendered(source)["plain"].text == expected


@pytest.mark.parametrize(
    "source",
    [
        "{% include 'secret.txt' %}",
        "{% import 'secret.txt' as s %}{{ s }}",
        "{{ messages.__class__.__mro__ }}",
        "{{ raise_exception.__globals__.keys() }}",
        "{{ '{0.__class__.__mro__}'.format(messages) }}",
        "{{ messages.append(1) }}",
        "{{ debug() }}",
    ],
)
def test_it_reaches_no_file_and_no_python_object(project, source):
    write("secret.txt", "hidden")
    assert rendered(source)["plain"].outcome != "rendered"


@pytest.mark.parametrize(
    "source",
    [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{{ 'a' * 300000 }}",
        "{{ 'a'|indent(2147483648) }}",
        pytest.param(
            "{% set s = namespace(t='ab' * 9999) %}{% for a in range(60) %}{% set s.t = s.t ~ s.t %}{% endfor %}",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds the memory"),
        ),
    ],
)
def test_it_is_stopped_at_a_limit_and_the_next_one_renders(source):
    assert rendered(source)["plain"].outcome == "stopped"
    assert rendered("a")["plain"].text == "a"


def test_it_is_stopped_in_time(monkeypatch):
    monkeypatch.setattr(limits, "TEMPLATE_SECONDS", 0.01)
    slow = "{% set s = 'a' * 9000000 %}{% for a in range(9000) %}{% set t = s|upper|lower %}{% endfor %}"
    assert "did not finish" in rendered(slow)["plain"].text


def test_an_engine_that_does_not_start_is_not_the_templates_fault(monkeypatch):
    monkeypatch.setattr(prompts, "_worker", Child("no_such_engine", "Worker"))
    assert rendered("a")["plain"].outcome == "unsupported"


@pytest.mark.frameworks
def test_the_templates_of_trl_render_as_in_transformers(monkeypatch):
    utilities = pytest.importorskip("transformers.utils.chat_template_utils")
    if (trl := importlib.util.find_spec("trl")) is None:
        pytest.skip("needs trl")
    monkeypatch.setattr(utilities, "datetime", type("Clock", (), {"now": lambda: template_worker._TODAY}))

    def reference(source, chat):
        variables = {"add_generation_prompt": True, **TOKENS, **chat.variables}
        try:
            return utilities.render_jinja_template([list(chat.messages)], chat_template=source, **variables)[0][0]
        except Exception:
            return None

    files = sorted(Path(trl.origin).parent.glob("chat_templates/*.jinja"))
    assert len(files) > 100
    for file in files:
        source = file.read_text(encoding="utf-8")
        ours = {name: own.text if own.outcome == "rendered" else None for name, own in rendered(source, CHATS).items()}
        assert ours == {name: reference(source, chat) for name, chat in CHATS.items()}, file.name
