"""The one read of a model's values, which the rules, the comparison and `advise` share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.weights import screening, value_pass
from modelgate.core import display, dtypes
from modelgate.core.errors import NO_VALUES, PointerError, UndecodableError
from modelgate.core.model import Weight
from modelgate.core.setup import ValueNeeds

if TYPE_CHECKING:
    from hashlib import _Hash

    from modelgate.analysis.weights.accumulating import Accumulator, Feeder
    from modelgate.analysis.weights.duplicates import Copies, Search
    from modelgate.analysis.weights.extremes import Extremes

SMALLEST_COPY = 128
# NumPy finds non-finite values faster than a screen does, but takes as long to import as screening this many bytes.
_WORTH_NUMPY = 2**27
_WORTH_DECODING = 2**16
_DIGEST_DIGITS = 16


class Scan:
    """What is known of a model's values. Each weight is read once, by `finish` or by whoever reads it `watched`."""

    def __init__(self, analysis: Analysis, needs: ValueNeeds, *, digests: bool = False) -> None:
        self._analysis, self._needs = analysis, needs
        self._weights = list(_with_own_scales(analysis.model.weights))
        self._read: set[Weight] = set()
        self._suspects: set[Weight] = set()
        self._is_finished = False
        self._has_digests = digests
        self._digests: dict[Weight, str] = {}
        self.zero: set[Weight] = set()
        # Unless a range is limited, only of the weights that may hold NaN or infinity.
        self.extremes: dict[Weight, Extremes] = {}
        # The weights whose values should have been decoded and could not be, with cause and remedy.
        self.undecodable: dict[Weight, str] = {}
        floats = (weight.bytes for weight in analysis.model.weights if weight.dtype.startswith(("float", "bfloat")))
        self._is_large = needs.soundness and sum(floats) >= _WORTH_NUMPY
        self._search = self._duplicate_search()

    def watched(self, weight: Weight) -> Weight:
        """Returns a copy of a weight that is also scanned whenever it is read, so that one read serves both."""
        if weight.values is None or weight in self._read:
            return weight
        return replace(weight, values=weight.values._replace(read=partial(self._chunks, weight)))

    def finish(self) -> Scan:
        """Reads the weights that are still unread, verifies the files' checksums, and returns the scan.

        Raises ReadError.
        """
        if not self._is_finished:
            description = f"reading {display.shorten(self._analysis.model.path, 40)}"
            needs_all = self._has_digests or self._needs.soundness or self._needs.range_limit is not None
            wanted = self._weights if needs_all else list(self._search.fingerprints if self._search else ())
            unread = [weight for weight in wanted if weight.values and weight not in self._read]
            # Hashing and NumPy release Python's lock, and a screen does not.
            use_threads = self._has_digests or self._is_large or self._needs.range_limit is not None
            value_pass.for_each(unread, self._read_whole, description, use_threads=use_threads)
            if needs_all:
                self._verify_checksums()
            self._examine_suspects(description)
            self._is_finished = True
        return self

    def digest(self, weight: Weight) -> str | None:
        """Returns a hash of a weight's stored bytes and scales, or None if the model does not hold its values."""
        if weight.values and weight not in self._read:
            sum(self._read_whole(weight))
        return self._digests.get(weight)

    @property
    def unmeasured(self) -> Mapping[Weight, str]:
        """The weights that may hold NaN or large values and were not looked at, with cause and remedy."""
        causes = ((weight, self.undecodable.get(weight) if weight.values else NO_VALUES) for weight in self._weights)
        return {weight: cause for weight, cause in causes if cause and weight.params and _can_be_extreme(weight.dtype)}

    @cached_property
    def copies(self) -> list[Copies]:
        """The groups of weights with equal values."""
        return self._search.copies(self.undecodable) if self._search else []

    @property
    def uncompared(self) -> Mapping[Weight, str]:
        """The weights that have the size of another, and no values to compare."""
        return dict.fromkeys(self._search.absent if self._search else (), NO_VALUES)

    def _duplicate_search(self) -> Search | None:
        if (smallest := self._needs.smallest_copy) is None:
            return None
        from modelgate.analysis.weights.duplicates import Search

        own = (weight for weight in self._analysis.model.weights if weight.role == "model" and weight.params)
        return Search(weight for weight in own if weight.bytes >= smallest)

    def _verify_checksums(self) -> None:
        for path in self._analysis.model.files:
            # A file that holds no weights, such as an asset, may be a pointer that nothing has fetched.
            with suppress(PointerError):
                self._analysis.tree.file(path).verify()

    def _read_whole(self, weight: Weight) -> Iterator[int]:
        return map(len, self._chunks(weight, dtypes.chunk_size(weight.dtype, value_pass.CHUNK_BYTES)))

    def _chunks(self, weight: Weight, chunk_size: int) -> Iterator[bytes]:
        """Yields a weight's stored bytes, and meanwhile hashes them and tests them for NaN, infinity and all zeros."""
        values = weight.values
        assert values is not None
        if weight in self._read:
            yield from values.read(chunk_size)
            return
        digest = _sha256() if self._has_digests else None
        feeder, is_zero = self._feeder(weight), self._needs.soundness
        is_screened = self._needs.soundness and weight not in self.extremes
        screen = screening.screen_for(weight.dtype, values.big_endian) if is_screened else None
        for chunk in values.read(chunk_size):
            if digest:
                digest.update(chunk)
            if is_zero:
                blank = screening.zero_bytes(weight)
                # The first few bytes settle nearly every weight.
                is_zero = not (chunk[:64].strip(blank) or chunk.translate(None, blank))
            if screen and screen.suspects(chunk):
                self._suspects.add(weight)
            if feeder:
                try:
                    feeder.add(chunk)
                except UndecodableError as error:
                    self.undecodable[weight], feeder = str(error), None
            yield chunk
        if feeder:
            feeder.finish()
        if digest:
            self._digests[weight] = self._with_scales(digest, weight)
        if is_zero:
            self.zero.add(weight)
        self._read.add(weight)

    def _with_scales(self, digest: _Hash, weight: Weight) -> str:
        """Adds a weight's scales to the hash of its bytes. Baselines store the result, so it must never change."""
        if quantization := weight.quantization:
            digest.update(repr((list(quantization.scales), list(quantization.zero_points))).encode())
        if weight.scaling:
            for numbers in weight.scaling.numbers:
                digest.update(repr(self.digest(numbers) if isinstance(numbers, Weight) else list(numbers)).encode())
        return digest.hexdigest()[:_DIGEST_DIGITS]

    def _feeder(self, weight: Weight) -> Feeder | None:
        """Returns what decodes the weight's values, if anything needs them as numbers."""
        limit = self._needs.range_limit
        is_quicker = self._is_large and weight.bytes >= _WORTH_DECODING and dtypes.is_float(weight.dtype)
        if not (is_quicker or limit is not None or self._search) or not weight.params:
            return None
        from modelgate.analysis.weights.accumulating import Feeder
        from modelgate.analysis.weights.extremes import SORTS_BY_BITS, Extremes

        accumulators: list[Accumulator] = []
        if (is_quicker and weight.dtype in SORTS_BY_BITS) or (limit is not None and _can_be_extreme(weight.dtype)):
            self.extremes[weight] = Extremes(math.inf if limit is None else limit)
            accumulators.append(self.extremes[weight])
        if self._search and (fingerprint := self._search.start(weight)):
            accumulators.append(fingerprint)
        try:
            return Feeder(weight, accumulators) if accumulators else None
        except UndecodableError as error:
            self.undecodable[weight] = str(error)
            return None

    def _examine_suspects(self, description: str) -> None:
        """Counts the NaN and infinite values of the few weights that the quick test on bytes could not clear."""
        if self._suspects:
            from modelgate.analysis.weights.extremes import Extremes

            suspects = {weight: Extremes() for weight in self._weights if weight in self._suspects}
            self.undecodable |= value_pass.accumulate(suspects, description)
            self.extremes |= suspects
        decoded = (weight for weight in self._weights if weight not in self.undecodable) if self.extremes else ()
        self.extremes = {weight: self.extremes[weight] for weight in decoded if weight in self.extremes}


def scan(analysis: Analysis) -> Scan:
    """Reads a model's weight values once, and returns what the enabled rules need of them, such as NaN counts."""
    return analysis.once(with_digests if analysis.has_done(with_digests) else _without_digests).finish()


def with_digests(analysis: Analysis) -> Scan:
    """Starts a scan that also digests each weight. The rules share it, if it is asked for before they run."""
    return Scan(analysis, analysis.setup.values, digests=True)


def _without_digests(analysis: Analysis) -> Scan:
    return Scan(analysis, analysis.setup.values)


def _with_own_scales(weights: Sequence[Weight]) -> Iterable[Weight]:
    """Returns the weights, then the scales and palettes that some carry and that the model does not list."""
    carried = (numbers for weight in weights if weight.scaling for numbers in weight.scaling.numbers)
    return dict.fromkeys((*weights, *(numbers for numbers in carried if isinstance(numbers, Weight))))


def _sha256() -> _Hash:
    import hashlib

    return hashlib.sha256()


def _can_be_extreme(dtype: str) -> bool:
    """Says whether a dtype can hold a large or non-finite value. Block types can, through their float scales."""
    return dtype != "bool" and not dtypes.is_integer(dtype)
