"""Rules against operators that the stock runtime lacks."""

from modelgate.analysis.graph.usage import running_ops
from modelgate.core.errors import NotApplicableError
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_callback, per_type


@rule("custom-ops", needs="graph")
def custom_ops(target: Target) -> Outcome:
    """Flags operators that the stock runtime lacks.

    ## Why
    The model loads on its author's machine, where the operator's library is registered, and nowhere else.

    ## Fix
    Rewrite the layer with standard operators. If your runtime does register the operator, ignore its type.

    Stock means TensorFlow 2.21, LiteRT 2.4, and ONNX 1.24 with what ONNX Runtime 1.32 adds. LiteRT has a few custom
    operators, such as `TFLite_Detection_PostProcess` and those that XNNPACK supplies, and lacks most of StableHLO's.
    For another ONNX runtime, also set `forbidden-ops: ["com.microsoft*"]`.
    In a C array, the kernels that TFLite Micro ships are stock too. Functions that the file defines are not custom.
    Flex operators are left to `flex-ops`, and Python callbacks to `invalid-graph`, unless this rule is an error.

    ```yaml
    rules:
      custom-ops: {ignore: [edgetpu-custom-op]}
    ```
    """
    dialect = target.analysis.dialect
    callbacks = (op for _, op in running_ops(target.analysis, "callback"))
    if "invalid-graph" not in target.enabled or "custom-ops" in target.errors:
        yield from per_callback(callbacks)
    if (unsupported := dialect.unsupported()) is None:
        yield Problem(f"modelgate does not know which operators a {target.model.format} runtime has", unchecked=True)
    custom = (op for op in unsupported or () if "callback" not in dialect.describe(op).traits)
    advice = "replace it, or ignore it if your runtime registers it"
    yield from per_type(custom, f"is not in {dialect.stock_runtime}", advice)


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
    if "flex" not in target.analysis.format.capabilities:
        raise NotApplicableError("only a TFLite model can have Flex operators")
    ops = (op for _, op in target.model.find_ops(target.analysis.dialect.types_with("flex").__contains__))
    return per_type(ops, "needs the Flex delegate", "rewrite the layer, and convert without SELECT_TF_OPS")
