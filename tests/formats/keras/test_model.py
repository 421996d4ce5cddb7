import zipfile

import h5py
import ml_dtypes
import numpy as np
import pytest

from modelgate.analysis.weights.values import load, stored_chunks
from modelgate.core import limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.formats.keras import config
from tests.fixtures.weights.answers import WEIGHTS, assert_as_saved, by_name
from tests.support import copy, read, write


@pytest.fixture
def variables(project):
    with h5py.File("m.weights.h5", "w") as file:
        file.create_group("vars")
        yield file.create_group("layers/custom/vars")


def saved(variables):
    variables.file.close()
    return "m.weights.h5"


@pytest.mark.parametrize("fixture", ["net.keras", "keras2.keras", "legacy.h5", "keras_shards/net.weights.json"])
def test_equals_what_was_saved(fixture):
    assert_as_saved(fixture)


@pytest.mark.parametrize("fixture", ["net.keras", "keras2.keras", "legacy.h5"])
def test_interface(fixture):
    model = read(WEIGHTS / fixture)
    assert [port[:3] for port in model.inputs] == [("audio", "float32", (None, 3))]
    assert [port.name for port in model.outputs] == ["scores"]
    assert model.metadata["name"] == "net"


def test_keyed_and_repeated_outputs():
    ends = {"b": ["split", 0, 1], "a": ["split", 0, 0]}
    _, outputs = config.interface(config.as_layer({"config": {"input_layers": [], "output_layers": ends}}))
    assert [(port.key, port.name) for port in outputs] == [("a", "split"), ("b", "split:1")]


def test_optimizer_state():
    roles = [weight.role for weight in read(WEIGHTS / "net.keras").weights]
    assert roles == ["model", "model", "optimizer", "optimizer"]


def test_a_compressed_archive(project):
    with (
        zipfile.ZipFile(WEIGHTS / "net.keras") as source,
        zipfile.ZipFile("m.keras", "w", zipfile.ZIP_DEFLATED) as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    assert_as_saved("net.keras", "m.keras")


def test_every_layout_gives_its_values(variables):
    values = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    variables.create_dataset("0", data=values, compression="gzip")
    variables["1"] = values.astype(">f4")
    variables["2"] = values.astype(ml_dtypes.bfloat16).view("V2")
    variables["2"].attrs["dtype"] = "bfloat16"
    variables["3"] = ["text", "is no weight"]
    weights = by_name(saved(variables))
    assert list(weights) == ["custom/0", "custom/1", "custom/2"]
    assert all(np.array_equal(load(weight), values) for weight in weights.values())
    assert [chunk.nbytes for chunk in stored_chunks(weights["custom/0"], 32)] == [32, 16, 32, 16]


def test_a_cycle_of_groups_ends(variables):
    variables["0"] = np.ones(2)
    variables["again"] = variables.parent
    assert len(read(saved(variables)).weights) == 1


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda group: group.update({"0": h5py.ExternalLink("other.h5", "/x")}), "is a link"),
        (lambda group: group.create_dataset("0", (4,), "u1", external=[("other.bin", 0, 4)]), "in another file"),
        (lambda group: group.create_virtual_dataset("0", h5py.VirtualLayout((4,), "u1")), "another file|no values"),
        (lambda group: group.create_dataset("0", (2**40,), "f4"), "a shape and no values"),
    ],
)
def test_values_must_be_in_the_file(variables, add, message):
    add(variables)
    with pytest.raises(ReadError, match=message):
        read(saved(variables))


def test_a_data_set_is_not_a_model(project):
    with h5py.File("model_inputs.h5", "w") as file:
        file["layers/counts"] = np.ones(3)
    with pytest.raises(NotAModelError):
        read("model_inputs.h5")


def test_a_layer_that_lost_a_weight(project):
    with h5py.File(copy("weights/legacy.h5", "m.h5"), "r+") as file:
        del file["model_weights/scores/scores/bias:0"]
    with pytest.raises(ReadError, match="lists the weight scores/bias:0"):
        read("m.h5")


def test_a_file_that_stalls_the_library_is_an_error(project, monkeypatch):
    content = bytearray((WEIGHTS / "legacy.h5").read_bytes())
    heap = content.index(b"GCOL")
    content[heap + 16 : heap + 64] = bytes(48)
    with monkeypatch.context() as patch, pytest.raises(ReadError, match="HDF5"):
        patch.setattr(limits, "HDF5_SECONDS", 1)
        read(write("m.h5", bytes(content)))
    assert_as_saved("legacy.h5")


@pytest.mark.parametrize("lost", ["net.weights.json", "net_00000.weights.h5", "net_00001.weights.h5"])
def test_a_sharded_model_needs_all_its_files(project, run, lost):
    (copy("weights/keras_shards", "m") / lost).unlink()
    done = run("check")
    assert done.code == 2
    assert lost in done.out + done.err
