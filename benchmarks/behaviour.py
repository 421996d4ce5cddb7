"""`output-drift`, against a plain script that runs both models on the same samples."""

import itertools
import subprocess

import numpy as np

from benchmarks import harness

SIDE, WIDTHS = 96, (3, 32, 64, 64, 128, 128)
PLAIN = """
import numpy, onnxruntime
old, new = map(onnxruntime.InferenceSession, ("../old.onnx", "model.onnx"))
images = numpy.load("samples.npy")
before, after = (numpy.array([each.run(None, {"x": x[None]})[0] for x in images]) for each in (old, new))
print(numpy.linalg.norm(after - before) / numpy.linalg.norm(before))
"""
CONFIG = "models: [{path: model.onnx, sample-inputs: samples.npy, rules: {output-drift: error}}]"


def classifier(path, nudge):
    """Five convolutions: a small image classifier."""
    import onnx
    from onnx import helper, numpy_helper

    random, nodes, weights, source = np.random.default_rng(0), [], [], "x"
    for at, (before, after) in enumerate(itertools.pairwise(WIDTHS)):
        kernel = random.normal(0, (4.5 * before) ** -0.5, (after, before, 3, 3)) * (1 + nudge)
        weights.append(numpy_helper.from_array(kernel.astype("f4"), f"w{at}"))
        stride = 2 if at in (0, 3) else 1
        nodes.append(helper.make_node("Conv", [source, f"w{at}"], [f"c{at}"], strides=[stride] * 2))
        nodes.append(helper.make_node("Relu", [f"c{at}"], [source := f"r{at}"]))
    nodes += [helper.make_node("GlobalAveragePool", [source], ["p"]), helper.make_node("Flatten", ["p"], ["y"])]
    shapes = {"x": [1, 3, SIDE, SIDE], "y": [1, WIDTHS[-1]]}
    ends = ([helper.make_tensor_value_info(name, 1, shape)] for name, shape in shapes.items())
    graph = helper.make_graph(nodes, "classifier", *ends, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def run(scratch):
    def samples(count):
        np.save(project / "samples.npy", np.random.default_rng(1).random((count, 3, SIDE, SIDE), np.float32))

    (project := scratch / "project").mkdir()
    (project / "modelgate.yaml").write_text(CONFIG)
    for path in (scratch / "old.onnx", project / "model.onnx"):
        classifier(path, 0)
    author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    for arguments in (["init"], ["add", "."], ["commit", "--message", "model"]):
        subprocess.run(["git", *author, *arguments], cwd=project, check=True, capture_output=True)
    classifier(project / "model.onnx", 0.001)

    samples(1000)
    drift = harness.modelgate("check", "--base", "HEAD")
    ours, plain = harness.race(drift, harness.python(PLAIN), cwd=project, rounds=3)
    yield harness.at_most("output-drift, 1,000 samples", ours, plain, 1.3, "a script that runs both")
    samples(4000)
    more = harness.run_once(drift, project)
    measured = f"{more.megabytes:.0f} MB against {ours.megabytes:.0f} MB"
    is_flat = more.megabytes <= 1.1 * ours.megabytes
    yield harness.Row("output-drift, 4,000 samples: memory", measured, "at most 1.1x 1,000 samples", is_flat)
