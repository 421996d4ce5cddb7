"""Rules against dtypes that the target does not want."""

from collections.abc import Iterator, Sequence

from modelgate.analysis.graph.usage import inference_ops
from modelgate.analysis.weights.names import users_by_weight
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Weight
from modelgate.core.options import globs
from modelgate.core.options.kinds import Option, list_of, scalar
from modelgate.core.options.looser import if_more_allowed
from modelgate.rules import dtype_names
from modelgate.rules.rule import Outcome, Problem, Target, rule
from modelgate.rules.wording import about_weight

_DTYPES = list_of(scalar("a dtype", dtype_names.glob), "a list of dtypes or globs").looser_by(if_more_allowed)


@rule(
    "allowed-dtypes",
    Option("dtypes", _DTYPES, "For both weights and activations."),
    Option("weights", _DTYPES, "For weights, in place of `dtypes`."),
    Option("activations", _DTYPES, "For inputs and computed tensors, in place of `dtypes`."),
    needs_one_of=("dtypes", "weights", "activations"),
)
def allowed_dtypes(
    target: Target, dtypes: Sequence[str] | None, weights: Sequence[str] | None, activations: Sequence[str] | None
) -> Outcome:
    """Allows only the listed element types, for weights and for activations.

    ## Why
    A target has kernels for a few types. With any other, the model fails on the device or falls back to the CPU; and a
    quantization step that was skipped goes unseen.

    ## Fix
    Convert to the type that the target wants, or add the type to the list. Biases and shape constants are weights, so
    an int8 model also needs `int32`. Activations' types are inferred where the file does not store them; of a
    SavedModel, only what its signatures run counts. Subjects are such as `weights/float32` and `activations/int64`.
    Plain bytes that only a TFLite custom operator reads, such as an NPU's program, are passed over. Short names
    such as `fp16` and `bf16` work too.

    ```yaml
    rules:
      allowed-dtypes: {weights: [int8, int32], activations: [int8]}
    ```
    """
    model = target.model
    if (allowed := dtypes if weights is None else weights) is not None:
        by_size = sorted(_typed_weights(target), key=lambda weight: -weight.bytes)
        yield from _outside("weight", [(weight.name, weight.dtype) for weight in by_size], allowed)
        for cause in model.uncounted_weights[:1]:
            yield Problem(f"not all weights are known: {cause}", "weights/unknown", unchecked=True)
    if activations is not None:
        target.require_graph()
    if (allowed := dtypes if activations is None else activations) is not None and model.graphs:
        yield from _outside("activation", list(_activations(target)), allowed)


def _typed_weights(target: Target) -> Iterator[Weight]:
    """Yields the weights whose dtype tells their precision, which leaves out a compiled program stored as bytes."""
    readers = target.analysis.dialect.types_with("reads_program")
    for weight in target.model.weights:
        may_be_program = readers and weight.dtype == "uint8" and not weight.quantization
        users = target.analysis.once(users_by_weight).get(weight) if may_be_program else None
        if not users or any(op.type not in readers for _, op, _ in users):
            yield weight


def _activations(target: Target) -> Iterator[tuple[str, str | None]]:
    from modelgate.analysis import shapes

    model = target.model
    ports = {port.tensor: port for port in model.inputs or ()}
    yield from ((port.names[0], port.dtype) for port in model.inputs or ())
    for graph, op in inference_ops(target.analysis):
        # A constant is a weight, or text such as an assertion's message.
        if "constant" in target.analysis.dialect.describe(op).traits:
            continue
        for key in op.outputs:
            if key is None or (graph is model.entry and key in ports) or graph.tensor(key).weight:
                continue
            # A spare output, such as a fused batch norm's workspace, holds nothing that the model computes with.
            if key == op.outputs[0] or key in graph.consumers or key in graph.outputs:
                tensor = graph.tensor(key)
                yield tensor.name, tensor.dtype or shapes.declared(target.analysis).tensor(graph.name, key).dtype


def _outside(noun: str, tensors: Sequence[tuple[str, str | None]], allowed: Sequence[str]) -> Outcome:
    by_dtype: dict[str, list[str]] = {}
    for name, dtype in tensors:
        by_dtype.setdefault(dtype or "unknown", []).append(name)
    for dtype, names in sorted(by_dtype.items()):
        count, subject, where = display.plural(len(names), noun), f"{noun}s/{dtype}", f"at: {display.listing(names)}"
        if dtype == "unknown":
            message = f"the dtype of {count} cannot be inferred; store the types in the file, or ignore {subject}"
            yield Problem(message, subject, (where,), unchecked=True)
        elif dtype not in dtype_names.NOT_DATA and not globs.matches_any(dtype, allowed):
            details = (where, f"allowed: {display.listing(allowed, 10) or 'none'}")
            yield Problem(f"{dtype} is not an allowed dtype ({count})", subject, details, len(names))


@rule("float64-weights")
def float64_weights(target: Target) -> Outcome:
    """Flags weights in double precision.

    ## Why
    NumPy's default type slips into a model through a constant or a preprocessing table. It doubles the size, is many
    times slower on GPUs, and most mobile runtimes and accelerators do not have it.

    ## Fix
    Cast to float32 before the export. The subject is the weight. Scalars, which is how Python's own numbers are stored,
    optimizer state, and the values of trees and of scikit-learn's estimators are not flagged.

    ```yaml
    rules:
      float64-weights: {ignore: [solver/*]}
    ```
    """
    if target.model.tabular:
        raise NotApplicableError("tabular models compute in the precision that their library chooses")
    wide = [w for w in target.model.weights if w.dtype in ("float64", "complex128") and w.params > 1]
    for weight in sorted((w for w in wide if w.role != "optimizer"), key=lambda weight: -weight.bytes):
        advice = f"cast it to single precision to save {display.size(weight.bytes // 2)}"
        yield about_weight(weight, "is in double precision", (advice,), weight.bytes)
