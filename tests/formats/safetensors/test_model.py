import json
import shlex
import subprocess
import sys

import pytest

from modelgate.core.errors import NotAModelError, ReadError
from tests.fixtures.weights.answers import WEIGHTS, assert_as_saved, by_name
from tests.support import read, write


def file(header, data=b""):
    text = json.dumps(header).encode()
    return write("m.safetensors", len(text).to_bytes(8, "little") + text + data)


def entry(begin, end, shape=(2,), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def test_equals_what_was_saved():
    assert_as_saved("plain.safetensors")
    assert read(WEIGHTS / "plain.safetensors").metadata == {"format": "pt"}


def test_sub_byte_types_are_packed(project):
    weights = by_name(file({"a": entry(0, 2, (4,), "F4"), "b": entry(2, 5, (4,), "F6_E2M3")}, bytes(5)))
    assert [(each.dtype, each.params, each.bytes) for each in weights.values()] == [
        ("float4_e2m1fn", 4, 2),
        ("float6_e2m3fn", 4, 3),
    ]


def test_roles(project):
    roles = {"w": "model", "net.5.ema.w": "model", "ema_w": "model", "model_ema.w": "average", "w.exp_avg": "optimizer"}
    header = {name: entry(8 * at, 8 * at + 8) for at, name in enumerate(roles)}
    assert {name: weight.role for name, weight in by_name(file(header, bytes(40))).items()} == roles


@pytest.mark.parametrize(
    ("header", "size", "message"),
    [
        ({"a": entry(0, 8)}, 7, "the weight a needs bytes"),
        ({"a": entry(0, 8)}, 9, "accounts for 77 bytes, but the file has 78"),
        ({"a": entry(0, 4)}, 4, "needs 8 bytes, but its offsets span 4"),
        ({"a": entry(0, 8), "b": entry(4, 12)}, 12, "b starts at byte 4 of the data, but what precedes it ends at 8"),
        ({"a": entry(0, 8, (-2,))}, 8, "lacks a valid"),
        ({"a": entry(0, 8, (2**62, 2**62))}, 8, "impossible shape"),
        ({"a": entry(0, 8, dtype="F5")}, 8, "unknown dtype F5"),
        ({"__metadata__": {"a": 1}}, 0, "text to text"),
    ],
)
def test_a_header_must_agree_with_its_file(project, header, size, message):
    with pytest.raises(ReadError, match=message):
        read(file(header, bytes(size)))


@pytest.mark.parametrize(
    "start", [bytes(64), b"\xff" * 8 + b'{"a"', (10**5).to_bytes(8, "little") + b'{"a":' + b"[" * 10**5]
)
def test_a_broken_header_is_damage(project, start):
    with pytest.raises(ReadError) as caught:
        read(write("m.safetensors", start))
    assert not isinstance(caught.value, NotAModelError)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs an address space limit")
@pytest.mark.parametrize("item", [b"[],", b"0,", b'"",', b"{},"])
def test_a_header_of_countless_values_is_refused_before_it_is_parsed(project, item):
    header = b'{"a": [' + item * (90_000_000 // len(item)) + b"0]}"
    write("m.safetensors", len(header).to_bytes(8, "little") + header)
    command = f"ulimit -v 1000000; exec {shlex.quote(sys.executable)} -m modelgate check m.safetensors"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
    assert (done.returncode, "over modelgate's limit" in done.stdout) == (2, True)
