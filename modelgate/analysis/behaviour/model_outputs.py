"""A model's outputs as real values, sample by sample. They are kept on disk, so each model runs once for all rules."""

import base64
import hashlib
import itertools
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare.snapshot import SavedOutput, SavedOutputs
from modelgate.analysis.run import running, samples
from modelgate.analysis.run.arrays import Array, Arrays
from modelgate.analysis.run.samples import Batches
from modelgate.core import dtypes, limits
from modelgate.core.errors import ReadError, RunError, writing_temporary
from modelgate.core.memo import Memo
from modelgate.core.model import Port
from modelgate.sources import content

# One sample's value of each output. None for one that is no array of numbers.
Row = Sequence[Array | None]


class Outputs(NamedTuple):
    # The model or the file that the outputs come from.
    path: str
    # The names of each output.
    names: Sequence[tuple[str, ...]]
    rows: Callable[[], Iterator[Row]]
    # None unless a model was run to get the outputs.
    analysis: Analysis | None = None
    batches: Batches | None = None
    notes: tuple[str, ...] = ()


def plan(analysis: Analysis, arrays: Arrays, twin: Analysis | None, labels: str | None) -> Batches:
    """Returns the samples cut into batches that fit a model. Raises ReadError, before any runtime is started."""
    running.installed_runtime(analysis)
    ports = running.sized(analysis, analysis.model.inputs or ())
    return samples.load(arrays, analysis.model.path, ports, (twin.model.inputs or ()) if twin else (), labels)


def of_model(analysis: Analysis, batches: Batches) -> Outputs:
    """Runs a model on the batches of samples and returns its outputs. The result, or the RunError, is cached."""
    found = analysis.once(_runs).get((batches.plan, batches.arrays.recipe), lambda: _record(analysis, batches))
    return found._replace(analysis=analysis, batches=batches, notes=batches.notes)


def _runs(analysis: Analysis) -> Memo:
    return Memo()


@writing_temporary()
def _record(analysis: Analysis, batches: Batches) -> Outputs:
    ports = analysis.model.outputs or ()
    if not ports or any(port.tensor is None for port in (*ports, *(analysis.model.inputs or ()))):
        raise RunError(analysis.model.path, "its inputs and outputs are not all plain tensors", "Export it with such.")
    spool = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(analysis, spool.close)
    for outputs in running.Run(analysis, batches):
        pickle.dump(outputs, spool)
    spool.flush()
    end = spool.tell()

    def rows() -> Iterator[Row]:
        at = 0
        while at < end:
            spool.seek(at)
            outputs, at = pickle.load(spool), spool.tell()
            yield from _by_sample([_real(*pair) for pair in zip(outputs, ports, strict=True)], batches.batch)

    return Outputs(analysis.model.path, [port.names for port in ports], rows)


def _real(values: object, port: Port) -> Array | None:
    if isinstance(values, list) and values and all(isinstance(value, dict) for value in values):
        # Classifiers from scikit-learn give a score by class for each sample.
        values = np.array([list(value.values()) for value in values])
    if not isinstance(values, np.ndarray | np.generic) or (array := np.asarray(values)).dtype.kind in "OUSc":
        return None
    if port.scale and dtypes.is_integer(port.dtype):
        return (array.astype(np.float64) - (port.zero_point or 0)) * port.scale
    return array if array.dtype.kind in "iub" else array.astype(np.float64)


def _by_sample(outputs: Row, batch: int) -> Iterator[Row]:
    """Splits one run's outputs by sample. An output whose first axis is not the batch goes to every sample."""
    is_batched = [array is not None and array.ndim > 0 and len(array) == batch for array in outputs]
    for at in range(batch if any(is_batched) else 1):
        yield [
            output[at, ...] if output is not None and own else output
            for output, own in zip(outputs, is_batched, strict=True)
        ]


def stacked(outputs: Outputs, places: Mapping[str, int], count: int) -> dict[str, Array]:
    """Returns some outputs of the first samples by name, a row for each. Rows of several shapes are held as objects."""
    rows, found = list(itertools.islice(outputs.rows(), count)), {}
    for name, place in places.items():
        column = [np.asarray(row[place]) for row in rows]
        is_even = len({values.shape for values in column}) == 1
        found[name] = np.stack(column) if is_even else np.fromiter(column, object, len(column))
    return found


def of_file(arrays: Arrays, like: Outputs, is_input: Callable[[str], bool]) -> Outputs:
    """Returns the outputs that training code saved: by their names, or else in their order."""
    offered = [name for name in arrays if not is_input(name) and arrays[name].ndim]
    wanted = {samples.plain_name(name) for names in like.names for name in names}
    names = [name for name in offered if samples.plain_name(name) in wanted] or offered
    count = like.batches.samples_given if like.batches else 0
    if not names or any(arrays[name].dtype.kind not in "fiub" for name in names):
        raise ReadError(arrays.path, "it holds no outputs as numbers", "Save an array for each output, by its name.")
    if odd := next((name for name in names if len(arrays[name]) != count and count > 1), None):
        cause = f"its array {odd} has {len(arrays[odd]):,} rows, but there are {count:,} samples"
        raise ReadError(arrays.path, cause, "Save the outputs for exactly these samples, in their order.")

    def rows() -> Iterator[Row]:
        for at in range(count):
            yield [
                _real(arrays[name][at] if len(arrays[name]) == count else arrays[name], Port("", None, None))
                for name in names
            ]
            if at % 64 == 63:
                arrays.release()

    return Outputs(arrays.path, [(name,) for name in names], rows)


def samples_digest(analysis: Analysis, arrays: Arrays) -> str:
    if arrays.recipe:
        return f"sha256:{hashlib.sha256(arrays.recipe.encode()).hexdigest()}"
    return content.digest(analysis.tree, [arrays.path])


def saved(answers: Outputs, digest: str) -> SavedOutputs:
    """Encodes a model's outputs for a baseline, keeping as many of the first samples as fit the size limit."""
    kept: list[list[Array]] = []
    room = limits.SAVED_OUTPUT_BYTES
    for row in answers.rows():
        values = [array.astype("<f4" if array.dtype.kind == "f" else "<i8") for array in row if array is not None]
        room -= sum(array.nbytes for array in values)
        if room < 0 or len(values) < len(row) or (kept and [a.shape for a in values] != [b.shape for b in kept[0]]):
            break
        kept.append(values)
    if not kept:
        return SavedOutputs(
            digest, missing=f"one sample's outputs are not numbers within {limits.SAVED_OUTPUT_BYTES:,} bytes"
        )
    stacked = (np.stack(column) for column in zip(*kept, strict=True))
    outputs = (
        SavedOutput(names, array.shape[1:], array.dtype.name, base64.b64encode(array.tobytes()).decode())
        for names, array in zip(answers.names, stacked, strict=True)
    )
    return SavedOutputs(digest, tuple(outputs))


def of_baseline(path: str, stored: SavedOutputs | None, digest: str, count: int) -> Outputs:
    again = "Save the baseline again with this config, or compare with a commit: `--base REV`."
    if stored is None or stored.missing or not stored.outputs:
        raise RunError(path, f"the baseline has no outputs of it{f': {stored.missing}' if stored else ''}", again)
    if stored.digest != digest:
        raise RunError(path, "the baseline's outputs are for other samples", again)
    try:
        columns = [
            np.frombuffer(base64.b64decode(output.values), {"float32": "<f4", "int64": "<i8"}[output.dtype]).reshape(
                -1, *output.shape
            )
            for output in stored.outputs
        ]
    except (ValueError, KeyError, OverflowError) as error:
        raise RunError(path, "the baseline's outputs are damaged", again) from error
    length = min(map(len, columns))
    notes = (f"the baseline keeps the outputs of the first {length:,} samples only",) if length < count else ()

    def rows() -> Iterator[Row]:
        return ([_real(array[at], Port("", None, None)) for array in columns] for at in range(length))

    return Outputs(path, [output.names or ("",) for output in stored.outputs], rows, notes=notes)
