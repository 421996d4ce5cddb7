"""Rules against dimensions and signatures that a server or a device cannot take."""

from collections.abc import Sequence

from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.model import Model, Port, Shape
from modelgate.core.options import globs
from modelgate.core.options.kinds import NAME_GLOBS, Option, choice
from modelgate.core.options.looser import if_fewer_required
from modelgate.rules.rule import Outcome, Problem, Target, rule


def _ports(model: Model) -> tuple[Sequence[Port], Sequence[Port]]:
    """Returns the model's inputs, and its outputs if the file declares them."""
    if model.inputs is None:
        raise NotApplicableError(f"this {model.format} file does not say what its inputs are")
    return model.inputs, () if model.outputs_inferred else model.outputs or ()


def _problems(role: str, ports: Sequence[Port], verdict: str, advice: str) -> Outcome:
    for port in ports:
        message = f"{role} {display.shorten(port.names[0])} {verdict} ({display.shape(port.shape)})"
        yield Problem(message, port.names[0], (advice,), series=role)


def _is_dynamic(shape: Shape, start: int = 0) -> bool:
    return shape is None or not all(isinstance(size, int) for size in shape[start:])


@rule("static-shapes", Option("batch", choice("static", "any"), "With `any`, the first size may vary."))
def static_shapes(target: Target, batch: str | None) -> Outcome:
    """Requires every size of the inputs and outputs to be fixed.

    ## Why
    Microcontrollers, NPUs and GPU delegates plan their memory once. They refuse a dynamic size, or run the model at the
    placeholder size of 1 that the converter stored.

    ## Fix
    Export with fixed sizes. `input-shapes` does not help, since it does not change the file. Outputs are looked at once
    the inputs are fixed, and only where the file declares them. The subject is the input or output.

    ```yaml
    rules:
      static-shapes: {batch: any}
    ```
    """
    inputs, outputs = _ports(target.model)
    start = 1 if batch == "any" else 0
    dynamic = [port for port in inputs if _is_dynamic(port.shape, start)]
    yield from _problems("input", dynamic, "has a dynamic shape", "export it with fixed sizes")
    if not any(_is_dynamic(port.shape) for port in inputs):
        dynamic = [port for port in outputs if port.shape is not None and _is_dynamic(port.shape, start)]
        yield from _problems("output", dynamic, "has a dynamic shape", "declare its sizes, or pad it to fixed ones")


@rule("dynamic-batch")
def dynamic_batch(target: Target) -> Outcome:
    """Requires the first dimension of the inputs and outputs to be dynamic.

    ## Why
    An exporter fixes every size at that of its example input. A server that batches requests then fails on the first
    batch of another size.

    ## Fix
    Export with `dynamic_shapes` or `dynamic_axes` in PyTorch, or `None` in a `tf.TensorSpec`. Outputs are looked at
    once the inputs are dynamic. Scalars and tensors of unknown rank pass; ignore any other that has no batch.
    Shapes are then inferred at two batch sizes, to find an operator, such as a `Reshape`, that holds the batch fixed.

    ```yaml
    rules:
      dynamic-batch: {ignore: [temperature]}
    ```
    """
    for role, ports in zip(("input", "output"), _ports(target.model), strict=True):
        if fixed := [port for port in ports if port.shape and isinstance(port.shape[0], int)]:
            yield from _problems(role, fixed, "has a fixed batch size", "export it with a dynamic first dimension")
            if len(fixed) == sum(port.shape != () for port in ports):
                return
    if target.model.graphs:
        yield from _baked_in(target)


def _baked_in(target: Target) -> Outcome:
    """Yields the dynamic dimensions that only work at the size of the export's example.

    Two other sizes are tried, since at most one of them can be the example's.
    """
    from modelgate.analysis import shapes
    from modelgate.analysis.shapes import batch
    from modelgate.core.facts import UNKNOWN

    if not batch.has_dynamic_batch(target.analysis):
        return
    advice = "compute that shape from the input's, or use -1, and export it again"
    runs = {size: shapes.at_batch(target.analysis, size) for size in (2, 3)}
    for size, known in runs.items():
        for _, op, why, _ in batch.failures(known):
            failure = f"{op.type} {display.shorten(op.name)} fails: {why}"
            yield Problem(f"the batch is declared dynamic, but at size {size}, {failure}", op.name, (advice,))
            return
    for port in _ports(target.model)[1]:
        if port.shape and not isinstance(port.shape[0], int) and port.tensor is not None:
            two, three = (known.entry.facts.get(port.tensor, UNKNOWN).shape for known in runs.values())
            if two and three and two[0] is not None and two[0] == three[0]:
                verdict = f"has a first size of {two[0]} at any batch size, though it is declared dynamic"
                yield from _problems("output", [port], verdict, advice)


@rule(
    "signatures",
    Option(
        "require",
        NAME_GLOBS.looser_by(if_fewer_required),
        "The keys; by default serving_default.",
        default=("serving_default",),
    ),
)
def signatures(target: Target, require: Sequence[str]) -> Outcome:
    """Requires a SavedModel or a TFLite model to have the signatures that its callers ask for.

    ## Why
    TensorFlow Serving calls `serving_default` unless a request names another. A model that was saved without it loads,
    and then fails every request.

    ## Fix
    Pass `signatures={"serving_default": function}` when saving. The subject is the missing key.

    ```yaml
    rules:
      signatures: [serving_default, embed]
    ```
    """
    target.require("signatures", "signatures")
    keys = [signature.key for signature in target.model.signatures]
    for wanted in require:
        if not globs.select(set(keys), wanted):
            details = (f"its signatures: {display.listing(keys, 6) or 'none'}", "name it in `signatures=` when saving")
            yield Problem(f"missing signature {wanted}", wanted, details)
