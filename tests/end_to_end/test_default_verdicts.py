"""With no config, what is broken or breaks its callers fails, and what is harmless passes."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from modelgate.sources.files import LocalFile
from tests.analysis.compare.models import network, safetensors, values
from tests.gate.repos import commit
from tests.releases.hub import folders
from tests.rules.linting import onnx_file, parse, save
from tests.support import FIXTURES, c_array, copy, read, write

pytestmark = pytest.mark.usefixtures("repo")
INF = np.float32("inf")


def verdict(done):
    return [(each["rule"], each["severity"]) for each in done.findings]


def layers(zero=(), count=30):
    return {f"l{at}.weight": values(at, 4, 4) * (at not in zero) for at in range(count)}


@pytest.mark.parametrize(
    ("tensors", "expected"),
    [
        (layers(), []),
        (layers(zero=[3]), []),
        (layers(zero=[3, 4]), []),
        (layers(zero=[3, 5, 7]), []),
        (layers(zero=[3, 4, 5]), ["3 kernels in a row are zero, from l3.weight to l5.weight"]),
        (layers(zero=[2, 3], count=4), ["2 kernels in a row are zero, from l2.weight to l3.weight"]),
        (layers(zero=range(30)) | {"norm.weight": values(0, 4)}, ["every kernel is zero (l0.weight and 29 more)"]),
        ({name: np.zeros((2, 2), "f") for name in "ab"}, ["every kernel is zero (a and 1 more)"]),
        (layers() | {f"l{at}.k_cache": np.zeros((4, 4), "f") for at in range(5)}, []),
        (layers() | {f"l{at}.lora_B.weight": np.zeros((4, 4), "f") for at in range(5)}, []),
    ],
)
def test_empty_weights(check, tensors, expected):
    safetensors("m.safetensors", tensors)
    assert [each["message"] for each in check().findings] == expected


@pytest.mark.parametrize(
    ("body", "weight", "severity"),
    [
        ("y = Max(x, w)", [-INF, 0.5], None),
        ("y = Min(x, w)", [INF, 6], None),
        ("c = Less(x, x) y = Where(c, w, x)", np.nan, None),
        ("y = Add(x, w)", -INF, None),
        ("y = Mul(x, w)", -INF, "warning"),
        ("a = Add(x, w) y = Softmax(a)", [1, -INF], "warning"),
        ("y = Add(x, w)", [1, -INF], "error"),
        ("y = Mul(x, w)", np.nan, "error"),
        ("y = MatMul(x, w)", [[0, -INF], [0, 0]], "error"),
    ],
)
def test_what_takes_an_infinity_tells_whether_it_is_meant(check, body, weight, severity):
    onnx_file(f"(float[2] x) => (float[2] y) {{ {body} }}", w=np.float32(weight))
    assert verdict(check()) == ([("non-finite-weights", severity)] if severity else [])


@pytest.mark.parametrize(
    ("graph", "says"),
    [
        ("(float[2] x, float16[2] h) => (float[2] y) { y = Add(x, h) }", "different types, float32 and float16"),
        ("(float[2] x) => (float[2] y) { h = Cast<to=10>(x) r = Relu(h) y = Mul(x, r) }", "float32 and float16"),
        ("(float16[2] x) => (float[2] y) { y = Relu(x) }", "gives float16, but the file declares"),
        ("(int64[2] x) => (int64[2] y) { y = Sigmoid(x) }", "does not take int64"),
        ("(float[2] x) => (float[2] y) { y = Relu<axes=[0]>(x) }", "has the attribute axes"),
        ("(float[2] x) => (float[2] y) { a = Add(x, b) b = Relu(a) y = Relu(b) }", "the graph has a cycle"),
        ("(float[2] x) => (float[2] y) { y = Relu(x) y = Tanh(x) }", "whose name is taken"),
    ],
)
def test_what_onnx_runtime_refuses_fails(check, graph, says):
    path = onnx_file(graph)
    done = check()
    assert done.code == 1 and any(says in each["message"] for each in done.findings)
    onnxruntime = pytest.importorskip("onnxruntime")
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime.InferenceSession(path)


def test_an_operator_that_only_onnx_runtime_has_at_this_opset_is_a_warning(check):
    onnx_file("(float[2] x) => (float[2] y) { y = LayerNormalization(x, w) }", '"": 14', w=np.ones(2, "f"))
    assert verdict(check()) == [("invalid-graph", "warning")]


@pytest.mark.parametrize(("kind", "code"), [("DT_FLOAT", 0), ("DT_HALF", 1)])
def test_tensorflow_operands_have_the_type_that_their_operator_states(check, kind, code):
    node = "node {{ name: '{}' op: '{}' {} attr {{ key: '{}' value {{ type: {} }} }} }}\n".format
    inputs = node("a", "Placeholder", "", "dtype", "DT_FLOAT") + node("b", "Placeholder", "", "dtype", kind)
    write("g.pbtxt", inputs + node("sum", "AddV2", "input: 'a' input: 'b'", "T", "DT_FLOAT"))
    assert check("g.pbtxt").code == code


def test_a_python_callback_in_a_saved_model_fails(check):
    assert ("invalid-graph", "error") in verdict(check(copy("lints/careless", "m")))


@pytest.mark.parametrize(("path", "is_custom"), [("m.tflite", True), ("m.cc", False)])
def test_the_signal_kernels_are_stock_in_firmware(check, path, is_custom):
    from ai_edge_litert import schema_py_generated as schema
    from flatbuffers import Builder

    model = schema.ModelT.InitFromPackedBuf((FIXTURES / "core/kws.tflite").read_bytes(), 0)
    code = model.operatorCodes[-1]
    code.builtinCode, code.deprecatedBuiltinCode, code.customCode = 32, 32, "SignalWindow"
    builder = Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    write(path, bytes(builder.Output()) if is_custom else c_array(bytes(builder.Output())))
    assert verdict(check()) == [("custom-ops", "warning")] * is_custom


def support_vectors(count):
    values = {"coefficients": [1.0] * count, "rho": [0.0], "support_vectors": [count / 7] * count}
    machine = helper.make_node("SVMRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_supports=count, **values)
    ports = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1])] for name in "xy"]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(helper.make_graph([machine], "g", *ports), opset_imports=opsets)


def test_a_large_machine_is_one_operator_whose_hidden_weights_are_skipped_and_said(check, run):
    save(support_vectors(450_000))
    done = check()
    assert (done.code, done.findings, done.models["model.onnx"]["metrics"]["ops"]) == (0, [], 1)
    assert "skipped non-finite-weights, empty-weights: not all weights can be read" in run("check").out


def test_a_rule_that_the_config_sets_is_unchecked_where_the_default_skips(check):
    save(support_vectors(3))
    write("modelgate.yaml", "rules: {non-finite-weights: error}")
    assert check().rules == [("non-finite-weights", "error", "unchecked")]


def test_what_is_not_decoded_is_digested_and_never_called_the_same(check):
    model = support_vectors(3)
    save(model)
    commit()
    check("--save-baseline", "../b.json")
    model.graph.node[0].attribute[-1].floats[0] = 9
    save(model)
    for base in (("--base", "HEAD"), ("--baseline", "../b.json")):
        diff = check(*base).models["model.onnx"]["diff"]
        assert diff["values_changed"] and diff["summary"].startswith("a difference in the attributes of")


def test_a_constant_in_an_attribute_is_compared(run):
    for factor in (2, 3):
        body = f"s = Shape(x) c = ConstantOfShape<value=float[1]{{{factor}}}>(s) y = Mul(x, c)"
        graph = f"(float[2] x) => (float[2] y) {{ {body} }}"
        write(f"{factor}.onnx", parse(graph).SerializeToString())
    assert "a difference in constants in attributes" in run("diff", "2.onnx", "3.onnx").out


@pytest.fixture
def bytes_read(monkeypatch):
    """Counts the bytes of values that are taken from each file on disk."""
    counts, chunks = {}, LocalFile.chunks

    def counted(file, offset, length, *rest):
        for chunk in chunks(file, offset, length, *rest):
            counts[file.local_path()] = counts.get(file.local_path(), 0) + len(chunk)
            yield chunk

    monkeypatch.setattr(LocalFile, "chunks", counted)
    return counts


def test_values_are_read_once_for_all_rules_and_the_comparison_and_not_at_all_if_unchanged(check, bytes_read):
    network("m.onnx", (512, 512, 512))
    commit("extends: [strict]")
    assert check("--base", "HEAD").code == 0 and not bytes_read
    size = os.path.getsize(network("m.onnx", (512, 512, 512), seeds="ab"))
    assert "unrelated values" in check("--base", "HEAD").models["m.onnx"]["diff"]["values_summary"]
    assert len(bytes_read) == 2 and all(0.99 * size < count < 1.02 * size for count in bytes_read.values())


def test_a_size_check_skips_the_weights(check, bytes_read):
    network("m.onnx", (512, 512))
    write("modelgate.yaml", "extends: []\nrules: {max-params: 1M}")
    assert check().code == 0 and not bytes_read


def damage(path, weight_of):
    """Flips one bit of a weight's values, wherever they lie in the file."""
    content = b"".join(max(read(weight_of).weights, key=lambda each: each.bytes).values.read(2**20))
    stored = Path(path).read_bytes()
    write(path, stored.replace(content, bytes([content[0] ^ 1]) + content[1:]))


@pytest.mark.parametrize(
    ("fixture", "inside"),
    [("weights/state.pt", ""), ("weights/net.keras", ""), ("core/ranker", "/variables/variables.data-00000-of-00001")],
)
def test_a_checksum_that_does_not_match_fails(check, fixture, inside):
    path = str(copy(fixture, fixture))
    assert check().code == 0
    damage(path + inside, path)
    done = check()
    assert done.code == 2 and "does not match its checksum" in done.models[path]["error"]


def test_a_stored_member_of_an_app_is_verified(check):
    with zipfile.ZipFile("app.apk", "w") as app:
        app.write(FIXTURES / "core/kws.tflite", "assets/m.tflite")
    damage("app.apk", FIXTURES / "core/kws.tflite")
    assert "does not match its checksum" in check("app.apk").models["app.apk/assets/m.tflite"]["error"]


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        ({"batch": 1}, {}, None),
        ({}, {"tap": "last"}, None),
        ({}, {"seeds": "ab", "widths": (8, 9, 4)}, None),
        ({}, {"batch": 1}, "error"),
        ({}, {"tap": "first"}, "error"),
        ({"tap": "last"}, {}, "error"),
        ({}, {"output": "z"}, "error"),
        ({}, {"widths": (8, 6, 5)}, "error"),
    ],
)
def test_only_what_breaks_an_old_call_fails(check, old, new, severity):
    network("m.onnx", **old)
    commit()
    network("m.onnx", **new)
    assert verdict(check("--base", "HEAD")) == ([("interface-change", severity)] if severity else [])
    assert check("m.onnx", command="hook").code == 0


def decoder(tensors, **config):
    folders.save_json("config.json", folders.CONFIG | config)
    safetensors(folders.MODEL, tensors)


WEIGHTS = {name: values(name, *shape) for name, shape in folders.SHAPES.items()}
TABLE, HEAD = "model.embed_tokens.weight", "lm_head.weight"
HEADLESS = {name: array for name, array in WEIGHTS.items() if name != HEAD}
TIED = {"tie_word_embeddings": True}


@pytest.mark.parametrize(
    ("old", "new", "config", "severity"),
    [
        (WEIGHTS, {name: array.astype("f2") for name, array in WEIGHTS.items()}, {"dtype": "float16"}, None),
        (WEIGHTS | {HEAD: WEIGHTS[TABLE]}, HEADLESS, TIED, None),
        (WEIGHTS | {"model.position_ids": values(0, 1, 64)}, WEIGHTS, {}, None),
        (WEIGHTS, WEIGHTS | {name: values(name, 11, 8) for name in (TABLE, HEAD)}, {"vocab_size": 11}, None),
        (WEIGHTS, {k: v for k, v in WEIGHTS.items() if ".1." not in k}, {"num_hidden_layers": 1}, "warning"),
        (WEIGHTS, HEADLESS, TIED, "error"),
        (WEIGHTS, WEIGHTS | {name: values(name, 9, 8) for name in (TABLE, HEAD)}, {"vocab_size": 9}, "warning"),
        (WEIGHTS | {"model.norm.weight": values(0, 8)}, WEIGHTS, {"transformers_version": "9"}, "error"),
    ],
)
def test_only_what_breaks_an_old_loader_fails(check, old, new, config, severity):
    decoder(old)
    commit()
    decoder(new, **config)
    expected = [("interface-change", severity)] if severity else []
    # The depth is a setting too, which changed along with the weights.
    assert verdict(check("--base", "HEAD")) == expected + [("function-change", "warning")] * (
        "num_hidden_layers" in config
    )


def test_a_dropped_buffer_is_no_layer_and_a_weights_file_has_no_graph(check):
    decoder(WEIGHTS | {"model.position_ids": values(0, 1, 64)})
    commit()
    decoder(WEIGHTS)
    diff = check("--base", "HEAD").models[folders.MODEL]["diff"]
    assert diff["summary"] == "1 buffer removed (model.position_ids)"
    rest = diff["attribution"][0]["rows"][-1]
    header = os.path.getsize(folders.MODEL) - sum(array.nbytes for array in WEIGHTS.values())
    assert (rest["name"], rest["new"]) == ("headers and metadata", header)


@pytest.mark.parametrize(("stated", "code"), [(8, 0), (4, 1)])
def test_another_lora_rank_passes_if_the_config_states_it(check, stated, code):
    def adapter(rank, stated):
        write("adapter_config.json", json.dumps({"peft_type": "LORA", "r": stated}))
        safetensors(
            "adapter_model.safetensors",
            {
                "base_model.model.q.lora_A.weight": values(0, rank, 16),
                "base_model.model.q.lora_B.weight": values(1, 16, rank),
            },
        )

    adapter(4, 4)
    commit()
    adapter(8, stated)
    assert check("--base", "HEAD").code == code


def test_a_removed_model_fails_unless_its_loader_takes_the_copy_that_stays(check):
    decoder(WEIGHTS)
    copy("weights/state.pt", "llm/pytorch_model.bin")
    network("other.onnx")
    commit()
    os.remove("llm/pytorch_model.bin")
    assert check("--base", "HEAD").findings == []
    os.remove("other.onnx")
    assert verdict(check("--base", "HEAD")) == [("interface-change", "error")]


def test_a_template_that_moved_into_the_tokenizers_config_is_not_lost(check):
    decoder(WEIGHTS)
    write("llm/chat_template.jinja", "{{ messages }}")
    commit()
    os.remove("llm/chat_template.jinja")
    assert check("--base", "HEAD").code == 1
    folders.save_json("tokenizer_config.json", {"chat_template": "{{ messages }}"})
    assert check("--base", "HEAD").findings == []


def test_init_says_what_is_broken_and_does_not_ignore_it(run):
    safetensors("m.safetensors", {"l.weight": np.float32([[1, np.nan]])})
    done = run("init")
    assert done.code == 1 and "m.safetensors is broken, and will fail non-finite-weights: l.weight" in done.err
    assert "ignore" not in Path("modelgate.yaml").read_text() and run("check").code == 1
