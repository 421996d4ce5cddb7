import flatbuffers
import numpy as np
import pytest
from flatbuffers import flexbuffers

from modelgate.analysis.weights import values
from modelgate.core.errors import ReadError
from tests.support import FIXTURES, read, write

CORE = FIXTURES / "core"
FLOAT32, INT4 = 0, 17


def build(tensors, buffers, code=None, op_inputs=(0,), root_extras=None, op_extras=None):
    """A one-operator file from tables given as {slot: value}. A scalar is (type, value)."""
    builder = flatbuffers.Builder()

    def add(value):
        if isinstance(value, dict):
            offsets = {slot: add(item) for slot, item in value.items() if not isinstance(item, tuple)}
            builder.StartObject(max(value, default=0) + 1)
            for slot, item in value.items():
                if slot in offsets:
                    builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
                else:
                    getattr(builder, f"Prepend{item[0]}Slot")(slot, item[1], None)
            return builder.EndObject()
        if isinstance(value, list):
            offsets = [add(item) for item in value]
            builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()
        return builder.CreateNumpyVector(value) if isinstance(value, np.ndarray) else builder.CreateString(value)

    subgraph = {0: tensors, 3: [{1: np.array(op_inputs, "int32"), **(op_extras or {})}]}
    root = {0: ("Uint32", 3), 1: [code or {}], 2: [subgraph], 4: [{}, *buffers], **(root_extras or {})}
    builder.Finish(add(root), b"TFL3")
    return bytes(builder.Output())


def tensor(name, shape, kind=FLOAT32, buffer=1, more=None):
    return {0: np.array(shape, "int32"), 1: ("Int8", kind), 2: ("Uint32", buffer), 3: name, **(more or {})}


def test_the_interface_has_keys_dynamic_sizes_and_quantization():
    (audio,) = read(CORE / "kws.tflite").inputs
    assert audio[:4] == ("serving_default_audio:0", "int8", (None, 12, 10, 1), "audio")
    assert 0 < audio.scale < 0.1


def test_a_signature_chooses_its_subgraph():
    model = read(CORE / "signatures.tflite", signature="repeat")
    assert sorted(port.key for port in model.inputs) == ["steps", "x"]
    (loop,) = (op for op in model.entry.ops if op.type == "WHILE")
    assert any(op.type == "FULLY_CONNECTED" for name in loop.calls for op in model.graphs[name].ops)
    assert model.op_counts["FlexErf"] == 1 and not model.custom_types


def test_options_are_decoded_by_name():
    attributes = read(CORE / "kws.tflite").main.ops[0].attributes
    assert (attributes["padding"], attributes["stride_w"], attributes["fused_activation_function"]) == (
        "VALID",
        2,
        "RELU",
    )


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ({0: ("Int8", 3)}, "CONV_2D"),
        ({3: ("Int32", 3)}, "CONV_2D"),
        ({0: ("Int8", 127), 3: ("Int32", 132)}, "CONV_3D"),
        ({0: ("Int8", 127), 3: ("Int32", 999)}, "BUILTIN_999"),
        ({0: ("Int8", 32), 1: "MyOp"}, "MyOp"),
    ],
)
def test_old_new_and_custom_operator_codes(project, code, name):
    assert read(write("m.tflite", build([tensor("x", [1], buffer=0)], [], code))).op_counts == {name: 1}


def test_the_options_of_the_runtimes_own_custom_operators_are_decoded(project):
    options = {5: bytes(flexbuffers.Dumps({"window_size": 480, "stride": 160}))}
    content = build([tensor("x", [1], buffer=0)], [], {0: ("Int8", 32), 1: "AudioSpectrogram"}, op_extras=options)
    attributes = read(write("m.tflite", content)).main.ops[0].attributes
    assert (attributes["window_size"], attributes["stride"]) == (480, 160)


def test_a_shared_buffer_counts_once_and_a_sparse_one_as_stored(project):
    tensors = [
        tensor("a", [2]),
        tensor("b", [2]),
        tensor("thin", [10], buffer=2, more={6: {}}),
        tensor("odd", [5], INT4, 3),
    ]
    weights = read(write("m.tflite", build(tensors, [{0: bytes(8)}, {0: bytes(12)}, {0: bytes(3)}]))).weights
    assert [(w.name, w.aliases, w.params, w.bytes) for w in weights] == [
        ("a", ("b",), 2, 8),
        ("thin", (), 10, 12),
        ("odd", (), 5, 3),
    ]


def test_buffers_by_offset_are_read_and_their_truncation_is_found(project):
    head = build([tensor("w", [2])], [{1: ("Uint64", 1000), 2: ("Uint64", 8)}]).ljust(1000, b"\0")
    content = head + np.array([1.5, -2], "float32").tobytes()
    assert values.load(read(write("m.tflite", content)).weights[0]).tolist() == [1.5, -2]
    with pytest.raises(ReadError, match="needs bytes 1,000 to 1,008, but the file has 1,007"):
        read(write("m.tflite", content[:-1]))


def test_external_buffers_belong_to_the_model(project):
    write("weights.bin", np.array([0, 7], "float32").tobytes())
    extras = {8: [{0: "weights.bin"}], 9: [{0: ("Uint32", 5), 2: ("Uint64", 4), 3: ("Uint64", 4)}]}
    model = read(
        write("m.tflite", build([tensor("w", [1], buffer=0, more={10: ("Uint32", 5)})], [], root_extras=extras))
    )
    assert (list(model.files), values.load(model.weights[0]).tolist()) == (["m.tflite", "weights.bin"], [7])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (build([tensor("w", [4])], [{0: bytes(8)}]), "needs 16 bytes, but its buffer has 8"),
        (build([tensor("w", [1], buffer=9)], []), "uses buffer 9"),
        (build([tensor("x", [1], buffer=0)], [], op_inputs=[4]), "refers to tensor 4"),
    ],
    ids=["short buffer", "no such buffer", "dangling input"],
)
def test_damage_is_named(project, content, cause):
    with pytest.raises(ReadError, match=cause):
        read(write("m.tflite", content))
