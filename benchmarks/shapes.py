"""Models of many shapes and any size, each in two versions: the second is retrained or edited, and mostly breaks.

A shape writes into a folder, and has as many of its own kind of thing as `count` says.
"""

import json
import zipfile
from pathlib import Path

import gguf
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from benchmarks.harness import python, run_once
from benchmarks.models import tflite_chain, write_safetensors

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
node = helper.make_node


def weight(name, *shape, seed=0):
    return numpy_helper.from_array(np.random.default_rng([seed, *name.encode()]).standard_normal(shape, "f4"), name)


def port(name, shape=(1, 4)):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def save_onnx(path, nodes, inputs, outputs, weights, functions=()):
    graph = helper.make_graph(nodes, "net", inputs, outputs, weights)
    opsets = [helper.make_opsetid("", 17), *[helper.make_opsetid("local", 1)] * bool(functions)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        helper.make_model(graph, opset_imports=opsets, ir_version=8, functions=functions).SerializeToString()
    )


def residual_blocks(folder, count, is_new):
    """Every activation is another, and every name too."""
    nodes, weights, top = [], [], "/net" * is_new
    for at in range(count):
        weights += [weight(f"w{at}", 4, 4), weight(f"g{at}", 4)]
        nodes += [
            node("LayerNormalization", [f"x{at}", f"g{at}"], [f"n{at}"], f"{top}/block.{at}/Norm"),
            node("MatMul", [f"n{at}", f"w{at}"], [f"p{at}"], f"{top}/block.{at}/MatMul"),
            node("Tanh" if is_new else "Relu", [f"p{at}"], [f"a{at}"], f"{top}/block.{at}/Act"),
            node("Add", [f"a{at}", f"x{at}"], [f"x{at + 1}"], f"{top}/block.{at}/Add"),
        ]
    save_onnx(folder / "m.onnx", nodes, [port("x0")], [port(f"x{count}")], weights)


def ports(folder, count, is_new):
    """An input and an output for each layer, as a cache has, and all are renamed."""
    names = [(f"past{'_v2' * is_new}.{at}", f"present{'_v2' * is_new}.{at}") for at in range(count)]
    nodes = [node("MatMul", [given, f"w{at}"], [made]) for at, (given, made) in enumerate(names)]
    inputs, outputs = ([port(pair[side]) for pair in names] for side in (0, 1))
    save_onnx(folder / "m.onnx", nodes, inputs, outputs, [weight(f"w{at}", 4, 4) for at in range(count)])


def branches(folder, count, is_new):
    """One input feeds them all, and one operator joins them, in the opposite order."""
    nodes = [node("MatMul", ["x", f"w{at}"], [f"p{at}"]) for at in range(count)]
    nodes.append(node("Concat", [f"p{at}" for at in range(count)][:: -1 if is_new else 1], ["y"], axis=1))
    weights = [weight(f"w{at}", 4, 4) for at in range(count)]
    save_onnx(folder / "m.onnx", nodes, [port("x")], [port("y", (1, 4 * count))], weights)


def unrolled_steps(folder, count, is_new):
    """One kernel serves every step, and the last activation is another."""
    nodes = []
    for at in range(count):
        kind = "Sigmoid" if is_new and at == count - 1 else "Tanh"
        nodes += [node("MatMul", [f"x{at}", "w"], [f"p{at}"]), node(kind, [f"p{at}"], [f"x{at + 1}"])]
    save_onnx(folder / "m.onnx", nodes, [port("x0")], [port(f"x{count}")], [weight("w", 4, 4)])


def subgraphs(folder, count, is_new):
    """Branches and local functions in turns, retrained."""
    nodes, functions = [], []
    for at in range(count):
        arms = {
            f"{arm}_branch": helper.make_graph([node(kind, [f"x{at}"], [f"{arm}{at}"])], arm, [], [port(f"{arm}{at}")])
            for arm, kind in (("then", "Relu"), ("else", "Neg"))
        }
        body = [node("MatMul", ["a", "b"], ["c"])]
        functions.append(
            helper.make_function("local", f"F{at}", ["a", "b"], ["c"], body, [helper.make_opsetid("", 17)])
        )
        nodes += [
            node("If", ["flag"], [f"p{at}"], **arms),
            node(f"F{at}", [f"p{at}", f"w{at}"], [f"x{at + 1}"], domain="local"),
        ]
    inputs = [port("x0"), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])]
    weights = [weight(f"w{at}", 4, 4, seed=is_new) for at in range(count)]
    save_onnx(folder / "m.onnx", nodes, inputs, [port(f"x{count}")], weights, functions)


def equal_kernels(folder, count, is_new):
    """A TFLite chain that is one layer longer, whose kernels all have the same values."""
    (folder / "m.tflite").write_bytes(tflite_chain(8, count + is_new))


def broken_tensors(folder, count, is_new):
    """Each has another shape, and holds NaN or only zeros."""
    shapes = {f"layers.{at}.weight": (4 + is_new, 4) for at in range(count)}
    values = [np.full((4 + is_new, 4), fill, "f4") for fill in ((np.nan, 0) if is_new else (1, 2))]
    write_safetensors(folder / "m.safetensors", shapes, lambda at: values[at % 2])


def renamed_tensors(folder, count, is_new):
    """A state dict that the peers' PyTorch saves."""
    code = "import sys, torch; torch.manual_seed(0)\n"
    code += (
        "torch.save({f'{sys.argv[2]}.{at}.weight': torch.randn(4, 4) for at in range(int(sys.argv[3]))}, sys.argv[1])"
    )
    run_once(python(code, folder / "model.pt", "blocks" if is_new else "layers", count))


def _decoder(folder, config, tokens=(), template="{{ messages[0].content }}", rows=8):
    vocabulary = {letter: at for at, letter in enumerate("abcdefgh")}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    added = [{"id": 8 + at, "content": token, "special": True, **flags} for at, token in enumerate(tokens)]
    documents = {
        "config.json": {"model_type": "llama", "vocab_size": rows, "hidden_size": 4, **config},
        "tokenizer.json": {"added_tokens": added, "model": {"type": "BPE", "vocab": vocabulary, "merges": []}},
        "tokenizer_config.json": {"chat_template": template, "added_tokens_decoder": {it["id"]: it for it in added}},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document))
    table = {"model.embed_tokens.weight": (rows, 4)}
    write_safetensors(folder / "model.safetensors", table, lambda at: np.ones((rows, 4), "f4"))


def labels(folder, count, is_new):
    """They are in the opposite order."""
    names = [f"class {at}" for at in range(count)][:: -1 if is_new else 1]
    _decoder(folder, {"id2label": dict(enumerate(names)), "label2id": {name: at for at, name in enumerate(names)}})


def added_tokens(folder, count, is_new):
    """Each has another id, and the template writes a tenth of them."""
    tokens = [f"<|extra_{at}|>" for at in range(count)]
    template = "{{ messages[0].content }}" + "".join(tokens[::10])
    _decoder(folder, {}, tokens[:: -1 if is_new else 1], template, 8 + count)


def settings(folder, count, is_new):
    """Each has another value, as in a config that lists every quantized layer."""
    _decoder(folder, {"quantization": {f"model.layers.{at}": {"bits": 4 + is_new} for at in range(count)}})


def template_tags(folder, count, is_new):
    """The prompt has another end."""
    tags = "".join(f"{{% if messages[0].role == 'r{at}' %}}a{{% endif %}}" for at in range(count))
    _decoder(folder, {}, template=tags + "{{ messages[0].content }}" + "b" * is_new)


def gguf_tokens(folder, count, is_new):
    """They are in the opposite order, beside a tensor for every twenty."""
    writer = gguf.GGUFWriter(folder / "m.gguf", "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"t{at}" for at in range(count)][:: -1 if is_new else 1])
    writer.add_token_scores([-float(at) for at in range(count)])
    writer.add_tensor("token_embd.weight", np.ones((count, 4), "f4"))
    for at in range(count // 20):
        writer.add_tensor(f"blk.{at}.attn_k.weight", np.full((4, 4), 1 + at, "f4"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def features(folder, count, is_new):
    """An XGBoost model has them in the opposite order."""
    document = json.loads((FIXTURES / "tabular/xgboost.json").read_text())
    learner, names = document["learner"], [f"column_{at}" for at in range(count)]
    learner |= {"feature_names": names[:: -1 if is_new else 1], "feature_types": ["float"] * count}
    learner["learner_model_param"]["num_feature"] = str(count)
    (folder / "model.json").write_text(json.dumps(document, separators=(",", ":")))


def _served(folder, name, version=1, output="y"):
    ends = [[port(end, ("batch", 4))] for end in ("x", output)]
    save_onnx(
        folder / f"{name}/{version}/model.onnx", [node("MatMul", ["x", "w"], [output])], *ends, [weight("w", 4, 4)]
    )
    (folder / name / "config.pbtxt").write_text(f'backend: "onnxruntime" {_triton_ports("x", "y")}')


def _triton_ports(*names):
    spec = '{} [{{name: "{}" data_type: TYPE_FP32 dims: [4]}}]'
    return "max_batch_size: 8 " + " ".join(map(spec.format, ("input", "output"), names))


def served_versions(folder, count, is_new):
    """A Triton model gains a version whose output has another name."""
    for version in range(1, count + 1 + is_new):
        _served(folder, "net", version, "y" if version <= count else "z")


def ensemble_steps(folder, count, is_new):
    """Each step of a Triton ensemble is a model of its own, whose output gets another name."""
    for at in range(count):
        _served(folder, f"net{at}", output="z" if is_new else "y")
        if at % 2:
            # Triton takes the tensors of this one from the model.
            (folder / f"net{at}/config.pbtxt").write_text('backend: "onnxruntime" max_batch_size: 8')
    step = '{{model_name: "net{0}" model_version: -1 input_map {{key: "x" value: "t{0}"}} '
    step += 'output_map {{key: "y" value: "t{1}"}}}}'
    steps = ", ".join(step.format(at, at + 1) for at in range(count))
    (folder / "all/1").mkdir(parents=True, exist_ok=True)
    ends = _triton_ports("t0", f"t{count}")
    (folder / "all/config.pbtxt").write_text(f'platform: "ensemble" {ends} ensemble_scheduling {{step [{steps}]}}')


def exports(folder, count, is_new):
    """They lie in one folder with one config, and each has another output."""
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", "hidden_size": 4}))
    for at in range(count):
        nodes = [node("MatMul", ["x", "w"], [name := "z" if is_new else "y"])]
        save_onnx(folder / f"model_{at}.onnx", nodes, [port("x")], [port(name)], [weight("w", 4, 4, seed=at)])


def bundle_members(folder, count, is_new):
    """One is a model, which grows."""
    with zipfile.ZipFile(folder / "m.task", "w") as archive:
        archive.write(FIXTURES / f"core/kws{'_wider' * is_new}.tflite", "kws.tflite")
        for at in range(count):
            archive.writestr(f"assets/{at // 100}/{at}.txt", "a")


# Each shape with a usual count, and whether it is a single model.
SHAPES = {
    residual_blocks: (200, True),
    ports: (200, True),
    branches: (500, True),
    unrolled_steps: (500, True),
    subgraphs: (100, True),
    equal_kernels: (300, True),
    broken_tensors: (1000, True),
    renamed_tensors: (1000, True),
    labels: (5000, True),
    added_tokens: (2000, True),
    settings: (1000, True),
    template_tags: (500, True),
    gguf_tokens: (10_000, True),
    features: (5000, True),
    served_versions: (20, False),
    ensemble_steps: (20, False),
    exports: (20, False),
    bundle_members: (2000, True),
}
