"""The changes that would save the most bytes. Each weight is counted under one change, or under one of two dtypes."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping

from modelgate.advice import overhead
from modelgate.analysis import scopes, value_scan, waste
from modelgate.analysis.metrics import Analysis
from modelgate.core import display, dtypes
from modelgate.core.model import Model, Weight
from modelgate.core.results.advise import Advice, Part
from modelgate.profiling.profile import Subject

NAME = "size"
_PARTS = 3
# A narrower dtype costs accuracy, which a smaller share of the file is not worth.
_WORTHWHILE = 0.02
_SUBJECTS = {"optimizer": "optimizer-state", "average": "moving-averages"}
_TO_FLOAT16 = {
    "tflite": "convert with Optimize.DEFAULT and target_spec.supported_types = [tf.float16]",
    "onnx": "use onnxruntime.transformers.float16.convert_float_to_float16",
    "gguf": "convert with --outtype f16",
}
_TO_INT8 = {
    "tflite": "convert with Optimize.DEFAULT",
    "onnx": "use onnxruntime.quantization.quantize_dynamic or quantize_static",
    "gguf": "use llama-quantize with Q8_0",
}


def advise(about: Subject, notes: list[str]) -> list[Advice]:
    model = about.analysis.model
    notes += [f"savings leave out hidden weights: {cause}" for cause in model.uncounted_weights]
    if any(weight.values is None for weight in model.weights):
        notes.append("savings leave out weights whose values are not in these files; pass --checkpoint if there is one")
    stored = [weight for weight in model.weights if _is_stored_in_full(weight)]
    left, found = dict.fromkeys(stored), []
    for subject, weights, message, remedy in _removals(about.analysis):
        if savings := {weight: weight.bytes for weight in weights if weight in left}:
            found.append(_advice(model, subject, savings, message, remedy))
            left = {weight: None for weight in left if weight not in savings}
    worthwhile = _WORTHWHILE * model.file_bytes
    found += [each for each in _narrowings(model, left) if (each.saved_bytes or 0) > worthwhile]
    found += overhead.advise(NAME, model, sum(weight.bytes for weight in stored))
    return sorted(found, key=lambda each: -(each.saved_bytes or 0))


def _is_stored_in_full(weight: Weight) -> bool:
    """A TensorFlow constant that repeats one value takes the room of one."""
    values = weight.values
    if values is None or values.rest != "last" or weight.params == 1 or weight.dtype not in dtypes.BITS:
        return values is not None
    return len(next(iter(values.read(4096)), b"")) >= min(weight.bytes, 1024)


def _removals(analysis: Analysis) -> Iterator[tuple[str, Iterable[Weight], str, str]]:
    """What the rules optimizer-state, unused-weights and duplicate-weights flag."""
    for state in waste.training_state(analysis.model):
        yield _SUBJECTS[state.role], state.weights, f"drop the {state.title}", state.remedy
    unused = dict.fromkeys(waste.unused_weights(analysis) if analysis.model.graphs else ())
    remedy = "prune the graph to its outputs; the rule unused-weights lists them"
    yield "unused-weights", unused, "remove the weights that nothing uses", remedy
    groups = analysis.once(value_scan.Request(smallest_copy=value_scan.SMALLEST_COPY)).copies
    # The copy that stays must be one that is used.
    copies = [copy for group, _ in groups for copy in sorted(group, key=unused.__contains__)[1:]]
    remedy = "let their users share one; the rule duplicate-weights lists them"
    yield "duplicate-weights", copies, "store equal weights once", remedy


def _narrowings(model: Model, weights: Iterable[Weight]) -> Iterator[Advice]:
    floats = [weight for weight in weights if dtypes.is_float(weight.dtype) and not waste.is_bookkeeping(weight)]
    # Biases and normalization weights are small, and stay floats when the rest is quantized.
    kernels = [weight for weight in floats if sum(size > 1 for size in weight.shape) > 1]
    halved = _narrowed(kernels if model.format == "gguf" else floats, "float16")
    remedy = _TO_FLOAT16.get(model.format, "cast them before saving")
    yield _advice(
        model, "float16", halved, "store floats as float16", f"{remedy}; the rule weight-range checks that they fit"
    )
    remedy = (
        f"{_TO_INT8.get(model.format, 'quantize after training')}; scales take a little back, and accuracy can drop"
    )
    message = "quantize kernels to int8" + (", instead of float16" if halved else "")
    yield _advice(model, "int8", _narrowed(kernels, "int8"), message, remedy)


def _narrowed(weights: Iterable[Weight], dtype: str) -> dict[Weight, int]:
    wider = (weight for weight in weights if dtypes.BITS.get(weight.dtype, 0) > dtypes.BITS[dtype])
    return {weight: weight.bytes - weight.bytes * dtypes.BITS[dtype] // dtypes.BITS[weight.dtype] for weight in wider}


def _advice(model: Model, subject: str, savings: Mapping[Weight, int], message: str, remedy: str) -> Advice:
    whole = model.file_bytes
    parts = tuple(
        Part(
            scopes.meaningful_part(weight.name) if model.format == "tflite" else weight.name,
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
