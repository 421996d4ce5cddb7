"""The user's samples, cut into runs that fit the model's inputs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from modelgate.analysis.run.arrays import Array, Arrays
from modelgate.core import display, dtypes
from modelgate.core.errors import ReadError
from modelgate.core.model import Dim, Port

_STACK = "Stack samples of that shape along the first axis."
_HELD_BYTES = 4 * 2**20


class _Column(NamedTuple):
    """One input's values."""

    port: Port
    # The first axis counts the runs.
    runs: Array
    given_shape: tuple[int, ...]
    batch: int = 1
    left_out: int = 0
    array: str = ""
    # The scale and the zero point that the array is in, where those are another model's.
    stored_as: tuple[float, int] | None = None

    def real(self, run: int) -> Array:
        # An input that has values for one run only, such as a state or a flag, gets them every time.
        values = self.runs[run % len(self.runs), ...]
        return (values.astype(np.float32) - self.stored_as[1]) * self.stored_as[0] if self.stored_as else values


class Batches(NamedTuple):
    arrays: Arrays
    columns: Sequence[_Column]
    runs: int
    # The samples in each run.
    batch: int
    notes: tuple[str, ...]

    @property
    def samples(self) -> int:
        return self.runs * self.batch

    @property
    def samples_given(self) -> int:
        """The number of samples, including any left over after the last full batch."""
        return self.samples + max((column.left_out for column in self.columns), default=0)

    @property
    def plan(self) -> tuple[object, ...]:
        """A key that is equal for two sets of batches that feed a model the same values."""
        return self.arrays.path, *(
            (column.array, column.runs.shape, column.runs.strides, column.stored_as) for column in self.columns
        )

    def feeds(self, runs: Sequence[int] | None = None) -> Iterator[list[Array]]:
        held = 0
        for run in range(self.runs) if runs is None else runs:
            yield (feed := [_convert(self.arrays.path, column.port, column.real(run)) for column in self.columns])
            if (held := held + sum(values.nbytes for values in feed)) > _HELD_BYTES:
                held = 0
                self.arrays.release()

    def lost_at_input(self, runs: Sequence[int]) -> Iterator[tuple[Port, float, float]]:
        """Yields each input that is quantized for the model, with the relative error of that and the share clipped."""
        for column in self.columns:
            port = column.port
            if port.scale and dtypes.is_integer(port.dtype) and column.real(0).dtype.kind == "f":
                real = np.concatenate([column.real(run).ravel() for run in runs]).astype(np.float64)
                lost = (
                    _quantize(real, port.scale, port.zero_point or 0, port.dtype or "") - (port.zero_point or 0)
                ) * port.scale - real
                yield (
                    port,
                    float(np.linalg.norm(lost) / (np.linalg.norm(real) or 1)),
                    float(np.mean(abs(lost) > port.scale)),
                )


def load(
    arrays: Arrays, model: str, ports: Sequence[Port], twins: Sequence[Port] | None = None, labels: str | None = None
) -> Batches:
    """Cuts the samples into batches for a model's inputs.

    With `twins`, the inputs of the model that the samples were made for, they are also adapted to this model's layout.
    """
    path, offered = arrays.path, [name for name in arrays if name != labels]
    names = (
        _match(path, model, offered, ports) if twins is None else _match_loosely(arrays, model, offered, ports, twins)
    )
    fixed = [port.shape[0] for port in ports if port.shape and isinstance(port.shape[0], int)]
    counts = {len(arrays[name]) for name in names if arrays[name].ndim}
    # Inputs that leave the batch size open follow the others, if those agree.
    batch = fixed[0] if len(set(fixed)) == len(counts) == 1 else 1
    columns, notes = [], []
    for place, (port, name) in enumerate(zip(ports, names, strict=True)):
        if twins is None:
            columns.append(_cut(path, model, port, arrays[name], batch)._replace(array=name))
        else:
            twin = twins[place] if len(twins) == len(ports) else None
            twin = next((twin for twin in twins if name in twin.names), twin)
            column, adapted = _adapted(path, model, port, arrays[name], batch, twin)
            columns.append(column._replace(array=name))
            renamed = [f"fed from the array {name}"] if len(ports) > 1 and name not in port.names else []
            notes += [f"{_label(port)} of {model}: {', '.join(words)}" for words in [[*renamed, *adapted]] if words]
    longest = max(columns, key=lambda column: len(column.runs), default=None)
    runs = len(longest.runs) if longest else 1
    if any(len(column.runs) not in (1, runs) for column in columns):
        given = ", ".join(f"{_label(column.port)} is {display.shape(column.given_shape)}" for column in columns)
        raise ReadError(path, f"its arrays hold different numbers of samples: {given}", "Give each input as many.")
    notes += [f"the array {name} in {path} was not used" for name in offered if name not in names and twins is None]
    if longest and longest.left_out:
        notes.append(
            f"{display.plural(longest.left_out, 'sample')} left out: the model takes {longest.batch} at a time"
        )
    return Batches(arrays, columns, runs, longest.batch if longest else 1, tuple(notes))


def plain_name(name: str) -> str:
    """Returns a port's name without what converters put around it."""
    return re.sub(r"^serving_default_|:0$", "", name)


def _match_loosely(
    arrays: Arrays, model: str, names: list[str], ports: Sequence[Port], twins: Sequence[Port]
) -> list[str]:
    """Picks a sample array for each input: by its name, by the other model's input at its position, or by its shape."""

    def named(port: Port) -> str | None:
        return next((name for own in port.names for name in names if plain_name(name) == plain_name(own)), None)

    def fits(port: Port, name: str) -> bool:
        with suppress(ReadError):
            return bool(_convert("", port, _adapted("", "", port, arrays[name], 1, None)[0].real(0)) is not None)
        return False

    found = list(map(named, ports))
    for place, port in enumerate(ports):
        free = [name for name in names if name not in found]
        if found[place] is None and len(twins) == len(ports) and (twin := named(twins[place])) in free:
            found[place] = twin if fits(port, twin or "") else None
        if found[place] is None and len(fitting := [name for name in free if fits(port, name)]) == 1:
            found[place] = fitting[0]
    return _match(arrays.path, model, names, ports) if None in found else [name or "" for name in found]


def _adapted(
    path: str, model: str, port: Port, array: Array, batch: int, twin: Port | None
) -> tuple[_Column, list[str]]:
    try:
        column, words = _cut(path, model, port, array, batch), []
    except ReadError as error:
        rank = len(port.shape or ())
        for source, target, way in ((-1, 1 - rank, "first"), (1 - rank, -1, "last")) if array.ndim >= rank > 2 else ():
            with suppress(ReadError):
                column, words = (
                    _cut(path, model, port, np.moveaxis(array, source, target), batch),
                    [f"channels moved {way}"],
                )
                break
        else:
            raise error
    if twin and twin.scale and twin.dtype == array.dtype.name != port.dtype:
        return column._replace(stored_as=(twin.scale, twin.zero_point or 0)), [*words, f"dequantized from {twin.dtype}"]
    is_quantized = port.scale and dtypes.is_integer(port.dtype) and array.dtype.name != port.dtype
    return column, [*words, *([f"quantized to {port.dtype}"] if is_quantized else [])]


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
        if wanted not in np.sctypeDict:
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
