"""Figures of the core fixtures against what their frameworks said when they were written."""

import json

import pytest

import modelgate
from tests.support import FIXTURES

CORE = FIXTURES / "core"
EXPECTED = json.loads((CORE / "expected.json").read_text())


@pytest.mark.parametrize("path", EXPECTED)
def test_figures_equal_the_frameworks(path):
    result, expected = modelgate.inspect(CORE / path), EXPECTED[path]
    assert {name: result.metrics[name] for name in expected["metrics"]} == expected["metrics"]
    assert result.op_counts == expected["op_counts"]


@pytest.mark.parametrize(
    ("given", "main", "members"),
    [
        ("ranker/variables/variables.data-00000-of-00001", "ranker", "ranker/**/*"),
        ("ranker/saved_model.pb", "ranker", "ranker/**/*"),
        ("training/model.ckpt", "training/model.ckpt.meta", "training/*"),
        ("training/model.ckpt.data-00001-of-00002", "training/model.ckpt.meta", "training/*"),
        ("training/model.ckpt.index", "training/model.ckpt.index", "training/*.[di]*"),
        ("external/weights.bin", "external/mlp.onnx", "external/*"),
        ("external", "external/mlp.onnx", "external/*"),
    ],
)
def test_any_file_stands_for_the_whole(monkeypatch, given, main, members):
    monkeypatch.chdir(CORE)
    result = modelgate.inspect(given)
    assert result.path == main
    assert result.metrics["file_bytes"] == sum(path.stat().st_size for path in CORE.glob(members) if path.is_file())
