import pytest

import modelgate
from tests.formats.tflite.kernels import ARENAS, kernel
from tests.gate.repos import commit
from tests.support import copy, write

pytestmark = pytest.mark.usefixtures("project")
KWS = ARENAS["kws.tflite"]


@pytest.mark.parametrize("name", ARENAS)
def test_it_is_never_too_small_and_hardly_too_large(name):
    for target, smallest in ARENAS[name].items():
        summary = modelgate.inspect(kernel(name), target=target)
        assert "arena_bytes" not in summary.incomplete
        assert smallest <= summary.metrics["arena_bytes"] <= smallest + max(128, smallest // 50), target


def test_it_is_measured_only_when_asked(run):
    kernel("kws.tflite")
    assert "arena_bytes" not in run("inspect", "kws.tflite", "--format", "json").json["metrics"]
    shown = run("inspect", "kws.tflite", "--target", "cortex-m55").out
    assert all(words in shown for words in ("on cortex-m55", "planned tensors", "persistent data", "fullest at"))


@pytest.mark.parametrize(("spare", "code"), [(0, 0), (-1, 1)])
@pytest.mark.parametrize("target", [None, "x86-64"])
def test_the_budget_is_for_the_entrys_target(check, target, spare, code):
    kernel("kws.tflite")
    limit = KWS[target or "cortex-m4"] + spare
    write(
        "modelgate.yaml",
        f"models:\n- path: kws.tflite\n  target: {target or ''}\n  rules: {{max-arena-bytes: {limit}}}",
    )
    assert check().code == code


def test_an_operator_that_is_not_sized_makes_it_unchecked(check):
    copy("lints/custom.tflite", "m.tflite")
    write("modelgate.yaml", "extends: []\nrules: {max-arena-bytes: 1 MB}")
    assert check().rules == [("max-arena-bytes", "error", "unchecked")]


def test_the_comment_has_its_change(repo, run):
    kernel("conv_int8.tflite", "m.tflite")
    commit("rules: {max-arena-bytes: 1 MB}")
    kernel("transposed_int8.tflite", "m.tflite")
    old, new = (ARENAS[f"{name}_int8.tflite"]["cortex-m4"] for name in ("conv", "transposed"))
    comment = run("check", "--base", "HEAD", "--format", "markdown").out
    assert "arena" in comment and f"{old / 1000:.3g} KB → **{new / 1000:.3g} KB**" in comment


def test_the_resolver_lists_each_operator_once(run):
    shown = run("inspect", kernel("gate_int8.tflite"), "--resolver").out
    assert "MicroMutableOpResolver<6>" in shown and shown.count("AddTanh()") == shown.count("AddLogistic()") == 1
