"""Weights files cost by their headers: a 140 GB sharded model, and a 1 GiB PyTorch checkpoint."""

import json
import math
import subprocess

from benchmarks.harness import GIB, WouldNotRunError, at_most, faster, memory, modelgate, python, race

SHARDS = 30
SAVE = "import sys, torch; torch.save({f'layers.{n}.weight': torch.ones(1024, 1024) for n in range(256)}, sys.argv[1])"
LOAD = "import sys, torch; print(sum(t.numel() for t in torch.load(sys.argv[1]).values()))"


def llama_shapes(layers, width, hidden, vocabulary):
    shapes = {"model.embed_tokens.weight": [vocabulary, width]}
    per_layer = {
        "self_attn.q_proj": [width, width],
        "self_attn.k_proj": [width // 8, width],
        "self_attn.v_proj": [width // 8, width],
        "self_attn.o_proj": [width, width],
        "mlp.gate_proj": [hidden, width],
        "mlp.up_proj": [hidden, width],
        "mlp.down_proj": [width, hidden],
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
    }
    for layer in range(layers):
        shapes |= {f"model.layers.{layer}.{name}.weight": shape for name, shape in per_layer.items()}
    return shapes | {"model.norm.weight": [width], "lm_head.weight": [vocabulary, width]}


def write_sparse(path, shapes):
    header, end = {}, 0
    for name, shape in shapes.items():
        begin, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)


def write_sharded(folder, shapes):
    names, weight_map = list(shapes), {}
    for shard in range(SHARDS):
        file = f"model-{shard + 1:05}-of-{SHARDS:05}.safetensors"
        held = names[shard * len(names) // SHARDS : (shard + 1) * len(names) // SHARDS]
        write_sparse(folder / file, {name: shapes[name] for name in held})
        weight_map |= dict.fromkeys(held, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))


def params(cost):
    (model,) = json.loads(cost.output)["models"]
    return model["metrics"]["params"]


def run(scratch):
    # Sizes only: rules that read values cost by the weights, as they must.
    (scratch / "modelgate.yaml").write_text("version: 1\nextends: []\nrules: {max-params: 100B}\n")
    for folder in ("large", "tiny"):
        (scratch / folder).mkdir()
    shapes = llama_shapes(80, 8192, 28672, 128256)
    write_sharded(scratch / "large", shapes)
    write_sparse(scratch / "tiny/model.safetensors", llama_shapes(1, 8, 8, 8))
    large, tiny = race(*(modelgate("check", name, "--format", "json") for name in ("large", "tiny")), cwd=scratch)
    assert params(large) == sum(map(math.prod, shapes.values()))
    case = f"check {2 * params(large) / 1e9:.0f} GB in {SHARDS} safetensors shards"
    yield at_most(case, large, tiny, 1.5, "a tiny model")
    yield memory(case, large, 100)

    if subprocess.run(python(SAVE, scratch / "model.pt"), capture_output=True).returncode:
        raise WouldNotRunError("PEER_PYTHON has no torch")
    ours, theirs = race(modelgate("check", "model.pt", "--format", "json"), python(LOAD, "model.pt"), cwd=scratch)
    assert params(ours) == int(theirs.output) == GIB // 4
    yield faster("check a 1 GiB PyTorch checkpoint", ours, theirs, 10, "torch.load and a sum")
