"""Shapes, MACs and peak memory: a real transformer beside onnx-tool, and how time grows with a graph's depth."""

import json

import onnx
from onnx import TensorProto, helper

from benchmarks import harness
from benchmarks.harness import Row

DOWNLOAD = "import huggingface_hub as hub; print(hub.hf_hub_download('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx'))"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")
ONNX_TOOL = """
import sys, numpy, onnx_tool
graph = onnx_tool.Model(sys.argv[1]).graph
graph.shape_infer({name: numpy.ones((1, 128), "int64") for name in sys.argv[2:]})
graph.profile()
print(graph.macs)
"""


def chain(path, length):
    nodes = [helper.make_node("Add", [f"t{at}", "t0"], [f"t{at + 1}"]) for at in range(length)]
    ends = [[helper.make_tensor_value_info(f"t{at}", TensorProto.FLOAT, ["batch", 8])] for at in (0, length)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "chain", *ends)), path)
    return harness.modelgate("inspect", path, "--format", "json")


def run(scratch):
    model = harness.run_once(harness.python(DOWNLOAD)).output.strip()
    sizes = [f"--input-shape={name}=1,128" for name in INPUTS]
    ours, peer = harness.race(
        harness.modelgate("inspect", model, *sizes, "--format", "json"), harness.python(ONNX_TOOL, model, *INPUTS)
    )
    case, result = "inspect all-MiniLM-L6-v2 at 1x128", json.loads(ours.output)
    lacking = ", ".join(result["incomplete"])
    measured = f"incomplete: {lacking}" if lacking else f"complete, {result['metrics']['macs']:,} MACs"
    yield Row(case, measured, "every figure complete", not lacking)
    yield harness.at_most(f"{case}: time", ours, peer, 1, "onnx-tool")
    measured = f"{ours.megabytes / peer.megabytes:.2f}x ({ours.megabytes:.0f} MB against {peer.megabytes:.0f} MB)"
    yield Row(f"{case}: memory", measured, "at most 0.5x onnx-tool", ours.megabytes <= peer.megabytes / 2)

    deep, shallow = harness.race(
        chain(scratch / "deep.onnx", 100_000), chain(scratch / "shallow.onnx", 25_000), rounds=1
    )
    yield harness.at_most("inspect a chain of 100,000 operators", deep, shallow, 5, "one of 25,000")
