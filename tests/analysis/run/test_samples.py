import pickle

import numpy as np
import pytest

from modelgate.analysis.run import samples
from modelgate.analysis.run.arrays import Arrays
from modelgate.core.errors import ReadError
from modelgate.core.model import Port
from modelgate.sources.stack import Stack
from tests.support import write

pytestmark = pytest.mark.usefixtures("project")


def load(*ports, **arrays):
    np.savez("s.npz", **arrays)
    return samples.load(Arrays.of(Stack().file("s.npz")), "m", ports)


def shapes(batches):
    return [[values.shape for values in feed] for feed in batches.feeds()]


@pytest.mark.parametrize(
    ("wanted", "given", "fed"),
    [
        ((None, 3), (2, 3), [(1, 3)] * 2),
        (("batch", "time"), (2, 5), [(1, 5)] * 2),
        ((4, 3), (8, 3), [(4, 3)] * 2),
        ((None, 3), (2, 5, 3), [(5, 3)] * 2),
        ((1, 2, 3), (2, 3), [(1, 2, 3)]),
        ((3,), (2, 3), [(3,)] * 2),
        ((None,), (100,), [(100,)]),
        (None, (2, 3), [(1, 3)] * 2),
        ((), (), [()]),
        ((), (2,), [()] * 2),
    ],
)
def test_samples_are_cut_to_fit(wanted, given, fed):
    assert shapes(load(Port("x", "float32", wanted), anything=np.zeros(given))) == [[shape] for shape in fed]


def test_a_last_batch_that_is_not_full_is_left_out_and_said():
    batches = load(Port("x", "float32", (4, 3)), x=np.zeros((9, 3)))
    assert (batches.samples, batches.notes) == (8, ("1 sample left out: the model takes 4 at a time",))


def test_several_inputs_go_by_name_and_a_flag_is_repeated():
    ports = (Port("in:0", "float32", (2, 3), "a"), Port("b", "int64", (None, 1)), Port("training", "bool", ()))
    batches = load(*ports, training=False, b=np.zeros((4, 1), np.int32), a=np.zeros((4, 3)), labels=[1])
    assert shapes(batches) == [[(2, 3), (2, 1), ()]] * 2
    assert [str(values.dtype) for values in next(batches.feeds())] == ["float32", "int64", "bool"]
    assert batches.notes == ("the array labels in s.npz was not used",)


def test_real_values_are_quantized_and_clipped():
    batches = load(Port("x", "int8", (1, 3), scale=0.5, zero_point=-3), x=[[1.1, 999, -999]])
    assert next(batches.feeds())[0].tolist() == [[-1, 127, -128]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.zeros((5, 4)), "b": np.zeros((5, 3))}, r"shape 5x4 do not fit the input a of m, which is \?x3"),
        ({"a": np.zeros((5, 3)), "b": np.zeros((2, 3))}, "different numbers of samples: a is 5x3, b is 2x3"),
        ({"a": np.zeros((5, 3)), "c": np.zeros((5, 3))}, "no samples for b of m; it holds a, c"),
        ({"a": np.zeros((0, 3)), "b": np.zeros((0, 3))}, "holds no samples for a"),
        ({"a": np.zeros((1, 3)), "b": np.full((1, 3), 0.5)}, "values that the uint8 input b cannot take"),
        ({"a": np.zeros((1, 3)), "b": np.full((1, 3), 256)}, "values that the uint8 input b cannot take"),
        ({"a": np.array([{}]), "b": np.zeros((1, 3))}, "cannot be read .*pickled objects"),
    ],
)
def test_samples_that_do_not_fit(arrays, message):
    with pytest.raises(ReadError, match=message):
        shapes(load(Port("a", "float32", (None, 3)), Port("b", "uint8", (None, 3)), **arrays))


@pytest.mark.parametrize("content", [b"", pickle.dumps([1]), b"PK\x03\x04cut", b"\x93NUMPY\x01\x00\x04\x00{'(\n"])
def test_a_file_that_holds_no_arrays(content):
    with pytest.raises(ReadError, match="Save plain arrays"):
        samples.load(Arrays.of(Stack().file(str(write("s.npz", content)))), "m", [Port("x", "float32", (1,))])


def test_channels_on_the_wrong_axis_are_named_as_the_cause():
    with pytest.raises(ReadError, match="Transpose them"):
        load(Port("x", "float32", (None, 3, 8, 8)), x=np.zeros((2, 8, 8, 3)))
