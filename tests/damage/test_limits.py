"""Past a limit, a clear refusal in little memory. Each case runs in a process of its own, capped at 1 GB."""

import json
import struct
import subprocess
import sys
import zipfile

import pytest

from modelgate.core import limits
from modelgate.formats.common.protobuf.wire import encode_field as field
from modelgate.formats.common.protobuf.wire import encode_varint as varint
from tests.support import write

resource = pytest.importorskip("resource")
ONNX_VERSIONS = b"\x08\x08" + field(8, b"\x10\x11")
PLACEHOLDER = field(1, field(1, b"x") + field(2, b"Placeholder"))


def nested_onnx():
    graph = b""
    for _ in range(2000):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return ONNX_VERSIONS + field(7, graph)


def split_into(count):
    def node(number):
        attribute = field(5, field(1, b"num_split") + field(2, b"\x18" + varint(count)))
        return field(1, field(1, b"s%d" % number) + field(2, b"Split") + attribute)

    return b"".join(map(node, range(100)))


def zip_bomb():
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model/data.pkl", b"\x80\x02" + b"N0" * 2**26)
    with open("bomb.zip", "rb") as stream:
        return stream.read()


def safetensors(header):
    return struct.pack("<Q", len(header)) + header


CASES = {
    "operators.onnx": (lambda: ONNX_VERSIONS + field(7, field(1, b"") * 20_000_000), "limit"),
    "operators.pb": (lambda: PLACEHOLDER * (limits.OPERATORS + 1), "limit"),
    "operators.pbtxt": (lambda: b'node{op:"A"}' * (limits.OPERATORS + 1), "limit"),
    "tensors.onnx": (lambda: ONNX_VERSIONS + field(7, field(5, b"") * (limits.TENSORS + 1)), "limit"),
    "rank.onnx": (lambda: ONNX_VERSIONS + field(7, field(5, field(1, b"\1" * 10**6) + b"\x10\x01")), "limit"),
    "outputs.pb": (lambda: split_into(2**40), "limit"),
    "tensors.pb": (lambda: split_into(limits.OUTPUTS), "limit"),
    "nested.onnx": (nested_onnx, "limit"),
    "nested.pbtxt": (lambda: b'node { op: "A" } ' + b"a {" * 100_000, "does not parse"),
    "header.safetensors": (lambda: struct.pack("<Q", 2**40) + b"{}", "the file has 10"),
    "nested.safetensors": (lambda: safetensors(b'{"a":' + b"[" * 10**6), "header"),
    "tensors.gguf": (lambda: b"GGUF" + struct.pack("<IQQ", 3, 2**50, 0), "limit"),
    "expansion.pt": (zip_bomb, "limit"),
    "opcodes.pt": (lambda: b"\x80\x02ctorch\nSize\n" + b"]" * 10**7, "limit"),
}


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    command = [sys.executable, "-m", "modelgate", *arguments]
    # The timeout only turns a hang into a failure.
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=300)


@pytest.mark.parametrize("name", CASES)
def test_a_file_past_a_limit_is_refused(project, name):
    make, cause = CASES[name]
    write(name, make())
    done = capped("inspect", name)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert name in done.stderr
    assert cause in done.stderr


def test_a_huge_constant_of_one_value_is_never_expanded(project):
    tensor = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 1000000 } dim { size: 1000000 } } float_val: nan }"
    nodes = [f'node {{ name: "{name}" op: "Const" attr {{ key: "value" value {{ {tensor} }} }} }}' for name in "ab"]
    write("g.pbtxt", "".join(nodes) + 'node { name: "y" op: "AddV2" input: "a" input: "b" }')
    write("modelgate.yaml", "extends: [strict]\nrules: {max-flops: 1}")
    (model,) = json.loads(capped("check", "--format", "json").stdout)["models"]
    assert (model["metrics"]["params"], model["metrics"]["flops"]) == (2 * 10**12, 10**12)
    assert {"non-finite-weights", "max-flops"} <= {finding["rule"] for finding in model["findings"]}
    assert [capped(command, "g.pbtxt").returncode for command in ("summarize", "advise")] == [0, 0]
    assert capped("diff", "g.pbtxt", "g.pbtxt").returncode == 0
