"""Operators that the stock runtime lacks."""

from __future__ import annotations

from collections.abc import Iterator

from modelgate.analysis import onnx_opsets
from modelgate.analysis.usage import running_ops
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Model, Op
from modelgate.rules._findings import per_type
from modelgate.rules.rule import Outcome, Target, rule

_CALLBACKS = ("PyFunc", "PyFuncStateless", "EagerPyFunc", "PythonOp", "PyOp")
# Stored as custom operators, but LiteRT 2.4's default resolver has them.
_IN_LITERT = ("TFLite_Detection_PostProcess", "AudioSpectrogram", "Mfcc", "NumericVerify")
_RUNTIMES = {"tensorflow": "stock TensorFlow", "tflite": "stock LiteRT", "onnx": "the ONNX standard or ONNX Runtime"}


def _is_callback(kind: str) -> bool:
    return kind.rpartition("::")[2].removeprefix("Flex") in _CALLBACKS


def _lacking_in_onnx(model: Model, kind: str) -> bool:
    known, domain = onnx_opsets.known(), onnx_opsets.domain_of(kind)
    is_newer = domain in known.newest and model.opsets.get(domain, 0) > known.newest[domain]
    return kind not in known.standard and kind not in known.onnxruntime and not is_newer


def _custom(model: Model) -> Iterator[Op]:
    if model.dialect == "onnx":
        found = model.find_ops(lambda kind: _lacking_in_onnx(model, kind))
        # The file itself defines a local function.
        return (op for _, op in found if not any(model.graphs[name].parent is None for name in op.calls))
    stock = _IN_LITERT if model.dialect == "tflite" else ()
    return (op for graph in model.graphs.values() for op in graph.ops if op.domain == "custom" and op.type not in stock)


@rule("custom-ops")
def custom_ops(target: Target) -> Outcome:
    """Flags operators that the stock runtime lacks, and Python callbacks.

    ## Why
    The model loads on its author's machine, where the operator's library is registered, and nowhere else. A Python
    callback (`tf.py_function`) is worse: the file holds only a token for a function of the process that wrote it.

    ## Fix
    Rewrite the layer with standard operators. If your runtime does register the operator, ignore its type.

    Stock means TensorFlow 2.21, LiteRT 2.4 with its own custom operators such as `TFLite_Detection_PostProcess`, and
    ONNX 1.24 with what ONNX Runtime 1.32 adds. For another ONNX runtime, also set `forbidden-ops: ["com.microsoft*"]`.
    Functions that the file defines are not custom, and Flex operators are left to `flex-ops`.

    ```yaml
    rules:
      custom-ops: {ignore: [edgetpu-custom-op]}
    ```
    """
    target.graphs()
    model = target.model
    callbacks = (op for _, op in running_ops(target.analysis, _is_callback))
    yield from per_type(callbacks, "calls Python code that is not in the file", "rewrite the function with operators")
    custom = (op for op in _custom(model) if not _is_callback(op.type))
    advice = "replace it, or ignore it if your runtime registers it"
    yield from per_type(custom, f"is not in {_RUNTIMES[model.dialect or '']}", advice)


@rule("flex-ops")
def flex_ops(target: Target) -> Outcome:
    """Flags TensorFlow operators in a TFLite model.

    ## Why
    Each needs the Flex delegate, a large part of TensorFlow, linked into the app. Without it the model does not load,
    and many bindings, accelerators and all microcontrollers do not have it.

    ## Fix
    Convert without `SELECT_TF_OPS`; the converter then names the layers to rewrite. If the app does link the delegate,
    ignore the types that you expect, so that a new one still shows.

    ```yaml
    rules:
      flex-ops: {ignore: [FlexErf]}
    ```
    """
    if target.model.dialect != "tflite":
        raise NotApplicableError("only a TFLite model can have Flex operators")
    ops = (op for _, op in target.model.find_ops(lambda kind: kind.startswith("Flex")))
    return per_type(ops, "needs the Flex delegate", "rewrite the layer, and convert without SELECT_TF_OPS")
