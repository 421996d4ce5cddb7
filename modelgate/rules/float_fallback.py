"""The rule against float compute in a model that was meant to compute in integers."""

from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options.kinds import FLAG, PERMISSION, Option, choice
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import per_type

_CALIBRATE = "quantize activations too, with calibration data"


@rule(
    "float-fallback",
    Option("applies-to", choice("quantized", "all"), "With `all`, a model that was never quantized is flagged too."),
    Option("allow-weight-only", PERMISSION, "Pass a model whose weights alone are quantized.", default=False),
    Option("hybrid-only", FLAG, "Pass float operators, unless `applies-to` is `all`.", default=False),
)
def float_fallback(target: Target, applies_to: str | None, allow_weight_only: bool, hybrid_only: bool) -> Outcome:
    """Flags float and hybrid compute in a quantized model.

    ## Why
    A converter that cannot quantize an operator leaves it in float without a word. An NPU then hands that part to the
    CPU, or refuses the model. A hybrid kernel has integer weights and float activations, and is no integer compute.

    ## Fix
    Convert with calibration data and `supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]`, or ONNX Runtime's
    `quantize_static`, and replace the layers that have no integer kernel. The subject is the operator type.

    Not flagged: a float or float16 model; quantizing, dequantizing and reshaping, as at the model's edge; a detector's
    `TFLite_Detection_PostProcess`; and ONNX operators between `DequantizeLinear` and `QuantizeLinear`, which runtimes
    fuse. `recommended` sets `allow-weight-only`, since dynamic-range and 4-bit models are hybrid on purpose.

    ```yaml
    rules:
      float-fallback: {allow-weight-only: false, ignore: [SOFTMAX]}
    ```
    """
    require_integer = applies_to == "all"
    precision = target.analysis.dialect.precision(unless_float=not require_integer)
    if precision is None:
        raise NotApplicableError(f"{target.a_file} does not fix the precision of its kernels")
    integer, hybrid, floating = precision
    if integer or require_integer or not allow_weight_only:
        yield from per_type(hybrid, "is hybrid: integer weights, float activations", _CALIBRATE)
    if integer and (require_integer or not hybrid_only):
        yield from per_type(floating, "computes in float in an integer model", "quantize it, or replace the layer")
    elif require_integer and floating:
        types = display.listing(sorted({op.type for op in floating}), 5)
        message = f"this is not an integer model: it has {display.plural(len(floating), 'float operator')}"
        yield Problem(message, "model", (f"types: {types}", _CALIBRATE), len(floating))
