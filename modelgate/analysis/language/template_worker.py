"""Renders chat templates as transformers does, with minijinja. It runs in a child process, which bounds its memory.

A template is given only text, numbers and values of the engine's own, so it can call no method of a Python object.
"""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import minijinja

from modelgate.core import limits
from modelgate.core.child import limit_memory

# Templates may print the date, and a baseline's prompts must not age.
_TODAY = datetime(2025, 1, 15, 9, 30)
_NAME = "the template"
# Macros over filters, because a function would be a Python object in the template's hands.
_PRELUDE = (
    "{% macro raise_exception(message) %}{{ message|string|_refuse }}{% endmacro %}"
    "{% macro strftime_now(format) %}{{ format|_strftime }}{% endmacro %}"
)
_FILTERS_NOT_IN_JINJA = ("bool", "chain", "lines", "pluralize", "split", "zip")
_TESTS_NOT_IN_JINJA = ("endingwith", "startingwith", "int", "safe")
_ONLY_IN_JINJA = frozenset("center forceescape random urlize wordcount xmlattr callable lipsum".split())
_MUTATING = frozenset("append clear extend insert pop popitem remove reverse setdefault sort update".split())
# By minijinja's word for each type.
_METHODS = {"string": dir(str), "sequence": dir(list), "map": dir(dict)}
# Comments and tags, with the strings in a tag taken whole, since they may hold what looks like its end.
_TAG = re.compile(r"""\{#.*?#\}|\{[{%](?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^"'])*?[%}]\}""", re.DOTALL)
_GENERATION = re.compile(r"^(\{%[-+]?\s*(?:end)?)generation(?=\s*[-+]?%\})")
_DO = re.compile(r"\{%[-+]?\s*do\s")
_PATH = r"""\w+(?:\.\w+|\[(?:\w+|'\w+'|"\w+")\])*"""
_LOOP = re.compile(rf"^(\{{%[-+]?\s*for\s[\w\s,()]+?\sin\s+)({_PATH})(?=\s*[-+]?%\}}|\s+if\s)")


class _RefusalError(Exception):
    """The template fails in transformers too."""


class Worker:
    def __init__(self) -> None:
        limit_memory(limits.TEMPLATE_MEMORY_BYTES)

    def start(self) -> None:
        """Does nothing, so that an engine that cannot start is not taken for a template's fault."""

    def render(
        self, source: str, contexts: Sequence[Mapping[str, Any]], is_for_transformers: bool
    ) -> list[tuple[str, str]]:
        """Returns an outcome and a text for each context: `rendered` with the prompt, or a fault with its cause."""
        environment = _environment()
        try:
            environment.add_template(_NAME, _adapted(source, is_for_transformers))
        except (minijinja.TemplateError, _RefusalError) as error:
            return [("unparsed", _cause(error))] * len(contexts)
        return [_rendered(environment, context, is_for_transformers) for context in contexts]


def _environment() -> minijinja.Environment:
    environment = minijinja.Environment(
        debug=False,
        fuel=limits.TEMPLATE_STEPS,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_escape_callback=lambda name: False,
    )
    environment.remove_global("debug")
    for name in _FILTERS_NOT_IN_JINJA:
        environment.remove_filter(name)
    for name in _TESTS_NOT_IN_JINJA:
        environment.remove_test(name)
    environment.add_filter("_refuse", _refuse)
    environment.add_filter("_strftime", _TODAY.strftime)
    environment.add_filter("tojson", _to_json)
    environment.add_filter("indent", _indent)
    environment.add_filter("e", _escape)
    environment.add_filter("escape", _escape)
    environment.add_test("iterable", _has_items)
    environment.add_test("sequence", _has_items)
    return environment


def _adapted(source: str, is_for_transformers: bool) -> str:
    """Rewrites the tags that minijinja reads otherwise than transformers does."""

    def adapt(match: re.Match[str]) -> str:
        # This tag only marks what the assistant says, for training.
        tag = _GENERATION.sub(r"\1with", match[0])
        if not is_for_transformers:
            return tag
        if _DO.match(tag):
            raise _RefusalError("transformers does not know the tag `do`")
        return _LOOP.sub(r"\1(\2 if \2 is not none else raise_exception('it loops over none'))", tag)

    return _TAG.sub(adapt, re.sub(r"\r\n?", "\n", source))


def _rendered(
    environment: minijinja.Environment, context: Mapping[str, Any], is_for_transformers: bool
) -> tuple[str, str]:
    # Lists and mappings are spelled out, so that the engine makes its own of them.
    spelled = {name: value for name, value in context.items() if isinstance(value, list | dict)}
    plain = {name: value for name, value in context.items() if name not in spelled}
    assignments = "".join(f"{{% set {name} = {json.dumps(value)} %}}" for name, value in spelled.items())
    try:
        prompt = environment.render_str(f"{_PRELUDE}{assignments}{{% include '{_NAME}' %}}", "chat", **plain)
    except minijinja.TemplateError as error:
        return _kind_of(error, is_for_transformers), _cause(error)
    except _RefusalError as error:
        return "refused", _cause(error)
    except (TypeError, ValueError, OverflowError) as error:
        return "failed", _cause(error)
    except MemoryError:
        return "stopped", "it runs out of memory"
    if len(prompt) > limits.PROMPT_CHARACTERS:
        return "stopped", f"its prompt has over {limits.PROMPT_CHARACTERS:,} characters"
    return "rendered", prompt


def _kind_of(error: minijinja.TemplateError, is_for_transformers: bool) -> str:
    """Tells a template's own fault from something that its real engine can do and minijinja cannot."""
    message = str(error)
    if "ran out of fuel" in message:
        return "stopped"
    if method := re.search(r"(\w+) has no method named (\w+)", message):
        is_forbidden = is_for_transformers and method[2] in _MUTATING
        return "unsupported" if method[2] in _METHODS.get(method[1], ()) and not is_forbidden else "failed"
    if unknown := re.search(r"(\w+) is unknown", message):
        return "unsupported" if unknown[1] in _ONLY_IN_JINJA or not is_for_transformers else "failed"
    return "unsupported" if "use % operator on unsupported types string" in message else "failed"


def _cause(error: Exception) -> str:
    """Returns the innermost cause of an error, with its line."""
    innermost = str(error).strip().rpartition("caused by: ")[2]
    return innermost.replace(f"(in {_NAME}:", "(line ").partition("\n")[0][:300]


def _refuse(message: str) -> str:
    raise _RefusalError(message)


def _to_json(value: Any, ensure_ascii: bool = False, indent: Any = None, **options: Any) -> str:
    known = {name: options[name] for name in ("separators", "sort_keys") if name in options}
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=None if indent is None else _margin(indent), **known)


def _escape(value: Any) -> str:
    text = str(value)
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ('"', "&#34;")):
        text = text.replace(character, entity)
    return text


def _indent(text: Any, width: int | str = 4, first: bool = False, blank: bool = False) -> str:
    """Indents lines as Jinja does, which keeps a last line break that minijinja drops."""
    margin = _margin(width)
    head, *rest = f"{text}\n".splitlines()
    lines = [margin + head if first else head, *(margin + line if line or blank else line for line in rest)]
    return "\n".join(lines)


def _margin(width: int | str) -> str:
    # Only Linux limits this process's memory.
    if isinstance(width, int) and width > limits.PROMPT_CHARACTERS:
        raise MemoryError
    return width if isinstance(width, str) else " " * width


def _has_items(value: Any) -> bool:
    return isinstance(value, str | list | tuple | dict)
