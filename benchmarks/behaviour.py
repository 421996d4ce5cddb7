"""`output-drift` and `scores` against a plain script that runs both models, and the verdicts of `max-slowdown`."""

import itertools
import subprocess
import sys
import time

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
LIMITS = ", ".join(f"{name}: {{max-drop: 1}}" for name in ("accuracy", "top5", "f1", "worst-recall", "retrieval"))
SCORES = CONFIG.replace("rules: {output-drift: error}", f"sample-labels: labels.npy, rules: {{scores: {{{LIMITS}}}}}")
RACES = 100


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
    np.save(project / "labels.npy", np.arange(1000) % WIDTHS[-1])
    (project / "scores.yaml").write_text(SCORES)
    scoring = harness.modelgate("check", "--base", "HEAD", "--config", "scores.yaml")
    scored, plain = harness.race(scoring, harness.python(PLAIN), cwd=project, rounds=3)
    yield harness.at_most("five scores, 1,000 samples", scored, plain, 1.3, "a script that runs both")
    samples(4000)
    more = harness.run_once(drift, project)
    measured = f"{more.megabytes:.0f} MB against {ours.megabytes:.0f} MB"
    is_flat = more.megabytes <= 1.1 * ours.megabytes
    yield harness.Row("output-drift, 4,000 samples: memory", measured, "at most 1.1x 1,000 samples", is_flat)
    yield from slowdown(scratch)


def chain(path, layers, seed):
    """Equal convolutions, so that the time follows their number."""
    import onnx
    from onnx import helper, numpy_helper

    kernel = np.random.default_rng(seed).normal(0, 0.06, (32, 32, 3, 3)).astype("f4")
    nodes = [helper.make_node("Conv", [f"x{at}", "w"], [f"x{at + 1}"], pads=[1] * 4) for at in range(layers)]
    ends = ([helper.make_tensor_value_info(f"x{at}", 1, [1, 32, 48, 48])] for at in (0, layers))
    graph = helper.make_graph(nodes, "chain", *ends, [numpy_helper.from_array(kernel, "w")])
    graph.output[0].name = graph.node[-1].output[0] = "y"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def slowdown(scratch):
    """Counts the failures at a limit of 25%, while another process keeps a core busy."""
    import modelgate

    chain(base := scratch / "base.onnx", 12, 0)
    config = {"extends": [], "rules": {"max-slowdown": "25%"}}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
        try:
            for title, layers, allowed in (("equal speed", 12, range(1)), ("1.5 times as long", 18, range(95, 101))):
                chain(new := scratch / "new.onnx", layers, 1)
                failures, longest = 0, 0.0
                for _ in range(RACES):
                    started = time.perf_counter()
                    (model,) = modelgate.check([new], config=config, against=base).models
                    failures += model.slowdown_limit.status == "fail"
                    longest = max(longest, time.perf_counter() - started)
                measured, target = (
                    f"{failures} of {RACES} fail; at most {longest:.1f} s",
                    f"{allowed[0]} to {allowed[-1]}; 3 s",
                )
                yield harness.Row(f"max-slowdown, {title}", measured, target, failures in allowed and longest <= 3)
        finally:
            load.kill()
