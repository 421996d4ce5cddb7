"""The same questions, and the answers that the real tfprof gave."""

import json

import pytest

from tests.support import FIXTURES

HERE = FIXTURES / "profile"
ANSWERS = json.loads((HERE / "tfprof.json").read_text())
FIGURES = ("params", "flops", "micros", "requested_bytes", "peak_bytes", "residual_bytes", "output_bytes")
TRACED = (
    HERE / "train.pb",
    "--trace",
    HERE / "step0.runmeta",
    HERE / "step1.runmeta",
    "--op-log",
    HERE / "train.oplog",
)
PLACEHOLDER_ELEMENTS = 2 * 6 * 6


def flags(options):
    for name, value in options.items():
        yield f"--{name.replace('_', '-')}"
        if value is not True:
            yield ",".join(value) if isinstance(value, list) else value


@pytest.mark.parametrize("answer", ANSWERS, ids=[f"{each['view']}-{at}" for at, each in enumerate(ANSWERS)])
def test_rows_and_figures_are_tfprofs(run, answer):
    rows = run("profile", *TRACED, "--view", answer["view"], *flags(answer["options"]), "--format", "json").json["rows"]
    assert [[row["name"], row["depth"]] for row in rows] == [row[:2] for row in answer["rows"]]
    for row, (_, _, own, total) in zip(rows, answer["rows"], strict=True):
        for prefix, expected in (("", own), ("total_", total)):
            found = [row[prefix + figure] for figure in FIGURES]
            assert found[1:] == expected[1:], row["name"]
            assert expected[0] - found[0] in (0, PLACEHOLDER_ELEMENTS), row["name"]


def test_a_placeholder_has_no_parameters(run):
    rows = {row["name"]: row for row in run("profile", *TRACED, "--format", "json").json["rows"]}
    assert rows["image"]["params"] == 0
    assert rows["_TFProfRoot"]["total_params"] == 3 * 3 * 4 + 4 + 64 * 3 + 3


def test_without_a_log_the_flops_are_the_same(run):
    logged = run("profile", *TRACED, "--format", "json").json["rows"]
    computed = run("profile", *TRACED[:-2], "--format", "json").json["rows"]
    assert {row["name"]: row["flops"] for row in computed} == {row["name"]: row["flops"] for row in logged}
