"""What a second core gives. It needs Linux."""

import json

import numpy as np

from benchmarks import harness
from benchmarks.gate import CONFIG, write_models
from benchmarks.harness import faster, modelgate, on_one_core, race
from benchmarks.models import write_safetensors

VALUE_RULES = "rules: {non-finite-weights: error, weight-range: 100, duplicate-weights: warning}\n"


def run(scratch):
    yield shards(scratch / "shards")
    yield changed_models(scratch / "changed")


def on_two_cores(case, command, folder):
    return faster(case, *race(command, on_one_core(command), cwd=folder), 1.6, "on one core")


def shards(folder):
    folder.mkdir()
    (folder / "modelgate.yaml").write_text(VALUE_RULES)
    values, homes = np.random.default_rng(0).standard_normal(2**22, np.float32), {}
    for shard in range(8):
        name = f"model-{shard + 1:05}-of-00008.safetensors"
        shapes = {f"layers.{shard}.{at}.weight": (2048, 2048) for at in range(64)}
        write_safetensors(folder / name, shapes, lambda at, shard=shard: values + np.float32(shard + at / 64))
        homes |= dict.fromkeys(shapes, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    return on_two_cores("value rules on 8 shards, 8 GiB in all", modelgate("check"), folder)


def changed_models(folder):
    folder.mkdir()
    (folder / "modelgate.yaml").write_text(CONFIG)
    for layers in (100, 101):
        write_models("onnx", *(each for at in range(300) for each in (folder / f"{at}.onnx", 16 + at % 50, layers)))
        harness.commit_all(folder)
    return on_two_cores(
        "`check --base`, 300 changed models of 100 operators", modelgate("check", "--base", "HEAD~"), folder
    )
