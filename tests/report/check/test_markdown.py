import re
from dataclasses import replace
from xml.etree import ElementTree

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options

from modelgate.core.results.check import Budget
from modelgate.core.results.diff import Attribution, DiffResult, Share
from modelgate.core.results.metrics import Metrics, Side
from modelgate.report import saved
from modelgate.report.check.markdown import SELF_REPORTED, render
from tests.report.reports import HOSTILE, VERSION_1, check, finding, model, with_text

OWN_TAGS = {"div", "h3", "h4", "p", "ul", "li", "strong", "em", "code", "pre", "br", "sub", "details", "summary"}
OWN_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


def parsed(markdown):
    """With raw HTML let through, so that whatever a name could open shows as an element."""
    page = cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE)
    return ElementTree.fromstring(f"<div>{page.replace('<br>', '<br/>')}</div>")


def rows(markdown):
    return [line[2:-2].split(" | ") for line in markdown.split("\n") if line.startswith("| ") and ":--" not in line]


def changed(old, new, **fields):
    return model(metrics=Metrics(new), base=Side("kws.tflite", Metrics(old)), change="modified", **fields)


@pytest.fixture
def real():
    return saved.load([str(VERSION_1)])


def test_the_order_of_the_page(real):
    page = render(real)
    marks = ["could not check", "What failed", "modelgate accept", "accept:", "Loosened", "What changed", "| model |"]
    places = [page.index(mark) for mark in (*marks, f"base commit {real.base_commit[:12]}")]
    assert places == sorted(places)


def test_a_row_has_before_after_change_and_budget():
    budgets = (Budget("max-params", "params", None, 25_001, 25_000), Budget("max-macs", "macs", None, 999, 1000))
    old = {"file_bytes": 19_928, "params": 20_000, "macs": 999, "peak_activation_bytes": None}
    new = {"file_bytes": 19_930, "params": 25_001, "macs": 999, "peak_activation_bytes": None}
    assert rows(render(check(changed(old, new, budgets=budgets))))[:2] == [
        ["model", "size", "parameters", "MACs"],
        [
            "✅ `kws.tflite`<br>modified",
            "19,928 B → **19,930 B**<br>+2 B (+&lt;0.1%)",
            "20,000 → **25,001**<br>+5,001 (+25.0%)<br>**101%** of budget",
            "999<br>99% of budget",
        ],
    ]


def test_unknown_is_not_zero():
    only = changed(
        {"file_bytes": 9, "macs": 5}, {"file_bytes": 9, "params": 3, "macs": 5}, incomplete={"macs": "a loop"}
    )
    page = render(check(only))
    assert rows(page)[1][2:] == ["unknown → **3**", "5 → **at least 5**"]
    assert "a loop" in page


def test_the_shares_that_are_shown_add_up():
    shares = (*(Share(f"w{size}", 1, 1 + size) for size in range(9, 0, -1)), Share("the rest", 5, 9, remainder=True))
    diff = DiffResult(Side("a"), Side("a"), "wider", True, attribution=(Attribution("weight", "params", shares),))
    open_part = render(check(changed({"params": 14}, {"params": 63}, diff=diff))).partition("<details>")[0]
    steps = [int(row[-1]) for row in rows(open_part.partition("| parameters by weight")[2])]
    assert len(steps) < len(shares) and sum(steps) == 63 - 14


def test_a_strict_warning_is_listed_as_what_failed():
    page = render(check(model("m", finding(severity="warning"), status="fail")))
    assert "What failed" in page and "strict" in page


@pytest.mark.parametrize("text", [HOSTILE, "\n\n# big\n\n<script>", "`", "\\", "\n```\n<i>", " \n1. x\n/close"])
def test_every_string_stays_text(real, text):
    plain, page = parsed(render(with_text(real, "_"), "key")), parsed(render(with_text(real, text), f"key{text}"))
    assert {element.tag for element in page.iter()} <= OWN_TAGS
    for tag in ("h3", "h4", "table", "td", "ul", "li", "details", "pre"):
        assert len(page.findall(f".//{tag}")) == len(plain.findall(f".//{tag}")), tag
    for span in page.iter("code"):
        span.text = " "
    assert not re.search(r"@team|#12|:tada:|www\.|\$x", "".join(page.itertext()))


@pytest.mark.parametrize(("copies", "text"), [(400, ""), (3, "😀`@|" * 3000)], ids=["many", "long"])
def test_it_fits_and_keeps_its_verdict_and_its_foot(real, copies, text):
    big = with_text(real, text)
    big = replace(big, models=big.models * copies, notes=(text,) * copies, limit_changes=big.limit_changes * copies)
    page = render(big, text, SELF_REPORTED)
    assert len(page.encode()) < 65_000
    assert "could not check" in page.partition("\n")[0] and SELF_REPORTED in page
    assert "What failed" in page and "which the JSON report lists" in page
    assert parsed(page)[-1][0].tag == "sub"
