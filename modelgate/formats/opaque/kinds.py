"""The one table of what is recognised and not read. A format that gains a reader loses its row."""

import re
from typing import NamedTuple

from modelgate.formats.tensorflow.sniff import TABLE_MAGIC


class Family(NamedTuple):
    # The words that follow "it seems to be".
    title: str
    # Endings of a name that can only mean it.
    own: str = ""
    # Endings that other things use too, so that `start` or `end` has to match.
    shared: str = ""
    start: bytes = b""
    end: bytes = b""
    # Whether the content tells it under any name.
    is_distinct: bool = False
    # Its other files: these endings, in place of its own.
    parts: str = ""
    # Finds lists of further files in its text.
    lists_parts: bytes = b""
    # What shows a cut: how a whole one ends, or how one starts that is a plain protobuf, and not an encrypted one.
    closing: bytes = b""
    protobuf_start: bytes = b""

    def ending(self, name: str) -> str | None:
        return next((ending for ending in f"{self.own} {self.shared}".split() if name.endswith(ending)), None)


class FolderKind(NamedTuple):
    title: str
    # The end of the folder's name, or a file that lies in it.
    ending: str = ""
    marker: str = ""
    # What that file must hold, where other folders have it too.
    marker_says: bytes = b""


_BINARY = rb".{0,256}?[\0-\x08]"
_VARINT = rb"[\x80-\xff]{0,4}[\0-\x7f]"
_V1_START = rb"\0\0%b\n%b\n" % (_VARINT, _VARINT)
_OLD_XGBOOST = rb"(binf)?.{136,200}\0(gbtree|gblinear|dart)"
_NAME_OR_LAYER = rb"\n.[ -~]{2}|(\x12|\xa2\x06)%b\n" % _VARINT
_JSON = rb"(\xef\xbb\xbf)?\s*"
# A step of training, in place of a suffix.
_STEP = r"(?:(?<=\.ckpt)(?:-\d+)+(?:-of-\d+)?|(?<=checkpoint)_\d+)$"

KINDS = (
    Family("a program compiled by AOTInductor", start=rb"PK\x03\x04", end=rb"/data/aotinductor/", is_distinct=True),
    Family("a torch.package archive", "", ".package", rb"PK\x03\x04", rb"/\.data/extern_modules", is_distinct=True),
    Family("a torch.package archive", "", ".package", rb"PK\x03\x04.{26}[^/\0]*/\.data/"),
    Family("a PyTorch Mobile flatbuffer", "", ".ptl .ff", rb"....PTMF", is_distinct=True),
    Family("a LiteRT-LM bundle", ".litertlm", "", rb"LITERTLM", is_distinct=True),
    Family("a TensorFlow V1 checkpoint", "", ".ckpt", rb".", re.escape(TABLE_MAGIC) + rb"\Z"),
    Family("a TensorFlow V1 checkpoint", "", ".ckpt", _V1_START, closing=re.escape(TABLE_MAGIC)),
    Family(
        "a TensorFlow.js model",
        shared=".json",
        start=_JSON + rb'(\{.*?"(modelTopology|weightsManifest)"\s*:|\[\s*\{\s*"(paths|weights)"\s*:.*?"dtype")',
        lists_parts=rb'"paths"\s*:\s*\[([^\]]*)\]',
    ),
    Family("an MNN model", ".mnn", parts=".mnn.weight"),
    Family("an ncnn model", "", ".param", rb"7767517\s", parts=".bin"),
    Family("an ncnn model", "", ".param.bin", rb"\xdd\x85\x76\0", parts=".bin"),
    Family("a TNN model", ".tnnmodel", parts=".tnnproto"),
    Family("a Tengine model", ".tmfile"),
    Family("a Caffe model", ".caffemodel", parts=".prototxt", protobuf_start=_NAME_OR_LAYER),
    Family("a Darknet model", "", ".weights", rb"\0\0\0\0[\1\2]\0\0\0", parts=".cfg"),
    Family("a Torch7 model", "", ".t7", rb"[\3\4]\0\0\0.*?nn\."),
    Family("a Paddle model", ".pdiparams", parts=".pdmodel .json .pdiparams.info"),
    Family("a Paddle model", ".pdmodel /__model__", protobuf_start=rb"\n%b\x08\0\x10" % _VARINT),
    Family("a Paddle model", ".pdparams /__params__"),
    Family("a Paddle Lite model", "", ".nb", rb"[\1\2]\0[\w.\0-]{16}"),
    Family("MXNet parameters", "", ".params .nd", rb"\x12\x01\0{14}", is_distinct=True),
    Family("a MindSpore model", ".mindir", ".ms", rb"....MSL\d", is_distinct=True),
    Family(
        "a Flax checkpoint",
        shared=".msgpack .flax .ckpt /checkpoint",
        start=rb"([\x81-\x8f]|\xde..)[\xa1-\xbf\xd9].*?(\xc7.|\xc8..|\xc9....|\xd8)\x01\x93[\x90-\x98]",
    ),
    Family("a TensorRT engine", "", ".engine .plan .trt", rb"[pf]trt", is_distinct=True),
    # Ultralytics puts its own JSON first.
    Family("a TensorRT engine", "", ".engine", rb'..\0\0\{"'),
    Family("a Rockchip NPU model", ".rknn .rkllm", "", rb"RKNN\0", is_distinct=True),
    Family("a VeriSilicon NPU model", "", ".nb", rb"VPMN", is_distinct=True),
    Family("an Ascend NPU model", "", ".om", rb"IMOD|PICO"),
    Family("a Hailo NPU model", "", ".hef", rb"\x01HEF", is_distinct=True),
    Family("a Qualcomm NPU model", "", ".dlc", rb"PK\x03\x04"),
    Family("a Kendryte NPU model", ".kmodel", "", rb"LDMK", is_distinct=True),
    Family("an Espressif model", ".espdl"),
    Family("a Myriad VPU model", "", ".blob", rb"\x7fELF.{48}\xed\x25\0\0"),
    Family("a model for a vendor's NPU", ".axmodel .bmodel .cvimodel .dxnn .armnn", ".xmodel .dla .nef .hbm", _BINARY),
    Family("an XGBoost model in the old binary format", "", ".bst .xgb", _OLD_XGBOOST, is_distinct=True),
    Family("a fastText model", "", ".ftz", rb"\xba\x16\x4f\x2f", is_distinct=True),
    Family("a GGML model", "", ".ggml", rb"(lm|fm|tj)gg.{0,8}\0", is_distinct=True),
)  # fmt: skip
FOLDER_KINDS = (
    FolderKind("a compiled Core ML model", ending=".mlmodelc"),
    FolderKind("an Orbax checkpoint", marker="_CHECKPOINT_METADATA"),
    FolderKind("an Orbax checkpoint", marker="manifest.ocdbt"),
    # Its tables of data have the same two files, and say so in this one.
    FolderKind("a Turi Create model", marker="dir_archive.ini", marker_says=rb"(?m)^contents\s*=\s*model\b"),
)
# Its folder may hold other things too, so only these files are its own.
DISTRIBUTED = Family("a PyTorch distributed checkpoint", ".distcp", parts="/.metadata")


def plain_name(path: str) -> str:
    """Returns a path in lower case, with a leading slash and without a trailing training-step number."""
    name = f"/{path.lower()}"
    return re.sub(_STEP, "", name) if name[-1].isdigit() else name
