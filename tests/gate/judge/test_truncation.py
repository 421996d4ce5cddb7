"""Whatever a check writes, `report` can read back."""

import numpy as np
import pytest

from modelgate.core.results import parsing
from modelgate.gate.judge import truncation
from tests.analysis.compare.models import safetensors
from tests.gate.repos import STRICT, commit


@pytest.mark.slow
def test_a_report_of_thirty_thousand_renamed_tensors_can_be_read_back(repo, run):
    for prefix, fill in (("", 0), ("module.", 100_000)):
        tensors = {f"{prefix}layers.{at}.mlp.weight": np.full((1, 2), at + fill, "float32") for at in range(30_000)}
        commit("extends: []")
        safetensors("m.safetensors", tensors)
    assert run("check", "--base", "HEAD", "--format", "json", "-o", "../report.json").code == 0
    assert run("report", "../report.json", "--format", "markdown").code == 0


def test_a_report_that_would_pass_the_limits_lists_less_and_says_so(repo, run, monkeypatch):
    monkeypatch.setattr(truncation, "_SURELY_FIT", 10)
    monkeypatch.setattr(parsing, "MOST_VALUES", 2000)
    for prefix, fill in (("a", 0), ("b", 1000)):
        commit(STRICT)
        safetensors("m.safetensors", {f"{prefix}.{at}": np.full(1 + fill // 1000, at, "float32") for at in range(200)})
    assert run("check", "--base", "HEAD", "--format", "json", "-o", "../report.json").code == 1
    done = run("report", "../report.json")
    assert (done.code, "`diff` has all" in done.out) == (1, True)
