"""This module turns an analysis into the results that users see."""

import re
from collections.abc import Iterator
from dataclasses import replace

from modelgate.analysis import metrics, preprocessing, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.analysis.records import ports
from modelgate.analysis.weights import places
from modelgate.core.errors import ReadError
from modelgate.core.model import Model
from modelgate.core.results.inspect import InspectResult, WeightInfo
from modelgate.core.results.metrics import ReadOnly
from modelgate.core.results.ports import SignatureInfo
from modelgate.sources import content

# What training does not learn, by PyTorch's and Keras's names for it.
_BUFFERS = re.compile(
    r"(^|[./])(running_(mean|var)|moving_(mean|variance)|num_batches_tracked|position_ids|token_type_ids|masked_bias"
    r"|\w*inv_freq|relative_position_index|attn_mask|causal_mask|(cos|sin)_cached)(:0)?$"
)


_QUICKLY_HASHED = 8 * 2**20


def _buffers(model: Model) -> dict[str, str]:
    # GPT-2 calls its causal mask a bias.
    masks = (weight for weight in model.weights if weight.name.endswith(".attn.bias") and len(weight.shape) == 4)
    count = sum(
        weight.params
        for weight in (*masks, *(weight for weight in model.weights if _BUFFERS.search(weight.name[-40:])))
    )
    return {"params": f"{count:,} of them are buffers, such as running statistics, by their names"} if count else {}


def inspect(analysis: Analysis) -> InspectResult:
    model, figures = analysis.model, metrics.figures(analysis, everything=True)
    if absent := [
        METRICS[name].title for name, figure in figures.items() if METRICS[name].on_request and figure.value is None
    ]:
        remedy = "An arena is of a TFLite model; a cache, of a GGUF file or of weights with their config.json."
        raise ReadError(model.path, f"this {model.format} model has no {absent[0]} to measure", remedy)
    result = InspectResult(
        path=model.path,
        format=model.format,
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        assumptions=tuple(analysis.assumptions),
        notes=ReadOnly(_buffers(model) | {name: figure.note for name, figure in figures.items() if figure.note}),
        inputs=ports(model.inputs),
        outputs=ports(metrics.outputs(analysis)),
        signature=model.signature.key if model.signature else None,
        signatures=tuple(
            SignatureInfo(signature.key, ports(signature.inputs), ports(signature.outputs))
            for signature in model.signatures
        ),
        op_counts=ReadOnly(model.op_counts),
        weights=tuple(_weights(analysis)),
        files=ReadOnly(dict(sorted(model.files.items()))),
        tags=model.tags,
        opsets=ReadOnly(model.opsets),
        metadata=ReadOnly({"seems": model.seems} if model.seems else model.metadata),
        preprocessing=ReadOnly(steps) if (steps := preprocessing.of_model(analysis)) else None,
        input_shapes=ReadOnly(analysis.input_shapes) or None,
    )
    if (tabular := model.tabular) is None:
        return result
    from modelgate.tools.inspect.features import features

    return replace(
        result,
        features=features(tabular),
        classes=tabular.classes or None,
        objective=tabular.objective,
        estimator=tabular.estimator,
        library=tabular.library,
        library_version=tabular.version,
    )


def with_digest(result: InspectResult, analysis: Analysis, is_asked: bool) -> InspectResult:
    """Adds the model's digest, if it is asked for or costs next to nothing."""
    tree, model = analysis.tree, analysis.model
    is_cheap = model.file_bytes <= _QUICKLY_HASHED and not content.to_download(tree, model.files)
    return replace(result, digest=content.digest(tree, model.files)) if is_asked or is_cheap else result


def _weights(analysis: Analysis) -> Iterator[WeightInfo]:
    uses = analysis.once(places.first_uses)
    for weight in analysis.model.weights:
        place = places.place(weight.name, uses.get(weight), analysis.format)
        yield WeightInfo(
            weight.name,
            weight.kind,
            weight.dtype,
            weight.shape,
            weight.params,
            weight.bytes,
            weight.role,
            weight.aliases,
            *place,
        )
