"""Runs one rule on a fixture, or on an ONNX model written in the text format."""

import json

import numpy as np
import onnx

from tests.support import FIXTURES, write

LINTS = FIXTURES / "lints"


def check(run, path, **config):
    write("modelgate.yaml", json.dumps({"extends": [], **config}))
    return run("check", path, "--config", "modelgate.yaml", "--format", "json")


def findings(run, path, rule, setting="error"):
    """A name is that of a fixture."""
    result = check(run, LINTS / path if isinstance(path, str) else path, rules={rule: setting})
    assert result.code in (0, 1), result.out + result.err
    return result.findings


def subjects(run, path, rule, setting="error"):
    """Those of violations; an unchecked one starts with a question mark."""
    found = findings(run, path, rule, setting)
    return [("?" if finding["kind"] == "unchecked" else "") + finding["subject"] for finding in found]


def parse(graph, opsets='"": 17', **weights):
    model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]>\nmain {graph}")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items())
    return model


def save(model):
    return write("model.onnx", model.SerializeToString())


def onnx_file(graph, opsets='"": 17', **weights):
    return save(parse(graph, opsets, **weights))


def weights_file(**weights):
    return onnx_file("(float[1] x) => (float[1] y) { y = Relu(x) }", **weights)
