"""Long lists of numbers in text, which NumPy parses in bulk, and only where they are needed."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from modelgate.core.errors import ReadError
from modelgate.formats.common.parsing import json_object
from modelgate.formats.common.trees.forest import Array

_BATCH_BYTES = 2**18
# What numbers, `true`, `false`, `null`, NaN and infinity are spelled with.
_IN_LISTS = b'0123456789+-.,eE \t\r\n"truefalsnNIiy'


def parse(path: str, what: str, rows: Iterable[bytes], dtype: str) -> Array:
    """Returns the numbers of several rows, each separated by commas or white space, as one array."""
    found = [np.empty(0, dtype)]
    for batch in _batches(rows):
        try:
            found.append(_doubles(batch) if dtype == "f8" else _numbers(batch, dtype))
        except (ValueError, OverflowError, DeprecationWarning) as error:
            raise ReadError(path, f"damaged: {what} holds something other than numbers") from error
    return np.concatenate(found)


def _numbers(line: bytes, dtype: str) -> Array:
    return np.loadtxt([line], dtype, comments=None, ndmin=1, encoding="ascii")


def _doubles(line: bytes) -> Array:
    """Parses numbers of 17 digits as long doubles, which the C library does twice as fast as Python does floats."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        # Older releases of NumPy only warn of text that is no number.
        warnings.simplefilter("error", DeprecationWarning)
        return np.fromstring(line, np.longdouble, sep=" ").astype(np.float64)


def _batches(rows: Iterable[bytes]) -> Iterator[bytes]:
    """Yields rows joined into lines of numbers and spaces, short enough to stay in the processor's cache."""
    spaces = bytes.maketrans(b',\r\n"', b"    ")
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row)
        if size >= _BATCH_BYTES:
            yield from filter(None, [b" ".join(batch).translate(spaces).strip()])
            batch, size = [], 0
    yield from filter(None, [b" ".join(batch).translate(spaces).strip()])


class SplitJson:
    """A JSON object whose lists of numbers under certain keys are set aside as text.

    In `document`, each such list is replaced by its index in `rows`. Nearly all of a tree ensemble is these lists, and
    Python's objects for their numbers would take ten times the time and the memory.
    """

    def __init__(self, path: str, content: bytes, keys: Sequence[str], also_holding: bytes = b"") -> None:
        """Parses a document. `also_holding` has the characters that its lists may have besides those of numbers."""
        self._path = path
        # The bracket is optional so that a cut file is passed over once, and not once for each key.
        parts = re.split(rb'("(?:%b)"\s*:)\s*\[([^\]]*)\]?' % "|".join(keys).encode(), content)
        self.rows: list[bytes] = parts[2::3]
        parts[2::3] = [b"%d" % index for index in range(len(self.rows))]
        allowed = _IN_LISTS + also_holding
        if any(row.translate(None, allowed) for row in self.rows):
            raise ReadError(path, "damaged: one of its lists of numbers holds something else")
        try:
            self.document = json_object(path, "it", b"".join(parts))
        except ReadError as error:
            if content[-64:].rstrip().endswith(b"}") and content.count(b"{") == content.count(b"}"):
                raise
            raise ReadError(
                path, f"truncated or damaged: its JSON is not whole after {len(content):,} bytes"
            ) from error

    def numbers(self, what: str, indices: Iterable[Any], dtype: str) -> Array:
        """Returns the lists that were set aside under these indices, as one array."""
        return parse(self._path, what, (self.rows[index] for index in indices), dtype)
