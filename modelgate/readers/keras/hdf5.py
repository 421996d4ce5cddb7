"""What is in an HDF5 file, as told by a process that can be stopped. One serves all the files of a run."""

from __future__ import annotations

import atexit
import base64
import contextlib
import itertools
import json
import math
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from modelgate.core import dtypes, limits
from modelgate.core.errors import NotAModelError, ReadError
from modelgate.core.model import Values
from modelgate.readers.reader import bytes_in_file, checked_shape
from modelgate.sources.tree import File

_PROGRAM = os.path.join(os.path.dirname(__file__), "hdf5_worker.py")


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
    """Of the HDF5 file that lies in this range."""
    place = (file.local_path(), offset, size)
    bounds = {"most": limits.TENSORS, "deepest": limits.NESTING_DEPTH}
    found = _worker.ask(file, "contents", place=place, certain=certain, **bounds)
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
    """A chunked or compressed data set, in slices along the first axis whose rows fit."""
    ask = partial(_worker.ask, file, "values", place=(file.local_path(), *where), path=path)
    if not shape:
        yield base64.b64decode(ask(index=[], rows=None))
    elif 0 not in shape:
        row_sizes = [width * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        axis = next((axis for axis, size in enumerate(row_sizes) if size <= chunk_size), len(shape) - 1)
        step = max(chunk_size // row_sizes[axis], 1)
        for index in itertools.product(*map(range, shape[:axis])):
            for first in range(0, shape[axis], step):
                yield base64.b64decode(ask(index=index, rows=(first, first + step)))


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._parent = os.getpid()
        self._turn = threading.Lock()

    def ask(self, about: File, action: str, /, **arguments: Any) -> Any:
        seconds = limits.HDF5_SECONDS + about.size // 10**7
        with self._turn:
            process = self._running()
            assert process.stdin is not None and process.stdout is not None
            deadline, line = threading.Timer(seconds, process.kill), b""
            deadline.start()
            try:
                with contextlib.suppress(OSError):
                    process.stdin.write(json.dumps([action, arguments]).encode() + b"\n")
                    process.stdin.flush()
                    line = process.stdout.readline()
            finally:
                deadline.cancel()
                if not line.endswith(b"\n"):
                    self.stop()
        if not line.endswith(b"\n"):
            cause = f"the HDF5 library crashed on it, or did not finish in {seconds} seconds"
            raise ReadError(
                about.path, cause, "Restore or export the model again, and check that h5py can be imported."
            )
        answer = json.loads(line)
        if "error" in answer:
            raise ReadError(about.path, f"its HDF5 content cannot be read: {answer['error'][:300]}")
        return answer["result"]

    def stop(self) -> None:
        process, self._process = self._process, None
        if process and self._parent == os.getpid():
            process.kill()
            with contextlib.suppress(OSError):
                process.communicate()

    def _running(self) -> subprocess.Popen[bytes]:
        # A forked copy of this program must not share the pipes.
        if self._process is None or self._parent != os.getpid() or self._process.poll() is not None:
            self.stop()
            self._parent = os.getpid()
            # Run by its path, so that nothing is imported from the folder that is being checked.
            command = [sys.executable, _PROGRAM, str(limits.HDF5_MEMORY_BYTES)]
            environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "HDF5_PLUGIN_PRELOAD": "::"}
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
        return self._process


_worker = _Worker()
atexit.register(_worker.stop)
