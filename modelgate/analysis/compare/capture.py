"""Captures a model as a snapshot, which is all that a comparison needs of it."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare.snapshot import OperatorUse, Snapshot, StoredWeight
from modelgate.analysis.contract import collecting
from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.weights import value_pass, value_scan
from modelgate.analysis.weights.places import first_uses
from modelgate.core import display
from modelgate.core.model import Model, Op, TensorAttribute, Undecoded, Weight
from modelgate.core.operators import INCIDENTAL_ATTRIBUTES

_DIGITS = 16
_SAME = "same"
# A constant's value is compared as a weight.
_INCIDENTAL = INCIDENTAL_ATTRIBUTES | {"value"}


def outline(analysis: Analysis) -> Snapshot:
    """Returns a snapshot with only sizes and structure, which needs no shape inference and no weight values."""
    model, figures = analysis.model, metrics.figures(analysis)
    return Snapshot(
        path=model.path,
        format=model.format,
        traits=analysis.format,
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        contract=Contract(records.ports(model.inputs), records.ports(model.outputs)),
        operators={kind: OperatorUse(count) for kind, count in model.op_counts.items()},
        weights=tuple(StoredWeight(weight.name, weight.dtype, weight.shape, weight.bytes) for weight in model.weights),
    )


def capture(analysis: Analysis, digests: bool = True) -> Snapshot:
    """Returns a model's full snapshot, with every metric. With `digests` it reads every weight to hash it."""
    model, figures = analysis.model, metrics.figures(analysis, everything=True)
    uses = analysis.once(first_uses)
    unplaced = (weight for weight in model.weights if weight not in uses)
    sources = (*uses, *sorted(unplaced, key=lambda weight: display.natural_order(weight.name)))
    return Snapshot(
        path=model.path,
        format=model.format,
        traits=analysis.format,
        metrics=records.metrics(figures),
        incomplete=records.incomplete(figures),
        assumptions=tuple(analysis.assumptions),
        input_shapes=dict(sorted(analysis.input_shapes.items())),
        dialect=analysis.dialect.name if model.graphs else None,
        format_version=model.format_version,
        opsets=dict(sorted(model.opsets.items())),
        contract=analysis.once(collecting.contract),
        operators=_operators(analysis),
        measured_for={
            name: metrics.measured_for(analysis.setup, name) for name in figures if metrics.METRICS[name].on_request
        },
        oldest_runtimes=_oldest_runtimes(analysis),
        weights=tuple(_weights(analysis, sources, digests)),
        undecoded=_undecoded(analysis) if digests else None,
        origin=analysis,
        sources=sources,
    )


def without_digests(analysis: Analysis) -> Snapshot:
    return capture(analysis, digests=False)


def of_same_files(own: Snapshot, other: Snapshot) -> tuple[Snapshot, Snapshot]:
    """Returns two models' snapshots marked as having equal weights, so that comparing them reads no weight values."""
    stored = zip(own.weights, own.sources, strict=True)
    weights = tuple(replace(weight, digest=_SAME) if source.values else weight for weight, source in stored)
    same: dict[str, Any] = {"weights": weights, "digest": _SAME, "undecoded": {}}
    return replace(own, **same), replace(other, **same)


def of_copy(original: Snapshot, copy: Analysis) -> Snapshot:
    """Returns the snapshot for a byte-for-byte copy of a model, by reusing the original's figures."""
    return replace(original, path=copy.model.path, contract=copy.once(collecting.contract), origin=copy)


def _oldest_runtimes(analysis: Analysis) -> dict[str, str | None]:
    """Returns the oldest release of each runtime that loads the model. Custom and Flex operators are not counted."""
    if (support := analysis.dialect.support()) is None:
        return {}
    stock = [obstacle for obstacle in support.obstacles if obstacle.kind == "stock"]
    oldest = {
        family: support.oldest(family, stock)
        for family in dict.fromkeys(release.family for release in support.releases)
    }
    return {family: release and str(release) for family, release in oldest.items()}


def _weights(analysis: Analysis, sources: Sequence[Weight], digests: bool) -> Iterator[StoredWeight]:
    uses = analysis.once(first_uses)
    scan = analysis.once(value_scan.with_digests).finish() if digests else None
    for weight in sources:
        op, op_name, slot, part = uses.get(weight, (None, None, None, None))
        stored = weight.name, weight.dtype, weight.shape, weight.bytes, scan.digest(weight) if scan else None
        yield StoredWeight(*stored, op, op_name, slot, part, weight.role, weight.aliases)


def _undecoded(analysis: Analysis) -> dict[str, str]:
    digests: defaultdict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
    for name, read in (*analysis.model.undecoded, *_attribute_values(analysis.model)):
        for chunk in read(value_pass.CHUNK_BYTES):
            digests[name].update(chunk)
    return {name: digest.hexdigest()[:_DIGITS] for name, digest in sorted(digests.items())}


def _attribute_values(model: Model) -> Iterator[Undecoded]:
    """Yields the tensors and numbers that operators keep in attributes, so that changes to them can be detected."""
    for graph in model.graphs.values():
        for op in (op for op in graph.ops if op.details.attributes):
            if any(key is not None and graph.tensor(key).weight for key in op.outputs[:1]):
                continue
            for name, value in op.attributes.items():
                if isinstance(value, TensorAttribute) and value.values:
                    yield Undecoded("constants in attributes", value.values.read)
                elif name == "value" and isinstance(value, int | float):
                    yield Undecoded("constants in attributes", partial(_spelled, value))


def _spelled(value: float, chunk_size: int) -> Iterator[bytes]:
    yield repr(value).encode()


def _operators(analysis: Analysis) -> Mapping[str, OperatorUse]:
    model = analysis.model
    uses = Counter[tuple[str, int, tuple[str, ...], str]]()
    for graph in model.graphs.values():
        # Each input is described by the type of its producer, since converters renumber names.
        feeders = defaultdict(str, {key: op.type for op in graph.ops for key in op.outputs})
        uses.update(
            (op.type, op.version, tuple([feeders[key] for key in op.inputs if key is not None]), _options(model, op))
            for op in graph.ops
        )
    versions: dict[str, list[int]] = {}
    descriptions: dict[str, list[str]] = {}
    for (kind, version, inputs, options), count in uses.items():
        versions.setdefault(kind, []).append(version)
        descriptions.setdefault(kind, []).extend([f"({list(inputs)!a}, {options})"] * count)
    macs = _macs_by_type(analysis) if model.graphs else Counter()
    return {
        kind: OperatorUse(
            count,
            max(versions[kind]),
            macs[kind],
            hashlib.sha256("\n".join(sorted(descriptions[kind])).encode()).hexdigest()[:_DIGITS],
        )
        for kind, count in model.op_counts.items()
    }


def _macs_by_type(analysis: Analysis) -> Counter[str]:
    from modelgate.analysis import cost

    macs = Counter[str]()
    for op_cost in filter(attrgetter("macs"), cost.op_costs(analysis)):
        macs[op_cost.op.type] += op_cost.macs
    return macs


def _options(model: Model, op: Op) -> str:
    if not (attributes := op.details.attributes):
        return "[]"
    options = (
        (name, ascii(value))
        for name, value in attributes.items()
        if name not in _INCIDENTAL and not name.startswith("_") and _is_setting(model, value)
    )
    return ascii(sorted(options))


def _is_setting(model: Model, value: Any) -> bool:
    items = value if type(value) is tuple else (value,)
    return not any(
        isinstance(item, TensorAttribute) or (isinstance(item, str) and item in model.graphs) for item in items
    )
