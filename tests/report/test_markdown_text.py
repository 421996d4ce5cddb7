import html
import re

import cmarkgfm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelgate.core.display import inert
from modelgate.report.markdown_text import block, code, prose, table

PIECES = [*"`|\\*_~<>&[]{},()!#@:$-+=./ \n\t\xa0a1", "www.", "http://", "&amp;", "<b>", "deadbeef", "GH-1", "a@b.co"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=14).map("".join).filter(str.strip)


def cell(markdown):
    page = cmarkgfm.github_flavored_markdown_to_html(table(["h", "i"], "<<", [[markdown, "next"]]))
    first, second = re.findall(r"<td[^>]*>(.*?)</td>", page)
    assert second == "next"
    return first


@settings(max_examples=400, deadline=None, derandomize=True)
@given(TEXTS)
def test_a_name_is_shown_exactly(name):
    assert html.unescape(re.fullmatch("<code>([^<]*)</code>", cell(code(name, 999)))[1]) == inert(name)


@settings(max_examples=600, deadline=None, derandomize=True)
@given(TEXTS)
def test_prose_has_no_markup_and_nothing_to_link(text):
    shown = cell(prose(text))
    assert not re.search(r"[<@#&$*_~]|:\w+:|www\.\w|deadbeef|GH-1", re.sub("<code>[^<]*</code>", " ", shown))
    read = html.unescape(re.sub("</?code>", "", shown)).replace("→", "->")
    assert read.replace("`", "") == inert(text).strip().replace("`", "")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("26,110 is over the limit of 25,000 by 1,110 (4.4%)", "26,110 is over the limit of 25,000 by 1,110 (4.4%)"),
        ("unexpected output debug_logits (int8 1x12)", "unexpected output `debug_logits` (int8 1x12)"),
        ("largest: dense/kernel 9,216; a;b 4", "largest: `dense/kernel` 9,216; `a;b` 4"),
        ("Run `git lfs pull`, or ask @team.", "Run `git lfs pull`, or ask `@team`."),
        ("int8 -> float32", "int8 → float32"),
        ("the shape of y changed from [1, 4] to [1, 5]", "the shape of y changed from `[1, 4]` to `[1, 5]`"),
        ('no longer pinned (was [null, "*", 3]).', 'no longer pinned (was `[null, "*", 3]`).'),
        ("from [{name: x, shape: [1, 4]}], then", "from `[{name: x, shape: [1, 4]}]`, then"),
        ("an open [1, and more", "an open `[1`, and more"),
    ],
)
def test_prose_reads_as_a_sentence(text, expected):
    assert prose(text) == expected


def test_a_known_name_is_marked_even_if_it_is_a_plain_word():
    assert prose("output output added (int8 ?x8)", name="output") == "output `output` added (int8 ?x8)"


def test_a_blank_name_has_a_placeholder():
    assert code(" ") == code("") == "*(no name)*"


def test_a_block_cannot_be_closed_from_inside():
    page = cmarkgfm.github_flavored_markdown_to_html(block(["````", "x\n```\n# big"], "yaml"))
    assert page.count("<pre") == 1 and page.endswith("</pre>\n")


def test_a_quoted_text_is_one_span():
    assert prose('for "The quick fox.", by ..."a\\"b c"...') == 'for `"The quick fox."`, by `..."a\\"b c"...`'
