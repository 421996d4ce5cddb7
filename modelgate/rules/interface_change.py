"""The rule against changes that callers of the base's version would notice."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelgate.core.errors import NotApplicableError
from modelgate.rules import differences
from modelgate.rules.rule import Outcome, Problem, Target, rule

if TYPE_CHECKING:
    from modelgate.analysis.contract.difference import Difference


def _removed(path: str) -> Outcome:
    yield Problem("the model is removed, which breaks whatever still loads it", path)


@rule("interface-change", scope="change", if_removed=_removed)
def interface_change(target: Target) -> Outcome:
    """Flags what breaks a call or a loader that worked with the base's version, and a removed model.

    ## Why
    Code that uses a model by name or by position breaks, or silently reads the wrong tensor, when an input or output
    is removed, renamed, reordered, retyped or reshaped, or an input is added. A weights file is loaded by the names of
    its tensors, so there it is a removed, renamed or reshaped tensor. So is a label that is added, removed or moved,
    and the loss of a file that loading needs, such as a packed file, `TFLITE_METADATA` or `config.json`.

    A tabular model is called with columns, so there it is a feature that is added, removed, renamed or reordered, lost
    feature names or categories, other classes, and another objective. The inputs and outputs in Triton's
    `config.pbtxt` and in MLflow's signature count as the model's own. See [What fails by default](defaults.md) and
    [Model servers](serving.md).

    These pass: a wider interface, such as a dynamic batch, a further output or a new signature; a new scale or zero
    point; another precision; a tied head or a buffer that is no longer stored; rows appended to a vocabulary, and
    another LoRA rank, where the config states them; and the names and layout of another file format.

    By default it only warns where the files leave doubt: other sizes that follow the config, the layers inside a
    Keras or TorchScript model, a new name for a port that callers take by position, and a conversion that changes
    more than names and layout. It also warns of another loss for the same kind of prediction, and of a pickle that
    another minor release of its library wrote.

    ## Fix
    Export the model with its old interface, or change its callers and run `modelgate accept`.
    What `inputs` and `outputs` pin as an error is left to those rules. Tensors that changed in the same way are one
    finding, which `ignore` takes as `weights reshaped`, say, or by name.

    ```yaml
    rules:
      interface-change: {severity: error, ignore: ["debug_*"]}
    ```
    """
    comparison = target.compared
    if comparison.old.missing:
        yield Problem(f"the base's interface is not known: {comparison.old.missing}", unchecked=True)
        return
    if not comparison.old.traits.is_read:
        raise NotApplicableError("its base was not read")
    for difference in comparison.differences:
        if difference.kind == "interface" and difference.effect != "harmless" and not _is_pinned(target, difference):
            yield differences.problem(difference)


def _is_pinned(target: Target, difference: Difference) -> bool:
    change = difference.change
    pinned = target.enabled.get(f"{change.role}s") if change.role in ("input", "output") else None
    is_weaker = "interface-change" in target.errors and f"{change.role}s" not in target.errors
    if pinned is None or is_weaker or change.signature is not None or change.config is not None:
        return False
    pin = next((pin for pin in pinned["expect"] if pin.name in difference.new_names), None)
    if change.change == "renamed":
        # A pin that holds on both sides is about the port's other name.
        return pin is None or pin.name not in difference.old_names
    if change.change in ("retyped", "reshaped"):
        return pin is not None and (pin.dtype if change.change == "retyped" else pin.shape) is not None
    return True
