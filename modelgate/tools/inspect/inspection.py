"""An analysis as the results that users see."""

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.records import ports
from modelgate.core.results.inspect import InspectResult, SignatureInfo, WeightInfo
from modelgate.core.results.metrics import ReadOnly


def inspect(analysis: Analysis) -> InspectResult:
    model, figures = analysis.model, metrics.figures(analysis, everything=True)
    return InspectResult(
        path=model.path,
        format=model.format,
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        assumptions=tuple(analysis.assumptions),
        notes=ReadOnly({name: figure.note for name, figure in figures.items() if figure.note}),
        inputs=ports(model.inputs),
        outputs=ports(metrics.outputs(analysis)),
        signature=model.signature.key if model.signature else None,
        signatures=tuple(SignatureInfo(each.key, ports(each.inputs), ports(each.outputs)) for each in model.signatures),
        op_counts=ReadOnly(model.op_counts),
        weights=tuple(
            WeightInfo(w.name, w.kind, w.dtype, w.shape, w.params, w.bytes, w.role, w.aliases) for w in model.weights
        ),
        files=ReadOnly(dict(sorted(model.files.items()))),
        tags=model.tags,
        opsets=ReadOnly(model.opsets),
        metadata=ReadOnly({"seems": model.seems} if model.seems else model.metadata),
    )
