"""One table for each dialect: an operator's family, and which of its inputs are its kernel and its bias."""

from __future__ import annotations

from modelgate.analysis.operators import onnx, tensorflow, tflite
from modelgate.analysis.operators.operator import Family, Operator
from modelgate.core.model import Dialect, Op, TensorKey

__all__ = ["Family", "Operator", "biases", "describe", "kernels"]

_TABLES = {"tensorflow": tensorflow.OPERATORS, "tflite": tflite.OPERATORS, "onnx": onnx.OPERATORS}
_OTHER = Operator("other")
_CALL = Operator("call")


def describe(dialect: Dialect | None, op: Op) -> Operator:
    if op.calls and dialect != "tflite" and _calls_by_its_type(op):
        return _CALL
    if op.domain == "flex":
        return tensorflow.OPERATORS.get(op.type.removeprefix("Flex"), _OTHER)
    if dialect == "tflite" and op.type == "LSTM" and op.attributes.get("kernel_type") == "BASIC":
        return tflite.BASIC_LSTM
    return _TABLES[dialect].get(op.type, _OTHER) if dialect and op.domain != "custom" else _OTHER


def kernels(dialect: Dialect | None, op: Op) -> tuple[TensorKey, ...]:
    return _present(op, describe(dialect, op).kernels)


def biases(dialect: Dialect | None, op: Op) -> tuple[TensorKey, ...]:
    return _present(op, describe(dialect, op).biases)


def _present(op: Op, positions: tuple[int, ...]) -> tuple[TensorKey, ...]:
    return tuple(key for at in positions if at < len(op.inputs) and (key := op.inputs[at]) is not None)


def _calls_by_its_type(op: Op) -> bool:
    called = op.calls[0].removeprefix("::")
    return called == op.type or called.startswith(f"{op.type}:")
