"""The user's samples, cut into runs that fit the model's inputs."""

import tokenize
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelgate.core import display, dtypes
from modelgate.core.errors import ReadError
from modelgate.core.model import Dim, Port
from modelgate.sources.tree import File, Tree

Array = NDArray[Any]
_SAVE = "Save plain arrays with numpy.savez(FILE, input_name=array) or numpy.save."
_STACK = "Stack samples of that shape along the first axis."
_DAMAGE = (ValueError, OSError, EOFError, OverflowError, RuntimeError, MemoryError, SyntaxError, tokenize.TokenError)


class _Column(NamedTuple):
    """One input's values."""

    port: Port
    # The first axis counts the runs.
    runs: Array
    given_shape: tuple[int, ...]
    batch: int = 1
    left_out: int = 0


class Batches(NamedTuple):
    path: str
    columns: Sequence[_Column]
    runs: int
    samples: int
    notes: tuple[str, ...]

    def feeds(self) -> Iterator[list[Array]]:
        for run in range(self.runs):
            # An input that has values for one run only, such as a state or a flag, gets them every time.
            yield [_convert(self.path, each.port, each.runs[run % len(each.runs), ...]) for each in self.columns]


def load(tree: Tree, path: str, model: str, ports: Sequence[Port]) -> Batches:
    arrays = _read(tree.file(path))
    names = _match(path, model, list(arrays), ports)
    fixed = [port.shape[0] for port in ports if port.shape and isinstance(port.shape[0], int)]
    counts = {len(arrays[name]) for name in names if arrays[name].ndim}
    # Inputs that leave the batch size open follow the others, if those agree.
    batch = fixed[0] if len(set(fixed)) == len(counts) == 1 else 1
    columns = [_cut(path, model, port, arrays[name], batch) for port, name in zip(ports, names, strict=True)]
    longest = max(columns, key=lambda column: len(column.runs), default=None)
    runs = len(longest.runs) if longest else 1
    if any(len(column.runs) not in (1, runs) for column in columns):
        given = ", ".join(f"{_label(each.port)} is {display.shape(each.given_shape)}" for each in columns)
        raise ReadError(path, f"its arrays hold different numbers of samples: {given}", "Give each input as many.")
    notes = [f"the array {name} in {path} was not used" for name in arrays if name not in names]
    if longest and longest.left_out:
        notes.append(
            f"{display.plural(longest.left_out, 'sample')} left out: the model takes {longest.batch} at a time"
        )
    return Batches(path, columns, runs, runs * (longest.batch if longest else 1), tuple(notes))


def _read(file: File) -> Mapping[str, Array]:
    path = file.path
    if not file.head(6).startswith((b"PK", b"\x93NUMPY")):
        raise ReadError(path, "this is not an .npz or .npy file", _SAVE)
    try:
        loaded = np.load(file.local_path(), mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return {name: array for name, array in loaded.items() if isinstance(array, np.ndarray)}
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        raise ReadError(path, f"the samples cannot be read ({display.shorten(str(error), 200)})", _SAVE) from error


def _label(port: Port) -> str:
    return port.names[0]


def _match(path: str, model: str, names: list[str], ports: Sequence[Port]) -> list[str]:
    if len(ports) == len(names) == 1:
        return names
    found = [next((name for name in port.names if name in names), None) for port in ports]
    if missing := [_label(port) for port, name in zip(ports, found, strict=True) if name is None]:
        held = "one array without a name" if names == [""] else display.listing(names, 10) or "no array"
        cause = f"it has no samples for {display.listing(missing, 10)} of {model}; it holds {held}"
        raise ReadError(path, cause, f"Name an array for each input: {display.listing(list(map(_label, ports)), 10)}.")
    return [name for name in found if name is not None]


def _fits(sizes: Sequence[int], wanted: Sequence[Dim]) -> bool:
    return len(sizes) == len(wanted) and all(
        size == dim or not isinstance(dim, int) for size, dim in zip(sizes, wanted, strict=True)
    )


def _cut(path: str, model: str, port: Port, array: Array, open_batch: int) -> _Column:
    given = array.shape
    wanted = (None,) * array.ndim if port.shape is None else port.shape
    if array.ndim and not len(array):
        raise ReadError(path, f"it holds no samples for {_label(port)}", "Save at least one.")
    leading = wanted[0] if wanted and isinstance(wanted[0], int) else None
    # A lone open dimension is as likely a waveform's length as a batch, and running it whole is right for both.
    if leading is None and len(wanted) < 2 and _fits(given, wanted):
        return _Column(port, array[None], given, len(array) if given else 1)
    batch = open_batch if leading is None else leading
    if given and 0 < batch <= len(array) and _fits((batch, *given[1:]), wanted):
        runs, left_out = divmod(len(array), batch)
        return _Column(port, array[: runs * batch].reshape(runs, batch, *given[1:]), given, batch, left_out)
    if given and _fits(given[1:], wanted):
        return _Column(port, array, given)
    if _fits((1, *given), wanted):
        return _Column(port, array[None, None], given)
    cause = (
        f"its samples of shape {display.shape(given)} do not fit the input {_label(port)} of {model}, "
        f"which is {display.shape(wanted)}"
    )
    is_permuted = len(given) == len(wanted) > 2 and Counter(given[1:]) == Counter(wanted[1:])
    remedy = "Transpose them: the channels are on another axis." if is_permuted else _STACK
    raise ReadError(path, cause, remedy)


def _convert(path: str, port: Port, values: Array) -> Array:
    kind, wanted = values.dtype.kind, port.dtype or str(values.dtype)
    if wanted == "string" and kind in "US":
        return values.astype(object)
    if kind in "biuf" and (wanted == "bool" or dtypes.is_integer(wanted) or dtypes.is_float(wanted)):
        # This gives NumPy the names of bfloat16, float8 and int4.
        import ml_dtypes  # noqa: F401

        dtype = np.dtype(wanted.removeprefix("q"))
        if port.scale and dtypes.is_integer(wanted) and values.dtype != dtype and not np.isnan(values).any():
            values = _quantize(values, port.scale, port.zero_point or 0, wanted)
        with np.errstate(all="ignore"):
            converted = values.astype(dtype, order="C")
        if dtypes.is_float(wanted) or np.array_equal(converted, values):
            return np.asarray(converted)
    elif kind == "c" and wanted in ("complex64", "complex128"):
        return np.asarray(values, wanted, order="C")
    cause = f"its {values.dtype} samples hold values that the {wanted} input {_label(port)} cannot take"
    raise ReadError(path, cause, f"Save them as {wanted}.")


def _quantize(values: Array, scale: float, zero_point: int, dtype: str) -> Array:
    levels = 2 ** dtypes.BITS[dtype]
    lowest = 0 if "uint" in dtype else -levels // 2
    with np.errstate(over="ignore"):
        steps = np.round(values.astype(np.result_type(values.dtype, np.float32)) / scale)
    return np.asarray(np.clip(steps + zero_point, lowest, lowest + levels - 1))
