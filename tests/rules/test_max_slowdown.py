"""The verdicts on given times. benchmarks/behaviour.py has those on real ones."""

import itertools

import pytest

from modelgate.analysis.run import timing, worker
from tests.analysis.behaviour import segmenter
from tests.gate.repos import commit
from tests.support import write

pytestmark = pytest.mark.usefixtures("repo", "in_process")


@pytest.fixture
def taking(monkeypatch):
    """Makes the base take 5 ms, and the new model so many times as long, in turn. Both still run."""
    pytest.importorskip("onnxruntime")
    segmenter.save()
    write("modelgate.yaml", "extends: []\nrules: {max-slowdown: {limit: 25%, seconds: 1}}")
    commit()
    segmenter.save(layers=8)
    time = worker.Worker.time

    def give(*ratios):
        given = itertools.cycle(ratios)

        def timed(self, turns, repeats):
            time(self, turns[:2], 1)
            return [0.005 * (next(given) if side else 1) for side, _ in turns]

        monkeypatch.setattr(worker.Worker, "time", timed)

    return give


def test_a_slower_model_fails_with_its_operators_until_it_is_accepted(check, run, taking):
    taking(4.4, 4.4, 4.4, 4.4, 4.4, 4.4, 4.4, 4.4, 4.4, 1)
    done = check("--base", "HEAD")
    assert done.rules == [("max-slowdown", "error", "violation")]
    assert done.models["m.onnx"]["slowdown"] == pytest.approx({"ratio": 4.4, "low": 4.4, "high": 4.4})
    assert "Conv +" in done.findings[0]["details"][0] and "not the device" in done.findings[0]["details"][1]
    assert run("accept", "--base", "HEAD").code == check("--base", "HEAD").code == 0


def test_an_open_answer_passes_and_says_so(check, taking):
    taking(1.1, 1.5)
    done = check("--base", "HEAD", "--strict")
    assert done.code == 0 and "between 1.10 and 1.50" in done.json["notes"][0]


def test_a_baseline_cannot_be_timed(check, taking):
    check("--save-baseline", "../b.json")
    segmenter.save()
    assert check("--baseline", "../b.json").rules == [("max-slowdown", "error", "unchecked")]


@pytest.mark.parametrize(
    ("count", "low", "is_settled"), [(10, 2, False), (11, 2, True), (20, 4, True), (100, 35, True)]
)
def test_the_interval_is_that_of_the_sign_test(count, low, is_settled):
    found = timing.estimate([(1, ratio) for ratio in range(2, count + 2)], limit=1.25)
    assert (found.low, found.high, found.is_settled) == (low, count + 3 - low, is_settled)
