"""A segmenter that finds the bright part of an image, with samples and their masks."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def save(path="m.onnx", threshold=0.5, seed=0, layers=0, side=16, dtype="float32"):
    """`layers` adds convolutions that change nothing but the time. Another seed is another training."""
    random, width = np.random.default_rng(seed), 32
    first = random.uniform(0.5, 1.5, (width, 1, 1, 1))
    last = random.uniform(0.5, 1.5, (1, width, 1, 1))
    last *= 20 / (first.ravel() @ last.ravel())
    same = np.zeros((width, width, 3, 3))
    same[range(width), range(width), 1, 1] = 1
    stored = {"first": first, "same": same, "last": last, "bias": np.array([-20 * threshold])}
    stored = {
        name: values.astype(dtype).astype("float32") for name, values in stored.items() if layers or name != "same"
    }
    nodes = [helper.make_node("Conv", ["image", "first"], ["x0"])]
    nodes += [helper.make_node("Conv", [f"x{at}", "same"], [f"x{at + 1}"], pads=[1] * 4) for at in range(layers)]
    nodes += [
        helper.make_node("Conv", [f"x{layers}", "last", "bias"], ["y"]),
        helper.make_node("Sigmoid", ["y"], ["mask"]),
    ]
    ports = ([helper.make_tensor_value_info(name, 1, [1, 1, side, side])] for name in ("image", "mask"))
    weights = [numpy_helper.from_array(values, name) for name, values in stored.items()]
    graph = helper.make_graph(nodes, "segmenter", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def save_samples(path="street.npz", count=20, side=16):
    images = np.random.default_rng(1).random((count, 1, side, side), np.float32)
    np.savez(path, image=images, masks=(images[:, 0] > 0.5).astype("uint8"))
    return images
