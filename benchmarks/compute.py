"""Shapes, MACs and peak memory: a real transformer beside onnx-tool."""

import json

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
