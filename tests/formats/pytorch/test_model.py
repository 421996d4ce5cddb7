import pickle
import zipfile

import pytest

from modelgate.analysis.weights.values import load
from modelgate.core import limits
from modelgate.core.errors import NotAModelError, ReadError
from tests.fixtures.weights.answers import WEIGHTS, assert_as_saved, by_name, magnitude
from tests.support import read, write, zipped

CALL = b"cos\nmkdir\n(Vran\ntR"


def repacked(changes=(), compression=zipfile.ZIP_STORED):
    """state.pt, with members replaced, added, or removed by None."""
    with zipfile.ZipFile(WEIGHTS / "state.pt") as source, zipfile.ZipFile("m.pt", "w", compression) as target:
        members = {name.partition("/")[2]: source.read(name) for name in source.namelist()} | dict(changes)
        for name, content in members.items():
            if content is not None:
                target.writestr(f"m/{name}", content)
    return "m.pt"


def refusal(path):
    with pytest.raises(ReadError) as caught:
        read(path)
    assert not isinstance(caught.value, NotAModelError)
    return str(caught.value)


@pytest.mark.parametrize(
    "fixture", "state.pt legacy.pth module.pt legacy_module.pt script.pt bare.pt kinds.pt kinds5.pt".split()
)
def test_equals_what_was_saved(fixture):
    assert_as_saved(fixture)


def test_a_compressed_archive(project):
    assert_as_saved("state.pt", repacked(compression=zipfile.ZIP_DEFLATED))


def test_a_big_endian_archive(project):
    swapped = load(read(repacked({"byteorder": b"big"})).weights[0])
    assert swapped.byteswap().tobytes() == load(read(WEIGHTS / "state.pt").weights[0]).tobytes()


def test_shared_elements_count_once():
    weights = by_name(WEIGHTS / "shared.pt")
    params = {name: each.params for name, each in weights.items()}
    assert params == {"q": 0, "qk": 12, "flipped": 0, "ids": 4, "a": 20, "b": 10}
    assert weights["qk"].aliases == ("same",)
    assert (weights["flipped"].shape, weights["flipped"].values.in_order) == ((2, 6), False)


def test_a_view_with_gaps_gives_its_own_values():
    weight = by_name(WEIGHTS / "kinds.pt")["gaps"]
    assert load(weight).tolist() == [[[6, 9], [12, 15], [18, 21]], [[66, 69], [72, 75], [78, 81]]]
    assert {magnitude(weight, size) for size in (4, 32, 100, 400)} == {522}


def test_sparse_tensors_take_the_bytes_of_their_values():
    weights = by_name(WEIGHTS / "kinds.pt")
    assert [(weights[name].params, weights[name].bytes) for name in ("coo", "csr")] == [(16, 16), (25, 20)]


def test_quantization():
    weights = by_name(WEIGHTS / "kinds.pt")
    assert weights["per_tensor"].quantization[:2] == ((0.5,), (3,))
    scales, zero_points, axis, *_ = weights["per_channel"].quantization
    assert (list(scales), list(zero_points), axis) == ([0.5, 0.25], [0, 1], 0)
    packed = by_name(WEIGHTS / "packed.pt")
    assert packed["0._packed_params._packed_params.0"].dtype == "qint8"
    assert (packed["nibbles"].params, packed["nibbles"].bytes, magnitude(packed["nibbles"])) == (8, 4, 28)


def test_meta_tensors_leave_the_count_incomplete():
    model = read(WEIGHTS / "meta.pt")
    assert [weight.name for weight in model.weights] == ["w"]
    assert "no values for lost" in model.uncounted_weights[0]


def test_roles():
    roles = {(weight.name.partition(".")[0], weight.role) for weight in read(WEIGHTS / "lightning.ckpt").weights}
    assert roles == {("state_dict", "model"), ("optimizer_states", "optimizer"), ("ema", "average")}
    assert {weight.role for weight in read(WEIGHTS / "ultralytics.pt").weights} == {"model"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: repacked({"data.pkl": CALL + b"."}),
        lambda: repacked({"extra/more.pkl": CALL + b"."}),
        lambda: repacked({"extra/cut.pkl": CALL}),
        lambda: write("m.pt", CALL + b"."),
        lambda: write("m.pt", (WEIGHTS / "legacy.pth").read_bytes() + CALL + b"."),
        lambda: write("m.pt", b"\x80\x04\x8c\x02os\x94\x8c\x05mkdir\x940h\x01\x93(Vran\ntR."),
        lambda: write("m.pt", b"\x80\x02(Vran\nios\nmkdir\n."),
        lambda: write("m.pt", b"\x80\x03ctorch.storage\n_load_from_bytes\nC\x13" + CALL + b".\x85R."),
    ],
)
def test_names_are_noted_and_never_called(project, make):
    assert "os.mkdir" in read(make()).pickle().names
    assert not (project / "ran").exists()


def test_names_are_python_3s(project):
    assert read(repacked({"data.pkl": b"c__builtin__\neval\n."})).pickle().names == ("builtins.eval",)


def test_a_broken_pickle_still_tells_its_names(project):
    assert "os.mkdir" in refusal(write("m.pt", b"\x80\x02" + CALL + b"\xff"))


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"Nr\xff\xff\xff\xff.", id="memo index"),
        pytest.param(b"]q\0h\0a.", id="cycle"),
        pytest.param(b"})" + b"2\x86" * 200 + b"Ns.", id="doubling"),
        pytest.param(b"}\x8b\0\0\1\0" + b"\1" * 2**16 + b"]s.", id="long number"),
    ],
)
def test_hostile_pickles_are_merely_empty(project, content):
    with pytest.raises(NotAModelError, match="no tensors"):
        read(repacked({"data.pkl": content}))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.pkl": b"\x8e" + (2**62).to_bytes(8, "little")}, "ends too soon"),
        ({"data.pkl": b"N0" * 1000 + b"N."}, "over 1,000 opcodes"),
        ({"data.pkl": b"N0" * 2**22 + b"N."}, "opcodes"),
        ({"data.pkl": None}, "no m/data.pkl"),
        ({"data/0": None}, "no m/data/0"),
        ({"data/0": b"abc"}, "needs 96 bytes, but has 3"),
    ],
)
def test_damaged_archives(project, monkeypatch, changes, message):
    monkeypatch.setattr(limits, "PICKLE_OPCODES", 1000)
    assert message in refusal(repacked(changes, zipfile.ZIP_DEFLATED))


def test_a_key_too_deep_to_hash(project):
    assert "nested deeper" in refusal(repacked({"data.pkl": b"})" + b"\x85" * 100_000 + b"Ns."}))


def test_zip_expansion_is_bounded(project):
    assert "once unpacked" in refusal(repacked({"data/0": bytes(80 * 2**20)}, zipfile.ZIP_DEFLATED))


@pytest.mark.parametrize("fixture", ["state.pt", "legacy.pth"])
@pytest.mark.parametrize("name", ["pytorch_model.bin", "net.pt", "net.pth", "last.ckpt"])
def test_a_damaged_model_is_not_something_else(project, fixture, name):
    whole = (WEIGHTS / fixture).read_bytes()
    for content in (whole[:100], whole[:-30], bytes(len(whole)), bytes(64) + whole[64:], b"?" + whole[1:]):
        assert name in refusal(write(name, content))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("easy-install.pth", "import sys; sys.path.append('x')\n"),
        ("train.pt", "casa\nbola\ngato\n"),
        ("firmware.bin", bytes(64) + bytes(range(256))),
        ("firmware.bin", b"\x80\x02" + bytes(range(256))),
        ("vocabulary.bin", pickle.dumps({"a": 1})),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_things_with_the_same_suffixes(project, name, content):
    with pytest.raises(NotAModelError):
        read(write(name, content))


def test_torchscript_may_be_code_alone(project):
    members = {
        "data.pkl": b"\x80\x02c__torch__\nNet\n)\x81}b.",
        "constants.pkl": b"\x80\x02).",
        "code/n.py": b"class Net",
    }
    model = read(write("m.pt", zipped({f"m/{name}": content for name, content in members.items()})))
    assert (model.weights, model.builds_itself) == ((), True)
