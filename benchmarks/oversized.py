"""A file past each limit of docs/limits.md, made so that as much as possible is read before the limit shows.

A case writes its files in the current folder, and returns the arguments of the command to run.
"""

import io
import json
import struct
import zipfile
from pathlib import Path

from modelgate.core import limits
from modelgate.core.results import parsing
from modelgate.formats.common.protobuf.wire import encode_field as field
from modelgate.formats.common.protobuf.wire import encode_varint as varint

MIB = 2**20
ONNX_VERSIONS = b"\x08\x08" + field(8, b"\x10\x11")
PLACEHOLDER = field(1, field(1, b"x") + field(2, b"Placeholder"))
PICKLE = b"\x80\x02ctorch\nSize\n"
IR = b'<?xml version="1.0"?><net name="n" version="11"><layers>'


def capped(command):
    return ["sh", "-c", f'ulimit -d {10**9 // 1024} && exec "$@"', "sh", *command]


def write(name, content, zeros=0):
    """The zeros at its end take no disk."""
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    with open(name, "wb") as stream:
        stream.truncate(stream.write(content) + zeros)
    return name


def model(name, content, zeros=0):
    return ["inspect", write(name, content, zeros)]


def zipped(members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", compression, compresslevel=1) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def wrapped(content, times, wrap):
    for _ in range(times):
        content = wrap(content)
    return content


def onnx(graph):
    return model("m.onnx", ONNX_VERSIONS + field(7, graph))


def branch(graph):
    return field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))


def splits(outputs):
    attribute = field(5, field(1, b"num_split") + field(2, b"\x18" + varint(outputs)))
    return model(
        "m.pb", b"".join(field(1, field(1, b"s%d" % at) + field(2, b"Split") + attribute) for at in range(100))
    )


def safetensors(header, name="m.safetensors", zeros=0):
    return model(name, struct.pack("<Q", len(header) + zeros) + header, zeros)


def gguf(tensors, keys, rest=b"", zeros=0):
    return model("m.gguf", b"GGUF" + struct.pack("<IQQ", 3, tensors, keys) + rest, zeros)


def gguf_key(kind, count, zeros):
    return gguf(0, 1, struct.pack("<Q1sIIQ", 1, b"a", 9, kind, count), zeros)


def tflite(subgraphs):
    """A root table that has only the list of subgraphs."""
    head = struct.pack("<I4s5H2xiII", 20, b"TFL3", 10, 8, 0, 0, 4, 12, 4, subgraphs)
    return model("m.tflite", head, 4 * subgraphs)


def exported(nodes):
    program = b'{"graph_module":{"graph":{"nodes":[' + b"{}," * nodes + b"{}]}}}"
    settings = {f"m/data/{kind}/model_{kind}_config.json": '{"config":{}}' for kind in ("weights", "constants")}
    return model("m.pt2", zipped({"m/archive_format": "pt2", "m/models/model.json": program, **settings}))


def core_ml_program(block):
    function = field(2, b"a") + field(3, field(1, b"a") + field(2, block))
    program = field(2, field(1, b"main") + field(2, function))
    return model("m.mlmodel", b"\x08\x06" + field(2, b"") + field(502, program))


def c_source():
    numbers = ",".join(map(str, b"\x14\0\0\0TFL3" + bytes(10**6)))
    write("model.cc", b"char m[] = {" + numbers.encode(), limits.SOURCE_BYTES)
    return ["check"]


def tracked(content, zeros=0):
    write(".dvc/config", b"")
    write("m.onnx.dvc", content, zeros)
    return ["check"]


def core_ml(network):
    return model("m.mlmodel", b"\x08\x04" + field(2, b"") + field(500, network))


def hdf5(change):
    import h5py

    with h5py.File("m.weights.h5", "w") as file:
        file.attrs["keras_version"] = "3"
        file.create_group("vars/" + "a/" * (limits.NESTING_DEPTH + 1) * (change is bytes))
    return model("m.weights.h5", change(Path("m.weights.h5").read_bytes()))


def without_heap(content):
    """The HDF5 library loops on it."""
    heap = content.index(b"GCOL")
    return content[: heap + 16] + bytes(48) + content[heap + 64 :]


def deep_saved_model():
    write("m/variables/" + "a/" * (limits.NESTING_DEPTH + 1) + "b", b"")
    write("m/saved_model.pb", b"\x08\x01" + field(2, field(2, PLACEHOLDER)))
    return ["inspect", "m"]


def companion(content, zeros=0):
    safetensors(b'{"w":{"dtype":"F32","shape":[0],"data_offsets":[0,0]}}', "model.safetensors")
    write("tokenizer.json", content, zeros)
    write("config.json", b'{"model_type":"llama","vocab_size":1}')
    return ["check", "--strict", "model.safetensors"]


def config(content, zeros=0):
    return ["check", "--config", write("m.yaml", content, zeros)]


def packs(count, last):
    for at in range(count):
        write(f"m{at}.yaml", b"extends: [./m%d.yaml]" % (at + 1))
    write(f"m{count}.yaml", last)
    return ["check", "--config", "m0.yaml"]


def report(content, zeros=0):
    return ["report", write("m.json", content, zeros)]


def baseline(content, zeros=0):
    return ["check", "--baseline", write("m.json", content, zeros)]


def trace(content, zeros=0):
    return ["profile", write("g.pb", PLACEHOLDER), "--trace", write("m.trace", content, zeros)]


def listed(item, count):
    return b'{"a":[' + (item + b",") * count + b"0]}"


ALIASES = b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [%b]\n" % (n + 1, n + 1, b"*a%d," % n * 9) for n in range(20))
# Each with what its message says.
CASES = {
    "ONNX, bytes": (lambda: onnx(field(1, field(3, bytes(1000))) * 270_000), "bytes besides its weights"),
    "ONNX, fields": (lambda: onnx(field(1, b"") * 20_000_000), "operators and tensors"),
    "ONNX, memory": (lambda: onnx(field(1, field(5, b"") * 500) * 100_000), "memory"),
    "ONNX, operators": (lambda: onnx(field(1, field(4, b"Relu")) * (limits.OPERATORS + 1)), "operators"),
    "ONNX, tensors": (lambda: onnx(field(5, b"") * (limits.TENSORS + 1)), "tensors"),
    "ONNX, dimensions": (lambda: onnx(field(5, field(1, b"\1" * 10**6) + b"\x10\x01")), "dimensions"),
    "ONNX, nesting": (lambda: onnx(wrapped(b"", 2000, branch)), "nesting"),
    "TensorFlow, operators": (lambda: model("m.pb", PLACEHOLDER * (limits.OPERATORS + 1)), "operators"),
    "TensorFlow, outputs": (lambda: splits(2**40), "outputs"),
    "TensorFlow, tensors": (lambda: splits(limits.OUTPUTS), "tensors"),
    "text graph, bytes": (lambda: model("m.pbtxt", b'node{op:"A"}' * 1000, limits.STRUCTURE_BYTES), "bytes"),
    "text graph, operators": (lambda: model("m.pbtxt", b'node{op:"A"}' * (limits.OPERATORS + 1)), "operators"),
    "text graph, nesting": (lambda: model("m.pbtxt", b'node { op: "A" } ' + b"a {" * 100_000), "does not parse"),
    "SavedModel, nesting": (deep_saved_model, "levels of folders"),
    "safetensors, bytes": (lambda: safetensors(b'{"', zeros=limits.JSON_BYTES), "bytes of header"),
    "safetensors, lists": (lambda: safetensors(listed(b"[]", 33_000_000)), "lists and objects"),
    "safetensors, values": (lambda: safetensors(listed(b"0", 49_000_000)), "values"),
    "safetensors, nesting": (lambda: safetensors(b'{"a":' + b"[" * 10**6), "header"),
    "shard index, bytes": (
        lambda: model("m.safetensors.index.json", b'{"weight_map":{', limits.JSON_BYTES),
        "bytes of index",
    ),
    "Keras config, values": (
        lambda: model("m.keras", zipped({"metadata.json": "{}", "config.json": listed(b"0", limits.JSON_VALUES)})),
        "values",
    ),
    "HDF5, nesting": (lambda: hdf5(bytes), "deeper"),
    "HDF5, seconds": (lambda: hdf5(without_heap), "HDF5"),
    "GGUF, bytes": (lambda: gguf_key(0, limits.STRUCTURE_BYTES, limits.STRUCTURE_BYTES), "bytes of header"),
    "GGUF, texts": (lambda: gguf_key(8, 30_000_000, 240_000_000), "texts"),
    "GGUF, tensors": (lambda: gguf(2**50, 0), "tensors"),
    "TFLite, items": (lambda: tflite(limits.TENSORS + 1), "items in one list"),
    "torch.export, operators": (lambda: exported(limits.OPERATORS), "operators"),
    "pickle, bytes": (
        lambda: model("m.pt", zipped({"model/data.pkl": b"\x80\x02" + b"N0" * 2**26}, zipfile.ZIP_DEFLATED)),
        "limit",
    ),
    "pickle, opcodes": (lambda: model("m.pt", PICKLE + b"]" * 10**7), "opcodes"),
    "pickle, nesting": (
        lambda: model("m.pt", zipped({"m/data.pkl": PICKLE + b"]" * 10**5 + b"a" * 99_999 + b"."})),
        "nested deeper",
    ),
    "archive, unpacked": (
        lambda: model("m.task", zipped({"a.tflite": bytes(512 * MIB)}, zipfile.ZIP_DEFLATED)),
        "once unpacked",
    ),
    "archive, members": (
        lambda: model("m.task", zipped(dict.fromkeys(map(str, range(limits.ARCHIVE_MEMBERS + 1)), b""))),
        "members",
    ),
    "archive, nesting": (
        lambda: model("m.task", wrapped(zipped({}), limits.ARCHIVE_DEPTH + 2, lambda inner: zipped({"a.task": inner}))),
        "levels of archives",
    ),
    "C source, bytes": (c_source, "bytes of source"),
    "OpenVINO, bytes": (lambda: model("m.xml", IR, limits.STRUCTURE_BYTES), "bytes of XML"),
    "OpenVINO, elements": (lambda: model("m.xml", IR + b'<a b="c"/>' * (limits.XML_ELEMENTS + 1)), "elements"),
    "OpenVINO, operators": (
        lambda: model("m.xml", IR + b"<layer/>" * (limits.OPERATORS + 1) + b"</layers></net>"),
        "operators",
    ),
    "Core ML, fields": (lambda: core_ml(field(1, b"") * limits.PROTOBUF_FIELDS), "fields"),
    "Core ML, layers": (lambda: core_ml(field(1, field(130, b"")) * (limits.NETWORK_LAYERS + 1)), "layers"),
    "Core ML, operators": (lambda: core_ml_program(field(3, b"") * (limits.OPERATORS + 1)), "operators"),
    "Core ML, nesting": (
        lambda: core_ml(wrapped(b"", 200, lambda inner: field(1, field(605, field(1, inner))))),
        "nest",
    ),
    "companion, bytes": (lambda: companion(b"{", limits.COMPANION_BYTES), "bytes"),
    "companion, values": (lambda: companion(listed(b"0", 60_000_000)), "values"),
    "config, bytes": (lambda: config(b"a", limits.CONFIG_BYTES), "limit"),
    "config, values": (lambda: config(b"exclude: [" + b"a," * 2_000_000 + b"]"), "limit"),
    "config, aliases": (lambda: config(ALIASES), "limit"),
    "config, nesting": (lambda: config(b"a: " + b"[" * 100 + b"]" * 100), "limit"),
    "config, packs": (lambda: packs(limits.CONFIG_DEPTH + 2, b""), "extends"),
    "config, cycle": (lambda: packs(3, b"extends: [./m0.yaml]"), "extends"),
    "DVC, bytes": (lambda: tracked(b"outs:", limits.DVC_POINTER_BYTES), "limit"),
    "DVC, aliases": (lambda: tracked(ALIASES), "limit"),
    "report, bytes": (lambda: report(b"{", parsing.MOST_BYTES), "limit"),
    "report, lists": (lambda: report(listed(b"[]", 22_000_000)), "lists and objects"),
    "report, values": (lambda: report(listed(b"0", 33_000_000)), "values"),
    "report, models": (lambda: report(json.dumps({"models": [{}] * (parsing.MOST_MODELS + 1)}).encode()), "models"),
    "report, nesting": (lambda: report(b"[" * 10**5), "nested"),
    "baseline, bytes": (lambda: baseline(b"{", parsing.MOST_BYTES), "64 MiB"),
    "baseline, values": (lambda: baseline(listed(b"0", 33_000_000)), "values"),
    "trace, bytes": (lambda: trace(b"", limits.STRUCTURE_BYTES + 1), "limit"),
    "trace, records": (lambda: trace(field(1, field(1, field(2, b"") * (limits.OPERATORS + 1)))), "records"),
    "trace, memory": (lambda: trace(field(1, field(1, field(2, b"") * 100_000_000))), "m.trace: what it describes"),
}
