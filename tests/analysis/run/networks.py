"""Small models, and what NumPy says that the fixtures' network does."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from tests.support import FIXTURES

FOLDER = FIXTURES / "activations"
SAMPLES = FOLDER / "samples.npz"
X = np.load(SAMPLES)["x"]
WEIGHTS = dict(np.load(FOLDER / "layers.npz"))
node = helper.make_node


def save_onnx(nodes, stored=None, inputs=None, opset=21, functions=(), path="m.onnx", **saving):
    inputs = {"x": ("float32", ["batch", 6])} if inputs is None else inputs
    graph = helper.make_graph(
        nodes,
        "g",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
            for name, (dtype, shape) in inputs.items()
        ],
        [onnx.ValueInfoProto(name=nodes[-1].output[0])],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (stored or {}).items()],
    )
    opsets = [helper.make_opsetid(*each) for each in (("", opset), ("local", 1), ("com.microsoft", 1))]
    onnx.save(helper.make_model(graph, opset_imports=opsets, functions=functions, ir_version=10), path, **saving)
    return path


def save_network(**options):
    """The fixtures' network, as ONNX."""
    nodes, source = [], "x"
    for name in ("healthy", "saturating", "dead"):
        nodes.append(node("Gemm", [source, f"{name}_kernel", f"{name}_bias"], [f"{name}_sum"]))
        kind, bounds = ("Clip", ["zero", "six"]) if name == "saturating" else ("Relu", [])
        nodes.append(node(kind, [f"{name}_sum", *bounds], [source := f"{name}_out"], name))
    return save_onnx(nodes, WEIGHTS | {"zero": np.float32(0), "six": np.float32(6)}, **options)


def expected(before, top=None):
    after = np.clip(before, 0, top)
    figures = {
        "zeros": (before < 0).mean(),
        "sixes": (before > 6).mean() if top else None,
        "dead_channels": (after.max(axis=0) == 0).mean(),
    }
    return figures | moments(after)


def moments(values):
    values = np.asarray(values, np.float64)
    return {"count": values.size, "min": values.min(), "max": values.max(), "mean": values.mean(), "std": values.std()}


def network_figures():
    found, values = [], X
    for name, top in (("healthy", None), ("saturating", 6), ("dead", None)):
        before = values @ WEIGHTS[f"{name}_kernel"] + WEIGHTS[f"{name}_bias"]
        found.append(expected(before, top))
        values = np.clip(before, 0, top)
    return found


def assert_figures(summary, figures, tolerance=1e-5):
    assert {key: summary[key] for key in figures} == pytest.approx(figures, abs=tolerance)


def assert_network(result, tolerance=1e-5):
    for summary, figures in zip(result["summaries"], network_figures(), strict=True):
        assert_figures(summary, figures, tolerance)
