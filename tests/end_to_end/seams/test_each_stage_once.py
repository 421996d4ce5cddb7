"""Totals and a policy add no read of a model."""

import os
from collections import Counter

import pytest

from modelgate.formats import dispatch
from tests.analysis.compare.models import network
from tests.gate.repos import WIDER, commit
from tests.support import write

RULES = "{max-macs: 1G, max-growth: {params: 1%, compressed-bytes: 1%}}"
CONFIG = f"extends: [recommended]\nrules: {RULES}\ntotals: [{{name: all, path: '**', rules: {RULES}}}]"


@pytest.mark.parametrize("paths", [(), ("grown.onnx",)])
def test_each_side_of_a_model_is_read_once(repo, check, monkeypatch, paths):
    for name in ("grown", "gone", "same"):
        network(f"{name}.onnx", seeds=[name, "b"])
    commit(CONFIG)
    network("grown.onnx", WIDER)
    os.remove("gone.onnx")
    reads, read = Counter(), dispatch.read

    def counted(tree, path, options):
        reads[path, "disk" if tree.file(path).local_path() == os.path.abspath(path) else "base"] += 1
        return read(tree, path, options)

    monkeypatch.setattr(dispatch, "read", counted)
    done = check(*paths, "--base", "HEAD", "--policy", write("../policy.yaml", CONFIG))
    assert [len(total["members"]) for total in done.json["totals"]] == [3, 3]
    sides = [("grown.onnx", "disk"), ("grown.onnx", "base"), ("gone.onnx", "base"), ("same.onnx", "disk")]
    assert reads == dict.fromkeys(sides, 1)
