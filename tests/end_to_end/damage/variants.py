"""What the fixtures lack for a test of cuts: other names, more after the graph, and models that are not read."""

import bz2
import gzip
import pickle
import zlib

import onnx

from modelgate.formats.common.protobuf.wire import encode_field as field
from modelgate.formats.tensorflow.sniff import TABLE_MAGIC
from tests.end_to_end.damage.specimens import Specimen, alone, fixture, fixtures
from tests.formats.tflite.test_model import build, tensor
from tests.support import zipped

VALUES = bytes(range(256)) * 9
# Under these, nothing but the content says that it is a model.
SHARED_NAMES = {
    "a.pb": "core/mlp.onnx",
    "a.bin": "compute/flex.tflite",
    "a.lite": "compute/flex.tflite",
    "a.sft": "weights/plain.safetensors",
    "b.bin": "lints/plain.pt",
    "a.pth.tar": "lints/plain.pt",
    "a.pt": "apps/branch.pt2",
}


def _onnx_with_a_function():
    return onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["own": 1, "": 17], metadata_props: ["a": "b"]>
        g (float[2] x) => (float[2] z) { y = Relu(x) z = own.Twice(y) }
        <domain: "own", opset_import: ["": 17]> Twice (a) => (b) { b = Add(a, a) }
    """).SerializeToString()


def read_ones():
    yield from (alone("renamed", name, fixture(original)) for name, original in SHARED_NAMES.items())
    yield alone("onnx", "function.onnx", _onnx_with_a_function())
    yield alone("graphdef", "functional.pb", gzip.decompress(fixture("loops/functional.pb.gz")))
    packed = fixture("compute/flex.tflite") + zipped({"labels.txt": "a\nb\n"})
    yield alone("packed", "packed.tflite", packed)
    yield alone("bundle", "packed.task", zipped({"a.tflite": packed, "b.tflite": packed}))
    outside = {8: [{0: "w.bin"}], 9: [{0: ("Uint32", 5), 3: ("Uint64", len(VALUES))}]}
    model = build([tensor("w", [len(VALUES) // 4], buffer=0, more={10: ("Uint32", 5)})], [], root_extras=outside)
    yield Specimen("tflite", "outside.tflite", "w.bin", {"outside.tflite": model, "w.bin": VALUES})
    saved = next(each for each in fixtures() if each.model == "lints/served")
    name = "lints/served/keras_metadata.pb"
    yield saved._replace(file=name, files=saved.files | {name: field(1, field(3, b"root") + field(5, b"{}")) * 2})


def unread_ones():
    """Those whose container can tell."""
    forest = b"\x80\x02csklearn.tree\nTree\n)\x81" + pickle.dumps(VALUES, 3)[2:-1] + b"b."
    files = {
        "a.package": zipped({"a/.data/0.storage": VALUES, "a/.data/extern_modules": ""}),
        "a.pt2": zipped({"a/archive_format": "pt2", "a/data/aotinductor/model/kernel.so": VALUES}),
        "a.dlc": zipped({"model": VALUES}),
        "a.ckpt-5": b"\0\0\x18\n\x16\n" + VALUES + TABLE_MAGIC,
        "a.caffemodel": field(1, b"net") + field(100, field(1, b"conv") + field(7, VALUES)),
        "a.pdmodel": field(1, b"\x08\0\x10\x01" + field(3, VALUES)),
        "a.pkl": forest,
        "a.joblib": zlib.compress(forest),
        "a.joblib.bz2": bz2.compress(forest),
    }
    return (alone("opaque", name, content) for name, content in files.items())
