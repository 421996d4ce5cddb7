"""The changes that would save the most bytes. Each weight is counted under one change, or under one of two dtypes."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Mapping

from modelgate import display, dtypes, rules
from modelgate.advice import overhead
from modelgate.analysis import scopes, usage
from modelgate.analysis.metrics import Analysis
from modelgate.model import Model, Weight
from modelgate.profiling.profile import Subject
from modelgate.results.advise import Advice, Part
from modelgate.rules._findings import is_bookkeeping
from modelgate.rules._value_scan import scan
from modelgate.rules.rule import Problem, Target

NAME = "size"
_PARTS = 3
# A narrower dtype costs accuracy, which a smaller share of the file is not worth.
_WORTHWHILE = 0.02
_ROLES = {"optimizer": ("optimizer-state", "optimizer state"), "average": ("moving-averages", "moving averages")}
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
    worthwhile = _WORTHWHILE * sum(model.files.values())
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
    """What the rules find. They fold long lists of findings, so the weights come from the work behind them."""
    model = analysis.model
    for problem in _findings(analysis, "optimizer-state"):
        subject, title = _ROLES[problem.subject or ""]
        weights = [weight for weight in model.weights if weight.role == problem.subject]
        yield subject, weights, f"drop the {title}", problem.details[-1]
    if model.graphs and _findings(analysis, "unused-weights"):
        among = (weight for weight in model.weights if weight.role == "model" and not is_bookkeeping(weight))
        remedy = "prune the graph to its outputs; the rule unused-weights lists them"
        yield "unused-weights", usage.unused_weights(analysis, among), "remove the weights that nothing uses", remedy
    if _findings(analysis, "duplicate-weights"):
        groups = scan(_target(analysis, "duplicate-weights")).copies
        unused = (
            set(usage.unused_weights(analysis, (w for group, _ in groups for w in group))) if model.graphs else set()
        )
        # The copy that stays must be one that is used.
        copies = [copy for group, _ in groups for copy in sorted(group, key=unused.__contains__)[1:]]
        remedy = "let their users share one; the rule duplicate-weights lists them"
        yield "duplicate-weights", copies, "store equal weights once", remedy


def _target(analysis: Analysis, rule: str) -> Target:
    defaults = {option.name.replace("-", "_"): option.default for option in rules.catalogue()[rule].options}
    return Target(analysis, {rule: defaults})


def _findings(analysis: Analysis, rule: str) -> list[Problem]:
    target = _target(analysis, rule)
    outcome = rules.catalogue()[rule].check(target, **target.enabled[rule])
    return [each for each in outcome if isinstance(each, Problem) and not each.unchecked]


def _narrowings(model: Model, weights: Iterable[Weight]) -> Iterator[Advice]:
    floats = [weight for weight in weights if dtypes.is_float(weight.dtype) and not is_bookkeeping(weight)]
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
    whole = sum(model.files.values())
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
