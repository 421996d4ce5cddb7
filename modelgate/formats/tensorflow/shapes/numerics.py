"""Shape rules for diagonals, decompositions, samplers and histograms."""

from modelgate.analysis.shapes import algebra, products
from modelgate.core.facts import Dims, Fact, Rule, Size, Step, at_least, whole
from modelgate.core.tables import each

_EMPTY = Fact((0,))


def _matrices(step: Step) -> tuple[Dims, Size, Size, Size]:
    """Returns a matrix input's batch axes, rows, columns, and the lesser of rows and columns."""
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


def _band(step: Step) -> tuple[int, int]:
    """Returns the lowest and the highest diagonal. The main one is 0."""
    band = at_least(step.values(1), 1) if step.has(1) else (0,)
    lowest, *_, highest = whole(band * 2)
    return lowest, highest


def _diagonal_matrix(step: Step) -> Fact:
    lowest, highest = _band(step)
    *batch, length = step.at_least(0, 1)
    rows, columns = (step.scalar(2), step.scalar(3)) if step.has(1) else (-1, -1)
    least_rows, least_columns = algebra.plus(length, -min(highest, 0)), algebra.plus(length, max(lowest, 0))
    if rows == columns == -1:
        least_rows = least_columns = algebra.plus(length, max(-highest, lowest, 0))
    rows, columns = least_rows if rows == -1 else rows, least_columns if columns == -1 else columns
    return Fact((*(batch if lowest == highest else batch[:-1]), rows, columns))


def _diagonal(step: Step) -> Fact:
    lowest, highest = _band(step)
    batch, rows, columns, _ = _matrices(step)
    length = algebra.least(algebra.plus(rows, min(highest, 0)), algebra.plus(columns, -max(lowest, 0)))
    return Fact((*batch, length) if lowest == highest else (*batch, highest - lowest + 1, length))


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
    "MatrixSolve": lambda step: Fact(step[1].shape),
    "MatrixTriangularSolve": lambda step: Fact(products.matmul(step.dims(0), step.dims(1))),
    **{
        f"{kind}CandidateSampler": _candidates
        for kind in ("All", "Uniform", "LogUniform", "FixedUnigram", "LearnedUnigram", "ThreadUnsafeUnigram")
    },
    "ComputeAccidentalHits": lambda step: [Fact((None,))] * 3,
    "HistogramFixedWidth": lambda step: Fact((step.scalar(2),)),
    "Bincount": lambda step: Fact((step.scalar(1),)),
    "DenseBincount": lambda step: Fact((*step.dims(0)[:-1], step.scalar(1))),
}
