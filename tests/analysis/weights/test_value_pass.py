from contextlib import contextmanager

import numpy as np
import pytest

from modelgate.analysis.weights.value_pass import accumulate
from modelgate.core import progress
from modelgate.core.model import Values, Weight
from modelgate.formats.common.parsing import bytes_in_memory
from tests.analysis.compare.models import safetensors
from tests.support import read


class Record:
    def __init__(self):
        self.chunks, self.implied = [], []

    def add(self, chunk):
        self.chunks.append(chunk)

    def add_implied(self, element, count):
        self.implied.append((element.tolist(), count))


def weight(stored, params, rest="zeros"):
    values = Values(bytes_in_memory(np.asarray(stored, np.float32).tobytes), rest)
    return Weight("w", "constant", "float32", (params,), params, 4 * params, values)


def test_an_accumulator_sees_every_element_in_bounded_chunks():
    stored, record = np.arange(4 * 10**6, dtype=np.float32), Record()
    assert accumulate({weight(stored, len(stored)): record}, "") == {}
    assert np.array_equal(np.concatenate(record.chunks), stored)
    assert max(chunk.nbytes for chunk in record.chunks) <= 2**21
    assert record.implied == []


@pytest.mark.parametrize(("stored", "rest", "element"), [([1, 7], "last", 7), ([1, 7], "zeros", 0), ([], "last", 0)])
def test_implied_elements_are_counted_and_not_expanded(stored, rest, element):
    record = Record()
    accumulate({weight(stored, 10**15, rest): record}, "")
    assert record.implied == [([element], 10**15 - len(stored))]


def test_what_cannot_be_decoded_is_returned_and_progress_still_ends():
    steps = []

    @contextmanager
    def display(description, total):
        steps.append(-total)
        yield steps.append

    absent, record = Weight("v", "variable", "float32", (5,), 5, 20, None), Record()
    token = progress.DISPLAY.set(display)
    undecodable = accumulate({absent: Record(), weight([1], 3): record}, "")
    progress.DISPLAY.reset(token)
    assert list(undecodable) == [absent]
    assert "checkpoint" in undecodable[absent]
    assert record.chunks
    assert sum(steps) == 0


def test_large_weights_in_a_file_are_read_side_by_side_and_each_in_order(tmp_path):
    arrays = {f"w{at}": np.arange(at, at + 2**19, dtype=np.float32) for at in range(6)}
    records = {each: Record() for each in read(safetensors(tmp_path / "m.safetensors", arrays)).weights}
    assert all(each.values.is_thread_safe for each in records) and not weight([1], 1).values.is_thread_safe
    assert accumulate(records, "") == {}
    assert all(np.array_equal(np.concatenate(own.chunks), arrays[each.name]) for each, own in records.items())
