"""Decompositions, samplers and histograms."""

from __future__ import annotations

from modelgate.analysis.shapes.facts import Dims, Fact, Rule, Size, Step, for_each

_EMPTY = Fact((0,))


def _matrices(step: Step) -> tuple[Dims, Size, Size, Size]:
    """The batch axes, the rows, the columns and the lesser of those two."""
    *batch, rows, columns = step.dims(0)
    return tuple(batch), rows, columns, None if rows is None or columns is None else min(rows, columns)


def _svd(step: Step) -> list[Fact]:
    batch, rows, columns, least = _matrices(step)
    sides = [Fact((*batch, size, size if step.attr("full_matrices") else least)) for size in (rows, columns)]
    return [Fact((*batch, least)), *(sides if step.attr("compute_uv") else [_EMPTY] * 2)]


def _qr(step: Step) -> list[Fact]:
    batch, rows, columns, least = _matrices(step)
    inner = rows if step.attr("full_matrices") else least
    return [Fact((*batch, rows, inner)), Fact((*batch, inner, columns))]


def _candidates(step: Step) -> list[Fact]:
    sampled = Fact((step.attr("num_sampled"),))
    return [sampled, Fact((step.dims(0, 2)[0], step.attr("num_true"))), sampled]


RULES: dict[str, Rule] = {
    "Svd": _svd,
    "Qr": _qr,
    "SelfAdjointEigV2": lambda step: [
        Fact(step.dims(0)[:-1]),
        Fact(step.dims(0)) if step.attr("compute_v") else _EMPTY,
    ],
    **for_each("MatrixDeterminant LogMatrixDeterminant", lambda step: [Fact(step.dims(0)[:-2])] * 2),
    **for_each("MatrixSolve MatrixTriangularSolve", lambda step: Fact(step[1].shape)),
    **{
        f"{kind}CandidateSampler": _candidates
        for kind in ("All", "Uniform", "LogUniform", "FixedUnigram", "LearnedUnigram", "ThreadUnsafeUnigram")
    },
    "ComputeAccidentalHits": lambda step: [Fact((None,))] * 3,
    "HistogramFixedWidth": lambda step: Fact((step.scalar(2),)),
    "Bincount": lambda step: Fact((step.scalar(1),)),
    "DenseBincount": lambda step: Fact((*step.dims(0)[:-1], step.scalar(1))),
}
