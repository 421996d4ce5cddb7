"""Lists an HDF5 file through a child process, which can be stopped. One child serves all the files of a run."""

import atexit
import itertools
import math
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

from modelgate.core import dtypes, limits
from modelgate.core.child import Child, RefusedError, StoppedError
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Values
from modelgate.formats.common.parsing import bytes_in_file, checked_shape
from modelgate.sources.files import File


class Dataset(NamedTuple):
    path: str
    dtype: str
    shape: tuple[int, ...]
    values: Values


class Contents(NamedTuple):
    # Of the root: `model_config`, `keras_version` and `backend`.
    attributes: dict[str, str]
    datasets: list[Dataset]
    text_datasets: list[str]
    # Each `vars` group, with its layer's name if the file has it.
    group_names: dict[str, str]
    # The groups that the legacy format gives to layers.
    layer_groups: list[str]


def read_contents(file: File, offset: int, size: int, certain: bool) -> Contents:
    """Lists the HDF5 file that lies in this range."""
    place = (file.local_path(), offset, size)
    found = _ask(file, "contents", place, certain)
    if found is None:
        raise NotAModelError(file.path, "this HDF5 file is not a Keras model", "Name a file that Keras saved.")
    datasets = []
    for path, dtype, sizes, width, big_endian, start in found["datasets"]:
        if dtypes.BITS.get(dtype) != 8 * width:
            raise ReadError(file.path, f"{path} has the type {dtype}, which is not one of a Keras weight")
        shape = checked_shape(file.path, path, sizes)
        length = math.prod(shape) * width
        if start is None or not length:
            most = 2**26 + 1000 * size
            limits.require_within(file.path, f"bytes for {path}", length, most)
            read: Any = partial(_through_library, file, (offset, size), path, shape, width)
        elif start + length > size:
            where = f"{path} needs bytes {start:,} to {start + length:,}, but there are {size:,}"
            raise ReadError(file.path, f"truncated or damaged: {where}")
        else:
            read = bytes_in_file(file, offset + start, length, path)
        datasets.append(Dataset(path, dtype, shape, Values(read, big_endian=big_endian)))
    return Contents(found["attributes"], datasets, found["texts"], found["names"], found["layers"])


def _through_library(
    file: File, where: tuple[int, int], path: str, shape: tuple[int, ...], width: int, chunk_size: int
) -> Iterator[bytes]:
    """Reads a chunked or compressed HDF5 data set through h5py, and yields its bytes a few rows at a time."""
    ask = partial(_ask, file, "values", (file.local_path(), *where), path)
    if not shape:
        yield ask(...)
    elif 0 not in shape:
        row_sizes = [width * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        axis = next((axis for axis, size in enumerate(row_sizes) if size <= chunk_size), len(shape) - 1)
        step = max(chunk_size // row_sizes[axis], 1)
        for index in itertools.product(*map(range, shape[:axis])):
            for first in range(0, shape[axis], step):
                yield ask((*index, slice(first, first + step)))


def _ask(about: File, method: str, *arguments: Any) -> Any:
    if find_spec("h5py") is None:
        remedy = "Run `pip install h5py`; where that finds no wheel, as on Python 3.15, use Python 3.14 or older."
        raise ReadError(about.path, "reading HDF5 takes h5py, which is not installed", remedy)
    try:
        return _worker.call(method, *arguments, seconds=limits.HDF5_SECONDS + about.size // 10**7)
    except StoppedError as error:
        remedy = "Restore or export the model again, and check that h5py can be imported."
        raise ReadError(about.path, f"the HDF5 library {error}", remedy) from error
    except RefusedError as error:
        raise ReadError(about.path, f"its HDF5 content cannot be read: {str(error)[:300]}") from error


_worker = Child(
    "modelgate.formats.keras.hdf5_worker", "Worker", {"OPENBLAS_NUM_THREADS": "1", "HDF5_PLUGIN_PRELOAD": "::"}
)
atexit.register(_worker.close)
