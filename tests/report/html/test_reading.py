"""Whether names and figures can be found and read: order, search, line breaks, ticks and the chart of a history."""

import numpy as np

from modelgate.report.html.parts import sentence
from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.report.html.models import save_convolutions, save_encoder, save_weights
from tests.support import git, write

PHONE = {"viewport": {"width": 390, "height": 800}}
# Each run of letters, or number, that the end of a line breaks.
BROKEN_WORDS = r"""() => {
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const found = [];
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[a-z]+|\d[\d,.]*\d/gi)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      const boxes = [...range.getClientRects()].filter((box) => box.width);
      if (new Set(boxes.map((box) => box.top)).size > 1) found.push(word);
    }
  }
  return found;
}"""


def test_summarize_names_a_numbered_weight_by_its_layer(show):
    page = show("summarize", save_encoder())
    first = page.locator("tbody tr").first.inner_text()
    assert first.startswith("encoder/layer.0/dense (kernel)") and "onnx::MatMul_0" in first


def test_layers_sort_as_numbers_and_a_histogram_has_ticks_and_counts(show):
    safetensors("m.safetensors", {f"layer.{at}": np.arange(1600, dtype="f4") % 2 for at in (1, 10, 2)})
    page = show("summarize", "m.safetensors")
    assert page.locator("td.name").all_text_contents() == ["layer.1", "layer.2", "layer.10"]
    page.locator("button.spark").first.click()
    ticks = page.locator(".tick").all_text_contents()
    assert (ticks[0], ticks[-1], len(ticks)) == ("0", "1", 5)
    assert page.locator(".level").all_text_contents() == ["800", "200", "50"]


def test_a_search_finds_an_operators_index_and_figures(show):
    page = show("inspect", save_encoder(layers=30, length=50))
    operators = page.locator("section", has_text="Operators by MACs")
    operators.get_by_role("searchbox").fill("24")
    assert "layer.11/" in operators.locator("tbody tr").first.inner_text()
    for figure in ("3,200", "3200"):
        operators.get_by_role("searchbox").fill(figure)
        assert operators.get_by_role("status").inner_text() == "1 to 10 of 30 operators"


def test_a_gathered_tile_gives_its_bytes(show):
    page = show("inspect", save_weights("m.onnx", {"large": 100_000, **{f"w{at}": 25 for at in range(40)}}))
    assert page.locator(".tile").last.get_attribute("aria-label").startswith("40 more, 4 KB, ")


def test_on_a_phone_lines_break_between_words_and_the_accept_line_shows_whole(show, repo):
    path = "applications/android/recognition/assets/handwriting_recognizer_quantized.onnx"
    network(path)
    commit()
    save_convolutions(path, layers=3)
    write("applications/cut.tflite", b"\x1c\0\0\0TFL3" + bytes(9))
    page = show("check", "--base", "HEAD", **PHONE)
    page.get_by_text("Or edit the config by hand").click()
    assert page.locator("pre", has_text="sha256:").evaluate("(line) => line.scrollWidth <= line.clientWidth")
    assert page.evaluate(BROKEN_WORDS) == []


def test_a_name_keeps_its_case_at_the_start_of_a_sentence():
    assert sentence("same values") == "Same values"
    for text in ("conv1/kernel is transposed", "config.json changed", "head is transposed"):
        assert sentence(text, names=["head"]) == text


def test_a_history_has_its_budget_as_a_line(show, repo):
    for width in (6, 60, 70):
        network("m.onnx", (8, width, 4))
        commit("rules: {max-params: 1828}")
    page = show("log", "m.onnx", **PHONE)
    chart = page.locator("section", has_text="budget 1,828")
    line, bars = (chart.locator(part).first.bounding_box() for part in (".limit", "path"))
    bottom = bars["y"] + bars["height"]
    assert round((bottom - line["y"]) / bars["height"], 1) == 2
    assert f"the largest step, at {git('rev-parse', 'HEAD~')[:8]}" in chart.locator(".status").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
