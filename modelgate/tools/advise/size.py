"""The checker that lists the changes that would save the most bytes.

Each weight is counted under one change, or under one of two dtypes.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.weights import places, value_scan, waste
from modelgate.core import display, dtypes
from modelgate.core.model import Weight
from modelgate.core.results.advise import Advice, AdvicePart
from modelgate.core.setup import ValueNeeds
from modelgate.tools.advise import overhead
from modelgate.tools.profile.profile import Subject

NAME = "size"
_PARTS = 3
# A narrower dtype costs accuracy, which a smaller share of the file is not worth.
_WORTHWHILE = 0.02
_SUBJECTS = {"optimizer": "optimizer-state", "average": "moving-averages"}


def advise(about: Subject, notes: list[str]) -> list[Advice]:
    analysis, model = about.analysis, about.analysis.model
    notes += [f"savings leave out hidden weights: {cause}" for cause in model.uncounted_weights]
    if any(weight.values is None for weight in model.weights):
        notes.append("savings leave out weights whose values are not in these files; pass --checkpoint if there is one")
    stored = [weight for weight in model.weights if _is_stored_in_full(weight)]
    left, found = dict.fromkeys(stored), []
    for subject, weights, message, remedy in _removals(about.analysis):
        if savings := {weight: weight.bytes for weight in weights if weight in left}:
            found.append(_advice(analysis, subject, savings, message, remedy))
            left = {weight: None for weight in left if weight not in savings}
    worthwhile = _WORTHWHILE * model.file_bytes
    narrowings = [advice for advice in _narrowings(analysis, left) if (advice.saved_bytes or 0) > worthwhile]
    found += narrowings
    if len(narrowings) > 1:
        notes.append("int8 and float16 are alternatives, so their savings do not add up")
    found += overhead.advise(NAME, analysis, sum(weight.bytes for weight in stored))
    return sorted(found, key=lambda advice: -(advice.saved_bytes or 0))


def _is_stored_in_full(weight: Weight) -> bool:
    """True if a weight's values are all stored. A TensorFlow constant that repeats one value takes the room of one."""
    values = weight.values
    if values is None or values.rest != "last" or weight.params == 1 or weight.dtype not in dtypes.BITS:
        return values is not None
    return len(next(iter(values.read(4096)), b"")) >= min(weight.bytes, 1024)


def _removals(analysis: Analysis) -> Iterator[tuple[str, Iterable[Weight], str, str]]:
    """Yields the groups of weights that optimizer-state, unused-weights and duplicate-weights would flag."""
    for state in waste.training_state(analysis):
        yield _SUBJECTS[state.role], state.weights, f"drop the {state.title}", state.remedy
    unused = dict.fromkeys(waste.unused_weights(analysis) if analysis.model.graphs else ())
    remedy = "prune the graph to its outputs; the rule unused-weights lists them"
    yield "unused-weights", unused, "remove the weights that nothing uses", remedy
    groups = value_scan.Scan(analysis, ValueNeeds(smallest_copy=value_scan.SMALLEST_COPY)).finish().copies
    # The copy that stays must be one that is used.
    copies = [copy for group, _ in groups for copy in sorted(group, key=unused.__contains__)[1:]]
    remedy = "let their users share one; the rule duplicate-weights lists them"
    yield "duplicate-weights", copies, "store equal weights once", remedy


def _narrowings(analysis: Analysis, weights: Iterable[Weight]) -> Iterator[Advice]:
    floats = [weight for weight in weights if dtypes.is_float(weight.dtype) and not waste.is_bookkeeping(weight)]
    # Biases and normalization weights are small, and stay floats when the rest is quantized.
    kernels = [weight for weight in floats if sum(size > 1 for size in weight.shape) > 1]
    halved = _narrowed(kernels if analysis.format.narrows_kernels_only else floats, "float16")
    remedy = f"{analysis.format.remedies.to_float16}; the rule weight-range checks that they fit"
    yield _advice(analysis, "float16", halved, f"store {_dtypes(halved)} weights as float16", remedy)
    quantized = _narrowed(kernels, "int8")
    remedy = f"{analysis.format.remedies.to_int8}; scales take a little back, and accuracy can drop"
    yield _advice(analysis, "int8", quantized, f"quantize {_dtypes(quantized)} kernels to int8", remedy)


def _dtypes(weights: Iterable[Weight]) -> str:
    return " and ".join(sorted({weight.dtype for weight in weights}))


def _narrowed(weights: Iterable[Weight], dtype: str) -> dict[Weight, int]:
    wider = (weight for weight in weights if dtypes.BITS.get(weight.dtype, 0) > dtypes.BITS[dtype])
    return {weight: weight.bytes - weight.bytes * dtypes.BITS[dtype] // dtypes.BITS[weight.dtype] for weight in wider}


def _advice(analysis: Analysis, subject: str, savings: Mapping[Weight, int], message: str, remedy: str) -> Advice:
    whole = analysis.model.file_bytes
    parts = tuple(
        AdvicePart(
            places.of_weight(analysis, weight).label,
            saving,
            "bytes",
            saving / whole,
            display.tensor(weight.dtype, weight.shape),
        )
        for weight, saving in heapq.nlargest(_PARTS, savings.items(), key=lambda item: item[1])
    )
    message = f"{message} ({display.plural(len(savings), 'tensor')})"
    return Advice(
        NAME, subject, message, remedy, sum(weight.bytes for weight in savings), sum(savings.values()), parts=parts
    )
