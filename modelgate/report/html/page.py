"""One self-contained page. It is built as a tree of elements, so text has no way to become markup."""

import base64
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, tostringlist

from modelgate.core.display import inert
from modelgate.core.version import VERSION

Child = Element | str | None
_SCRIPTS = (
    "dom.js",
    "histogram.js",
    "table.js",
    "labels.js",
    "visits.js",
    "treemap.js",
    "memory.js",
    "history.js",
    "start.js",
)


def el(selector: str, *children: Child, **attributes: str) -> Element:
    """Builds an element, as in `el("p.note.wide", "text", aria_label="x")`. Children that are None are left out."""
    tag, *classes = selector.split(".")
    node = Element(tag, {name.replace("_", "-"): inert(value) for name, value in attributes.items()})
    if classes:
        node.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            node.append(child)
        elif child and len(node):
            node[-1].tail = (node[-1].tail or "") + inert(child)
        elif child:
            node.text = (node.text or "") + inert(child)
    return node


def widget(name: str, **data: Any) -> Element:
    """Returns an element that the script of that name fills from data.

    Text in the data must have been through `inert`.
    """
    # With no `<` in it, nothing in the data can end its element.
    content = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    fallback = el("noscript", el("p.muted", "This part needs JavaScript."))
    return el("div", _raw("script", content, type="application/json"), fallback, data_widget=name)


def document(command: str, title: str, facts: Iterable[str], *content: Child) -> str:
    style, script = _asset("report.css"), "\n".join(['"use strict";', *map(_asset, _SCRIPTS)])
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    head = el(
        "head",
        el("meta", charset="utf-8"),
        el("meta", http_equiv="Content-Security-Policy", content=policy),
        el("meta", name="viewport", content="width=device-width, initial-scale=1"),
        el("title", f"{title} · modelgate {command}"),
        _raw("style", style),
    )
    header = el(
        "header",
        el("p.brand", el("b", "modelgate"), f" {command}"),
        el("h1", title),
        el("p.facts", *(el("span.chip", fact) for fact in facts)),
    )
    footer = el("footer", f"Made by modelgate {VERSION}. This file stands alone and makes no network request.")
    page = el("html", head, el("body", header, el("main", *content), footer, _raw("script", script)), lang="en")
    # `tostring` would gather the page in a buffer of four bytes for each character.
    return "".join(["<!doctype html>\n", *tostringlist(page, encoding="unicode", method="html"), "\n"])


def _raw(tag: str, content: str, **attributes: str) -> Element:
    node = el(tag, **attributes)
    node.text = content
    return node


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _hash(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"
