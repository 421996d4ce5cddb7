"""Compares the tokens that end generation in two versions of a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from modelgate.analysis.contract.difference import Difference, Effect
from modelgate.core import display
from modelgate.core.language import Stops
from modelgate.core.results.diff import InterfaceChange

# Given ids, returns the tokens that have them.
Names = Callable[[Sequence[int]], Mapping[int, str]]


def differences(old: Stops, new: Stops, old_names: Names, new_names: Names) -> Iterator[Difference]:
    """Yields the stop tokens that the library no longer stops on, or else those that another loader loses."""

    def difference(source: str, lost: Sequence[int], now: Sequence[int], effect: Effect, remark: str) -> Difference:
        change = InterfaceChange("removed", "tokenizer", "stop token", _listed(lost, old_names))
        details = (f"{source} now stops on {_listed(now, new_names) or 'nothing'}; {remark}",)
        message = f"{change.old} {'are no longer stop tokens' if lost[1:] else 'is no longer a stop token'}"
        return Difference(change, effect, kind="tokenizer", details=details, message=message)

    # Of a folder that is known in part, only the same key can be compared.
    if not (old.is_partial or new.is_partial) and (lost := [at for at in old.ids if at not in new.ids]):
        yield difference(new.source, lost, new.ids, "breaking", "generation runs on past the lost one")
        return
    before, after = ({side.source: side.ids, **side.others} for side in (old, new))
    for source, now in after.items():
        if lost := [token_id for token_id in before.get(source, ()) if token_id not in now]:
            is_another_stop = bool(now) and {*now} <= {*old.ids, *new.ids} and source != new.source
            remark = "the loaders and converters that read this key run on past the lost one"
            yield difference(source, lost, now, "doubtful" if is_another_stop else "breaking", remark)
            return


def _listed(ids: Sequence[int], names: Names) -> str:
    known = names(ids)
    return display.listing([f"{known[at]} ({at})" if at in known else str(at) for at in ids], 6)
