import json
import re

import numpy as np
import pytest

from tests.analysis.run.networks import FOLDER, SAMPLES, node, save_network, save_onnx
from tests.report.html.models import save_encoder, save_weights
from tests.support import write

MARKUP = '<b id="ours">&amp;"\'<!--<script>x</script>'


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title, exact=True))


def tiles(page):
    page.locator(".tile").first.wait_for()
    return page.locator(".tile").evaluate_all("tiles => tiles.map(tile => tile.title)")


def names(part):
    return part.locator("td.name").all_inner_texts()


def test_the_treemap_is_to_scale_and_opens_by_keyboard(show):
    page = show("inspect", save_weights("m.onnx", {"a.x": 400, "a.y": 200, "b.x": 200, "b.y": 100}))
    assert tiles(page) == ["a", "b"]
    first, second = (tile.bounding_box() for tile in page.locator(".tile").all())
    assert first["width"] * first["height"] / (second["width"] * second["height"]) == pytest.approx(2, rel=0.01)
    for key in ("Tab", "Tab", "Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert tiles(page) == ["x", "y"]
    assert page.locator(".map + .status").inner_text() == "b/x  800 B · 22.2% · float32 200"
    page.keyboard.press("Escape")
    page.locator(".tile[title=b]").wait_for()
    assert page.evaluate("document.activeElement.title") == "b"


def test_macs_and_live_memory(show, run):
    model = FOLDER / "frozen.pb"
    page, peak = (
        show("inspect", model),
        run("inspect", model, "--format", "json").json["metrics"]["peak_activation_bytes"],
    )
    page.get_by_role("button", name="MACs").first.click()
    assert tiles(page)[0].startswith("dead") and "192" in page.locator(".map + .status").inner_text()
    assert page.locator(".flag").inner_text() == f"peak: {peak} B"
    chart = page.get_by_role("slider", name="Operator")
    assert chart.get_attribute("aria-valuetext").startswith(f"{peak} B at operator")
    chart.press("Home")
    assert " at operator 0: Placeholder x" in chart.get_attribute("aria-valuetext")


def test_ten_thousand_weights(show):
    page = show("inspect", save_weights("m.onnx", {f"w{index}": 1 + index % 50 for index in range(10_000)}))
    assert len(tiles(page)) < 200 and page.locator("*").count() < 2000
    page.locator(".tile").last.click()
    assert page.locator(".crumbs button").last.inner_text() == "9,850 more"
    weights = section(page, "Weights")
    weights.get_by_role("button", name="weight", exact=True).press("Enter")
    weights.get_by_role("button", name="Next").press("Enter")
    assert names(weights)[:2] == ["w25", "w26"]
    weights.get_by_role("searchbox").fill("W999")
    weights.get_by_role("button", name="size").click()
    assert names(weights)[:3] == ["w999", "w9999", "w9998"]
    assert weights.get_by_role("status").inner_text() == "11 found"


def test_a_comparison_is_coloured_by_change(show):
    old = save_weights("old.onnx", {"grew": 100, "shrank": 300, "same": 150})
    page = show("diff", old, save_weights("new.onnx", {"grew": 400, "shrank": 200, "same": 150, "added": 500}))
    assert tiles(page) == ["added", "grew", "shrank", "same"]
    assert [page.locator(f".tile.{name}").get_attribute("title") for name in tiles(page)] == tiles(page)
    assert "+1.2 KB" in section(page, "Weights").locator("tr", has_text="grew").inner_text()


def test_budgets_are_bars(show):
    write("modelgate.yaml", "extends: []\nrules: {max-params: 50, max-weight-bytes: 1600}")
    page = show("check", save_weights("m.onnx", {"w": 100}))
    assert page.locator("h1").inner_text() == "Failed"
    over, within = (page.locator(".budget", has_text=rule) for rule in ("max-params", "max-weight-bytes"))
    assert "50 over" in over.inner_text() and over.locator(".fail .mark").get_attribute("x") == "50.0%"
    widths = [within.locator(part).bounding_box()["width"] for part in (".fill", ".track")]
    assert widths[0] / widths[1] == pytest.approx(0.25, abs=0.01)


def test_a_module_is_one_scope_however_it_is_spelt_and_a_search_finds_all_of_it(show):
    page = show("inspect", save_encoder())
    assert tiles(page) == ["layer.0/dense", "layer.1/dense"]
    page.locator(".tile[title='layer.1/dense']").press("Enter")
    assert tiles(page) == ["kernel", "bias"]
    scope = page.locator(".map + .status code").inner_text().removesuffix("/kernel")
    assert scope == "encoder/layer.1/dense"
    page = show("inspect", save_encoder(layers=6))
    section(page, "Weights").get_by_role("searchbox").fill(scope)
    assert names(section(page, "Weights")) == [f"{scope} (kernel)", "onnx::MatMul_1", "encoder.layer.1.dense.bias", ""]


def test_a_filtered_part_has_its_share_of_the_whole_model(show):
    page = show("inspect", save_encoder(layers=4), "--match", "*layer.1*", "--input-shape", "x=1,3,8")
    assert tiles(page) == ["kernel", "bias"]
    assert page.locator(".map + .status").inner_text() == "encoder/layer.1/dense  288 B · 25.0%"
    assert section(page, "Operators by MACs").locator("td.share").all_inner_texts() == ["25.0%"]


def test_weights_sort_by_magnitude_without_the_scalars(show):
    stored = {"steps": np.int64(375272), "small": np.float32([-1, 2]), "negative": np.float32([-9, 1])}
    page = show("summarize", save_onnx([node("Relu", ["x"], ["y"])], stored | {"large": np.float32([0, 5])}))
    weights = section(page, "Weights")
    weights.get_by_role("button", name="magnitude").click()
    assert names(weights) == ["negative", "large", "small"]
    assert section(page, "Scalars").locator("td").all_inner_texts() == ["steps", "int64", "375272"]


def test_histograms_and_a_narrow_dark_screen(show):
    pytest.importorskip("onnxruntime")
    arguments = ("summarize", save_network(), "--inputs", SAMPLES)
    page = show(*arguments, color_scheme="dark", viewport={"width": 380, "height": 700})
    assert page.locator(".panel:has(.bar.fail) h3").all_inner_texts() == ["saturating", "dead"]
    page.get_by_role("button", name="Enlarge").first.press("Enter")
    chart = page.locator(".enlarged").get_by_role("slider")
    chart.press("Home")
    assert re.fullmatch(r"-1\.\d+ to -1\.\d+: 2\.1%, 1 values", chart.get_attribute("aria-valuetext"))
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] - 0"
    assert page.evaluate(background) < 50
    page.emulate_media(color_scheme="light")
    assert page.evaluate(background) > 200


@pytest.mark.parametrize("command", [["inspect"], ["summarize"], ["diff", "old.onnx"]])
def test_names_stay_text(show, command):
    save_weights("old.onnx", {"w": 2})
    page = show(*command, save_weights("m.onnx", {MARKUP: 3, "\u202e": 4}))
    assert page.locator("#ours").count() == 0
    assert {MARKUP, "\\u202e"} <= set(names(page))


def test_every_text_of_a_saved_report_stays_text(show, run):
    write(
        "modelgate.yaml",
        "rules: {max-params: {limit: 1, message: advice}, weight-budgets: [{match: w, max-params: 0}]}",
    )
    save_weights("m.onnx", {"w": 2})
    run("check", "m.onnx", "--save-baseline", "base.json")
    saved = run("check", save_weights("m.onnx", {"w": 9}), "--baseline", "base.json", "--format", "json").out
    keys = "path|rule|subject|message|advice|file|summary|name|reason|baseline"
    marked = re.sub(f'("(?:{keys})": )".*"', lambda found: found[1] + json.dumps(MARKUP + "\ud800"), saved)
    page = show("report", write("saved.json", marked))
    assert page.locator("#ours").count() == 0
    assert page.locator(".model h2").inner_text() == MARKUP + "\\ud800"
    assert len(tiles(page)) == 1


def test_back_goes_up_in_each_of_several_treemaps_and_survives_a_reload(show, run):
    models = [save_weights(path, {"a.x": 1}) for path in ("m.onnx", "n.onnx")]
    run("check", *models, "--save-baseline", "base.json")
    for path in models:
        save_weights(path, {"a.x": 400, "a.y": 200, "b.x": 200, "b.y": 100})
    page = show("check", *models, "--baseline", "base.json")
    opened = page.locator(".crumbs button")
    for treemap, scope in zip(page.locator(".map").all(), "ab", strict=True):
        treemap.locator(f".tile[title={scope}]").press("Enter")
    page.reload()
    assert opened.all_inner_texts() == ["all", "a", "all", "b"]
    for left in (["all", "a", "all"], ["all", "all"]):
        page.go_back()
        opened.nth(len(left)).wait_for(state="detached")
        assert opened.all_inner_texts() == left
