import numpy as np
import pytest

from tests.analysis.compare.models import network, safetensors
from tests.gate.repos import commit
from tests.support import write

BUDGETS = "extends: []\nrules:\n  max-params: 90\n  max-file-bytes: 1 KB\n  max-macs: 99\n"


@pytest.mark.parametrize("format", ["text", "markdown", "html", "junit", "sarif", "gitlab", "github"])
def test_a_broken_budget_has_a_next_step_and_the_users_unit(project, run, format):
    safetensors("m.safetensors", {"w": np.ones(300 * 256, "f4")})
    write("modelgate.yaml", "extends: []\nrules:\n  max-weight-bytes: 256 kib")
    page = run("check", "--format", format).out.replace("`", "")
    assert "300 KiB is over the limit of 256 KiB by 44 KiB" in page and "262 KB" not in page
    assert "modelgate advise m.safetensors shows what to shrink; or raise the limit at modelgate.yaml:3" in page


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
