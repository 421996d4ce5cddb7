"""What depends on the browser, the window's width or the kind of pointer."""

import re

import pytest

from tests.analysis.run.networks import FOLDER
from tests.report.html.models import save_convolutions, save_weights
from tests.support import write

PHONE, TABLET, DESKTOP = 390, 800, 1280
DEVICES = pytest.mark.parametrize(("width", "pointer"), [(PHONE, "touch"), (DESKTOP, "mouse")])
NESTED = {"a.x.p": 300, "a.x.q": 200, "a.y.p": 200, "a.y.q": 100, "a.z": 200, "b.x": 300, "b.y": 200}
# Each word that runs out of its box or of the window, and each figure that a line's end breaks.
CUT_WORDS = r"""(() => {
  const found = [];
  const texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    if (!text.parentElement.checkVisibility()) continue;
    const frame = text.parentElement.closest(".inner, .tile, .scroll, .card, .panel, section, .model, body");
    const { left, right, bottom } = frame.getBoundingClientRect();
    for (const { 0: word, index } of text.data.matchAll(/\S+/g)) {
      const range = new Range();
      range.setStart(text, index);
      range.setEnd(text, index + word.length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      const isOut = boxes.some((box) => box.left < left - 1 || box.right > right + 1 || box.bottom > bottom + 1);
      const isBroken = /^[(+-]*[\d,.]+[%)]*$/.test(word) && new Set(boxes.map((box) => box.top)).size > 1;
      if (isOut || isBroken) found.push(word);
    }
  }
  return found;
})()"""
MODEL_LIST = (
    '<main><nav class="models"><a href="#second"><span class="badge pass">passed</span>'
    f'<span class="name">{"models/" * 12}m.onnx</span><span class="muted">1,234,567,890 MACs</span></a></nav>'
    '<details class="model" id="second"><summary>m.onnx</summary>figures</details>'
)


def opened(tab):
    return tab.each(".crumbs button")


def wait_for_depth(tab, depth):
    tab.until(f"document.querySelectorAll('.crumbs button').length === {depth}")


@pytest.mark.parametrize("command", ["inspect", "diff", "summarize", "check"])
def test_every_figure_is_whole(screen, run, command):
    old = save_convolutions("old.onnx", layers=36)
    write("modelgate.yaml", "rules: {max-macs: 1000000000, max-file-bytes: 1 MB, max-growth: {file-bytes: 1%}}")
    run("check", save_convolutions(layers=36), "--save-baseline", "base.json")
    new = save_convolutions(channels=64)
    arguments = {"diff": [old, new], "check": [new, "--baseline", "base.json"]}.get(command, [new])
    tab = screen(command, *arguments, width=DESKTOP)
    for width in (DESKTOP, TABLET, PHONE):
        tab.resize(width)
        assert len(tab.each("td")) > 100
        assert tab.evaluate(CUT_WORDS) == [], width
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


@DEVICES
def test_tiles_keep_their_layers_number_and_their_whole_figure(screen, width, pointer):
    tab = screen("inspect", save_convolutions(layers=24 if width == PHONE else 90), width=width)
    tab.select(".switch button:last-child", pointer)
    labels, titles = tab.each(".tile", "querySelector('b')?.textContent"), tab.each(".tile", "title")
    for label, title in zip(labels, titles, strict=True):
        assert re.search(r"[_…](\d+)(/Conv2D)?$", label)[1] == re.search(r"_(\d+)/", title)[1]
    assert "conv2d_20/Conv2D" in titles and "conv2d_20/Conv2D" not in labels
    assert set(tab.each(".label span")) - {""} in ({"51,380,224"}, {"51.38M"}, {"51,380,224", "51.38M"})
    assert tab.evaluate(CUT_WORDS) == []


@DEVICES
def test_a_tile_opens_and_back_goes_up(screen, width, pointer):
    tab = screen("inspect", save_weights("m.onnx", NESTED), width=width)
    tab.select(".tile[title=a] .inner[title=y]", pointer)
    assert opened(tab) == ["all", "a", "y"]
    tab.select(".tile[title=q]", pointer)
    assert tab.each(".map + .status") == ["a/y/q  400 B · 6.7% · float32 100"]
    for move, depth in (("back", 2), ("back", 1), ("forward", 2)):
        tab.evaluate(f"history.{move}()")
        wait_for_depth(tab, depth)
    assert tab.each(".tile", "title") == ["x", "y", "z"]


@DEVICES
def test_going_up_by_the_path_leaves_nothing_for_back_to_reopen(screen, width, pointer):
    tab = screen("inspect", save_weights("m.onnx", NESTED), width=width)
    tab.select(".tile[title=a] .inner[title=x]", pointer)
    tab.select(".crumbs button:nth-child(2)", pointer)
    wait_for_depth(tab, 2)
    tab.evaluate("history.back()")
    wait_for_depth(tab, 1)
    assert opened(tab) == ["all"]


def test_a_weight_within_a_scope_is_selected_and_keeps_the_focus_through_a_resize(screen):
    tab = screen("inspect", save_weights("m.onnx", NESTED), width=DESKTOP)
    tab.select(".tile[title=a] .inner[title=z]", "mouse")
    assert opened(tab) == ["all", "a"]
    for width in (DESKTOP, PHONE):
        tab.resize(width)
        assert tab.evaluate("document.activeElement.title") == "z"


def test_charts_answer_to_touch_and_keep_the_answer(screen):
    tab = screen("inspect", FOLDER / "frozen.pb", width=PHONE)
    assert " at operator 0: " not in tab.each(".chart + .status")[0]
    tab.select(".chart", "touch", along=0.01)
    assert tab.each(".chart + .status") == ["24 B at operator 0: Placeholder x"]
    tab = screen("summarize", save_weights("m.onnx", {"w": 1000}), width=PHONE)
    tab.select(".spark", "touch")
    tab.select(".enlarged .chart", "touch", along=0.995)
    assert " to 999: " in tab.each(".readout", "innerText")[0]
    assert tab.evaluate(CUT_WORDS) == []


@DEVICES
def test_a_link_unfolds_its_model(screen, width, pointer):
    def with_list(page):
        return page.replace("<main>", MODEL_LIST)

    arguments = ("inspect", save_weights("m.onnx", {"w": 2}))
    tab = screen(*arguments, width=width, edit=with_list, fragment="#second")
    assert tab.each("#second", "open") == [True]
    assert tab.evaluate(CUT_WORDS) == []
    tab.select("#second summary", pointer)
    assert tab.each("#second", "open") == [False]
    tab.select("nav.models a", pointer)
    assert tab.each("#second", "open") == [True]
