"""Every command on a mixture of experts with 92,000 tensors in 60 shards, against `inspect` of it."""

import json

import numpy as np

from benchmarks.harness import at_most, memory, modelgate, race
from benchmarks.models import write_safetensors

# Each layer has a shard of its own.
LAYERS, EXPERTS = 60, 256
# A command, and at most how many times as long as `inspect` it takes, in how many megabytes.
TARGETS = [
    ("summarize old --format json", 8, 600),
    ("profile old --format json", 4, 500),
    ("profile old", 2, 300),
    ("inspect old --format html", 3, 400),
    ("diff old new --format html", 6, 400),
]


def write_experts(folder, seed, layers=LAYERS):
    folder.mkdir()
    random, weight_map = np.random.default_rng(seed), {}
    for layer in range(layers):
        shapes = {
            f"model.layers.{layer}.mlp.experts.{expert}.{part}_proj.{name}": shape
            for expert in range(EXPERTS)
            for part in ("gate", "up", "down")
            for name, shape in (("weight", [16, 32]), ("weight_scale_inv", [2, 4]))
        }
        file, sizes = f"model-{layer + 1:05}-of-{layers:05}.safetensors", list(shapes.values())
        write_safetensors(folder / file, shapes, lambda at, sizes=sizes: random.standard_normal(sizes[at], np.float32))
        weight_map |= dict.fromkeys(shapes, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))


def run(scratch):
    for seed, name in enumerate(("old", "new")):
        write_experts(scratch / name, seed)
    commands = (modelgate(*command.split(), "--output", "out") for command, _, _ in TARGETS)
    plain, *costs = race(modelgate("inspect", "old"), *commands, cwd=scratch, rounds=3)
    for (command, ratio, megabytes), cost in zip(TARGETS, costs, strict=True):
        yield at_most(f"`{command}`", cost, plain, ratio, "`inspect`")
        yield memory(f"`{command}`", cost, megabytes)
