import os
from pathlib import Path

import numpy as np
import pytest

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import copy, write

BUDGETS = "extends: []\nrules:\n  max-params: 90\n  max-file-bytes: 1 KB\n  max-macs: 99\n"


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit", "sarif", "gitlab", "github"])
def test_a_broken_budget_has_a_next_step_and_the_users_unit(project, run, format):
    safetensors("m.safetensors", {"w": np.ones(300 * 256, "f4")})
    write("modelgate.yaml", "extends: []\nrules:\n  max-weight-bytes: 256 kib")
    page = run("check", "--format", format).out.replace("`", "")
    assert "300 KiB is over the limit of 256 KiB by 44 KiB" in page and "262 KB" not in page
    assert "modelgate accept m.safetensors" in page and "modelgate advise m.safetensors shows what to shrink" in page
    write("pack.yaml", "rules:\n  max-weight-bytes: 256 kib")
    write("modelgate.yaml", "extends: [pack.yaml]")
    page = run("check", "--format", format).out.replace("`", "")
    assert "modelgate accept m" not in page and "or raise the limit at pack.yaml:2" in page


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
def test_one_cause_comes_before_the_budgets_that_it_broke(repo, run, format):
    network("m.onnx")
    commit(BUDGETS)
    network("m.onnx", (8, 60, 4))
    page = run("check", "--base", "HEAD", "--format", format).out
    assert page.index("resized") < page.index("That breaks 3 budgets") < page.index("is over the limit")


def test_the_page_lists_the_models_and_counts_failures(project, run):
    for name in "abc":
        network(f"{name}.onnx", (8, 6 if name == "a" else 60, 4))
    write("d.onnx", "damaged")
    write("modelgate.yaml", BUDGETS)
    page = run("check", "--format", "html").out
    assert "<h1>2 failed, 1 not checked, of 4 models</h1>" in page
    assert page.count('href="#model-') == page.count('id="model-') == 4


def comment(run):
    return run("check", "--base", "HEAD", "--format", "markdown").out


def test_an_accepted_change_is_listed_once_and_is_not_loosened(repo, run):
    network("m_v1.onnx")
    commit("models:\n  - path: m_v1.onnx\n    optional: true\n    rules: {max-params: 90, max-growth: {params: 1%}}\n")
    os.remove("m_v1.onnx")
    network("m_v2.onnx", (8, 60, 4), output="z")
    step, _, fold = comment(run).partition("<details>")
    assert "run `modelgate accept --base HEAD`" in step and "sha256:" not in step
    assert "At `modelgate.yaml:4`, write `max-params: 863`" in fold and "yaml\naccept:\n  m_v2.onnx: sha256:" in fold
    assert run("accept").code == 0
    page = comment(run)
    assert page.startswith("### ✅ modelgate passed: 1 model changed\n") and "loosened" not in page.lower()
    assert page.lower().count("accepted") == 1 and "limit raised from 90 to 863" in page
    write("modelgate.yaml", Path("modelgate.yaml").read_text().replace("863", "9M"))
    assert "1 setting loosened" in comment(run)


def test_a_broken_model_is_not_offered_accept(repo, run):
    network("m.onnx")
    commit()
    copy("lints/diverged.onnx", "m.onnx")
    page = comment(run)
    assert "does not lift non-finite-weights" in page and "if this is intended" not in page


def test_the_comment_leaves_out_what_says_nothing_and_never_a_finding(repo, run):
    network("retrained.onnx")
    network("same.onnx", seeds="cd")
    copy("lints/flex.tflite", "warned.tflite")
    commit("rules: {max-params: 1M, max-growth: {params: 1%}}")
    network("retrained.onnx", seeds="ab")
    page = comment(run)
    assert "flex-ops" in page.partition("<details>")[0] and "<summary>1 unchanged model<" in page
    assert not [words for words in ("| model |", "of budget", "skipped", "Why") if words in page]


def test_a_budget_that_accept_raised_is_accepted_too(repo, run):
    network("m.onnx")
    commit("rules: {max-params: 90}")
    network("m.onnx", (8, 60, 4))
    run("accept")
    page = comment(run)
    assert "#### Accepted\n\n- max-params: limit raised from 90 to 863" in page and "loosened" not in page.lower()
