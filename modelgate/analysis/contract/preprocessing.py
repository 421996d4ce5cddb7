"""Compares how two versions of a model prepare their inputs."""

import math
from collections.abc import Iterator, Mapping, Sequence

from modelgate.analysis import preprocessing
from modelgate.analysis.compare.pairing import Pair
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract import ports
from modelgate.analysis.contract.difference import Difference
from modelgate.core import display
from modelgate.core.results.diff import InterfaceChange

_TRUTHS = {"yes": "true", "1": "true", "no": "false", "0": "false"}


def differences(old: Snapshot, new: Snapshot, pairs: Sequence[Pair]) -> Iterator[Difference]:
    """Yields one difference for each input whose preprocessing changed, and one for that in the metadata."""
    before, after = old.contract.preprocessing or {}, new.contract.preprocessing or {}
    old_inputs, new_inputs = old.contract.inputs or (), new.contract.inputs or ()
    sources = ports.pair_ports(old_inputs, new_inputs, by_position=True) if before else {}
    names = {old_inputs[source].name: new_inputs[target].name for target, source in sources.items()} | {"": ""}
    for old_name, was in before.items():
        now = after.get(names.get(old_name, old_name), {})
        changed = {step: value for step, value in was.items() if step in now and not _agree(value, now[step])}
        # Another format keeps its own things, and `interface-change` reports metadata that is lost whole.
        is_comparable = old.format == new.format and (now or not old_name)
        lost = {step: value for step, value in was.items() if step not in now and is_comparable}
        name = f"of input {display.shorten(names.get(old_name, old_name))}" if old_name else "in the metadata"
        if changed:
            yield _changed(old, new, pairs, name, changed, {step: now[step] for step in changed})
        elif lost:
            change = InterfaceChange("removed", "preprocessing", name, _shown(lost))
            details = ("callers that read it from the model now use their own defaults",)
            yield Difference(change, "doubtful", kind="preprocessing", details=details)


def _changed(
    old: Snapshot, new: Snapshot, pairs: Sequence[Pair], name: str, was: Mapping[str, str], now: Mapping[str, str]
) -> Difference:
    from modelgate.analysis.function import training

    is_trained = training.has_trained_kernels(old, new, pairs)
    effect = "the weights changed too" if is_trained else "the same weights now get other inputs"
    change = InterfaceChange("changed", "preprocessing", name, _shown(was), _shown(now))
    return Difference(change, "doubtful" if is_trained else "breaking", kind="preprocessing", details=(effect,))


def _agree(old: str, new: str) -> bool:
    before, after = preprocessing.numbers_in(old), preprocessing.numbers_in(new)
    if before and after and (len(before) == len(after) or 1 in (len(before), len(after))):
        pairs = zip(before * len(after), after * len(before), strict=True)
        return all(math.isclose(one, other, rel_tol=2e-3, abs_tol=1e-9) for one, other in pairs)
    return _TRUTHS.get(old.lower(), old.lower()) == _TRUTHS.get(new.lower(), new.lower())


def _shown(steps: Mapping[str, str]) -> str:
    from modelgate.analysis.function import wording

    def value(text: str) -> str:
        numbers = preprocessing.numbers_in(text) or []
        return wording.number(numbers[0]) if len(numbers) == 1 and 0 < numbers[0] < 0.1 else display.shorten(text)

    return " and ".join(f"{display.shorten(step)} {value(text)}" for step, text in steps.items())
