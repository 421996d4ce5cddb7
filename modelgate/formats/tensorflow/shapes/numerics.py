"""Diagonals, decompositions, samplers and histograms."""

from modelgate.analysis.shapes import algebra
from modelgate.core.facts import Dims, Fact, Rule, Size, Step, UnknownError
from modelgate.core.tables import each

_EMPTY = Fact((0,))


def _matrices(step: Step) -> tuple[Dims, Size, Size, Size]:
    """The batch axes, the rows, the columns and the lesser of those two."""
    *batch, rows, columns = step.at_least(0, 2)
    return tuple(batch), rows, columns, algebra.least(rows, columns)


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


def _diagonal_matrix(step: Step) -> Fact:
    if step.has(1) and (step.values(1), step.values(2), step.values(3)) != ((0,), (-1,), (-1,)):
        return algebra.unknown_sizes(len(step.dims(0)) + 1 if step[1].elements == 1 else None)
    return Fact((*step.dims(0), step.size(0, -1)))


def _diagonal(step: Step) -> Fact:
    *batch, rows, columns = step.at_least(0, 2)
    if step.has(1) and step.values(1) != (0,):
        raise UnknownError
    return Fact((*batch, algebra.least(rows, columns)))


RULES: dict[str, Rule] = {
    "Diag": lambda step: Fact(step.dims(0) * 2),
    "DiagPart": lambda step: Fact(step.dims(0)[: len(step.dims(0)) // 2]),
    **each("MatrixDiag MatrixDiagV2 MatrixDiagV3", _diagonal_matrix),
    **each("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", _diagonal),
    "Svd": _svd,
    "Qr": _qr,
    "Lu": lambda step: [Fact(step.dims(0)), Fact(step.dims(0)[:-1])],
    "SelfAdjointEigV2": lambda step: [
        Fact(step.dims(0)[:-1]),
        Fact(step.dims(0)) if step.attr("compute_v") else _EMPTY,
    ],
    **each("MatrixDeterminant LogMatrixDeterminant", lambda step: [Fact(step.dims(0)[:-2])] * 2),
    **each("MatrixSolve MatrixTriangularSolve", lambda step: Fact(step[1].shape)),
    **{
        f"{kind}CandidateSampler": _candidates
        for kind in ("All", "Uniform", "LogUniform", "FixedUnigram", "LearnedUnigram", "ThreadUnsafeUnigram")
    },
    "ComputeAccidentalHits": lambda step: [Fact((None,))] * 3,
    "HistogramFixedWidth": lambda step: Fact((step.scalar(2),)),
    "Bincount": lambda step: Fact((step.scalar(1),)),
    "DenseBincount": lambda step: Fact((*step.dims(0)[:-1], step.scalar(1))),
}
