import struct
from pathlib import Path

import gguf
import pytest

from modelgate.analysis.weights.values import load, stored_chunks
from modelgate.core import dtypes
from modelgate.core.errors import ReadError, UndecodableError
from tests.fixtures.weights.answers import WEIGHTS, assert_as_saved, by_name
from tests.support import copy, read, write

FIRST = "split/m-00001-of-00002.gguf"


def string(text):
    return struct.pack("<Q", len(text)) + text.encode()


def file(keys=(), kind=0, row=256, data=4096, version=3):
    header = b"GGUF" + struct.pack("<IQQ", version, 1, len(keys)) + b"".join(keys)
    header += string("w") + struct.pack("<IQIQ", 1, row, kind, 0)
    return write("m.gguf", header + bytes(-len(header) % 32 + data))


@pytest.mark.parametrize("fixture", ["blocks.gguf", "big_endian.gguf", FIRST])
def test_equals_what_was_saved(fixture):
    assert_as_saved(fixture)


def test_metadata():
    model = read(WEIGHTS / "blocks.gguf")
    assert model.format_version == 3
    assert model.metadata == {
        "general.architecture": "llama",
        "general.alignment": "128",
        "llama.rope.freq_base": "0.1",
        "bits_per_weight": "5.37",
    }


@pytest.mark.parametrize("kind", [kind for kind in gguf.GGMLQuantizationType if kind <= 41])
def test_every_type_has_the_official_size(project, kind):
    (weight,) = read(file(kind=kind, version=2)).weights
    # The package still has q8_1's two sums as float32; ggml stores them as float16.
    elements, size = (32, 36) if kind.name == "Q8_1" else gguf.GGML_QUANT_SIZES[kind]
    assert weight.bytes == 256 // elements * size
    assert elements == 1 or weight.dtype == kind.name.lower()


def test_blocks_are_decoded_in_bounded_pieces():
    weight = by_name(WEIGHTS / "blocks.gguf")["k"]
    assert [chunk.nbytes for chunk in stored_chunks(weight, 1024)] == [1024, 1024]
    assert load(weight).shape == (2, 256)
    assert dtypes.byte_size("q4_k", 512) == weight.bytes


def test_a_type_without_a_decoder_says_so(project):
    with pytest.raises(UndecodableError, match="q8_k"):
        load(read(file(kind=15)).weights[0])


def test_a_vocabulary_longer_than_the_read_window(project):
    tokens = string("tokens") + struct.pack("<IIQ", 9, 8, 60_000) + string("token") * 60_000
    assert read(file([tokens, string("after") + struct.pack("<I?", 7, True)])).metadata["after"] == "true"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 1}, "version 1"),
        ({"kind": 4}, "unknown ggml type 4"),
        ({"kind": 2, "row": 33}, "blocks of 32"),
        ({"data": 1000}, "needs bytes 64 to 1,088, but the file has 1,064"),
        ({"keys": [string("a") + struct.pack("<IIQ", 9, 8, 2**60)]}, "truncated or damaged"),
        ({"keys": [string("a") + struct.pack("<IIQ", 9, 9, 2**60)]}, "nested arrays"),
        ({"keys": [string("general.alignment") + struct.pack("<II", 4, 0)]}, "alignment is 0"),
    ],
)
def test_damage(project, options, message):
    with pytest.raises(ReadError, match=message):
        read(file(**options))


def test_any_part_stands_for_the_model(project):
    copy("weights/split", "split")
    model = read("split/m-00002-of-00002.gguf")
    assert (model.path, len(model.files)) == (FIRST, 2)


@pytest.mark.parametrize("lost", ["m-00001-of-00002.gguf", "m-00002-of-00002.gguf"])
def test_a_missing_part(project, run, lost):
    (copy("weights/split", "split") / lost).unlink()
    done = run("check")
    assert done.code == 2
    assert lost in done.out + done.err


def test_a_renamed_part_is_not_the_model(project):
    copy("weights/split", "split")
    with pytest.raises(ReadError, match="part 1 of 2"):
        read(Path(FIRST).rename("m.gguf"))


@pytest.mark.parametrize(
    ("kind", "block", "expected"),
    [(42, bytes([0b11100100] * 16), [-0.5, 0, 0.5, 1] * 16), (9, b"\0\0" + bytes([1, 254] * 16), [0.5, -1] * 16)],
)
def test_the_types_that_the_gguf_package_lacks(project, kind, block, expected):
    path = file(kind=kind, row=len(expected), data=0)
    (weight,) = read(write(path, path.read_bytes() + struct.pack("<e", 0.5) + block)).weights
    assert (weight.bytes, load(weight).tolist()) == (2 + len(block), expected)
