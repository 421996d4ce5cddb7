"""What comparing the function adds to a check against a base."""

from benchmarks.harness import at_most, modelgate, python, race, run_once

# A chain of MatMul and Relu with distinct kernels. The second file loses one Relu, or has all its kernels trained.
WRITE = """
import sys
import numpy as np, onnx
from onnx import helper, numpy_helper
path, change, layers, width = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
kernels = np.random.default_rng(change == "trained").standard_normal((layers, width, width), "float32")
nodes = []
for at in range(layers):
    nodes.append(helper.make_node("MatMul", [f"x{at}", f"w{at}"], [f"p{at}"], f"product{at}"))
    kind = "Identity" if change == "edited" and at == layers // 2 else "Relu"
    nodes.append(helper.make_node(kind, [f"p{at}"], [f"x{at + 1}"], f"relu{at}"))
ends = [[helper.make_tensor_value_info(f"x{at}", 1, [1, width])] for at in (0, layers)]
weights = [numpy_helper.from_array(kernel, f"w{at}") for at, kernel in enumerate(kernels)]
onnx.save(helper.make_model(helper.make_graph(nodes, "chain", *ends, weights)), path)
"""
# The same check, with nothing to say about the function.
WITHOUT = """
import sys
from modelgate.analysis.function import verdict
from modelgate.cli import run
verdict.changes = lambda comparison: []
run()
"""
SIZES = {"100 operators and 200 MiB": (50, 1024), "10,000 operators": (5_000, 8), "100,000 operators": (50_000, 8)}


def run(scratch):
    edited = {}
    for title, size in SIZES.items():
        for change in ("old", "edited", "trained"):
            run_once(python(WRITE, scratch / f"{change}.onnx", change, *size))
        for change in ("edited", "trained"):
            arguments = "check", scratch / f"{change}.onnx", "--against", scratch / "old.onnx"
            ours, without = race(modelgate(*arguments), python(WITHOUT, *arguments), allowed=(0, 1), rounds=3)
            edited.setdefault(title, ours)
            yield at_most(f"{title}, {change}", ours, without, 1.3, "the check without it")
    yield at_most("100,000 operators, edited", edited["100,000 operators"], edited["10,000 operators"], 10, "10,000")
