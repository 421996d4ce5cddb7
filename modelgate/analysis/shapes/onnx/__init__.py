"""Shape rules for ONNX's operators.

Ours cover the operators that compute shapes, whose values must be folded, the common layers, and ONNX Runtime's own
operators. The `onnx` package answers for the rest, and is imported only when one of those is met.
"""

from __future__ import annotations

from modelgate.analysis.shapes.facts import Inferred, Step, UnknownOperatorError
from modelgate.analysis.shapes.onnx import arithmetic, arrays, layers, runtime
from modelgate.core.model import Graph

_RULES = arithmetic.RULES | arrays.RULES | layers.RULES | runtime.RULES


def infer(step: Step, graph: Graph, declared: bool) -> Inferred | None:
    if rule := _RULES.get(step.op.type):
        return rule(step)
    if step.op.domain not in ("", "ai.onnx.ml"):
        raise UnknownOperatorError
    return arithmetic.by_library(step)
