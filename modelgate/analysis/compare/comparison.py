"""How two snapshots differ."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from modelgate.analysis.compare import pairing
from modelgate.analysis.compare.layers import Layer, group
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.analysis.contract import comparing, parts
from modelgate.analysis.contract.difference import Difference
from modelgate.analysis.weights.places import Place
from modelgate.core.results.diff import CountChange, PartChange, RuntimeChange, VersionChange
from modelgate.sources import content

if TYPE_CHECKING:
    from modelgate.analysis.compare.values import Move

T = TypeVar("T")


def _numbers(release: str) -> list[int]:
    return [*map(int, re.findall(r"\d{1,9}", release))]


class Comparison:
    def __init__(
        self, old: Snapshot, new: Snapshot, *, unread: str | None = None, rule_inputs: Sequence[str] = ()
    ) -> None:
        """Compares two snapshots.

        `unread` says why their weight values were not read. `rule_inputs` names the changed files that rules read, such
        as samples.
        """
        self.old, self.new, self.unread, self._rule_inputs = old, new, unread, rule_inputs
        self._known: dict[Callable[[Comparison], Any], Any] = {}

    def once(self, work: Callable[[Comparison], T]) -> T:
        """Returns what a function works out from this comparison. Only the first call runs it."""
        if work not in self._known:
            self._known[work] = work(self)
        result: T = self._known[work]
        return result

    def place(self, pair: pairing.Pair) -> Place:
        return (self.new if pair.new else self.old).place(pair.latest)

    @cached_property
    def layers(self) -> tuple[list[Layer], list[Layer]]:
        return group(self.old), group(self.new)

    @cached_property
    def prefixes(self) -> tuple[str, str] | None:
        return pairing.prefix_change(self.old, self.new)

    @cached_property
    def pairs(self) -> list[pairing.Pair]:
        pairs = pairing.pair(self.old, self.new, self.prefixes, lambda: self.layers)
        # The layers are only needed again to name added or removed weights, and take as much memory as the weights.
        if all(map(all, pairs)):
            vars(self).pop("layers", None)
        return pairs

    @cached_property
    def by_change(self) -> Mapping[str, list[pairing.Pair]]:
        found = defaultdict[str, list[pairing.Pair]](list)
        for pair in self.pairs:
            found[pair.change].append(pair)
        return found

    @property
    def has_values_to_compare(self) -> bool:
        """Whether weight values can be compared: both models' files are available, and a shared weight may differ."""
        differ = map(self.by_change.__getitem__, ("revalued", "retyped", "resized"))
        requantized = (difference.change.change == "requantized" for difference in self.differences)
        return bool(not self.unread and self.old.origin and self.new.origin and (any(differ) or any(requantized)))

    @cached_property
    def moves(self) -> list[Move]:
        """For each changed weight, the distance between its old and its new values. Computing this reads both again."""
        if not self.has_values_to_compare:
            return []
        from modelgate.analysis.compare import values

        return list(values.measure(self.old, self.new, self.pairs))

    @cached_property
    def differences(self) -> list[Difference]:
        return comparing.differences(self.old, self.new, self.pairs, self.prefixes)

    @cached_property
    def parts(self) -> list[PartChange]:
        inputs = (PartChange(name, "changed", is_companion=True) for name in self._rule_inputs)
        return [*parts.changes(self.old, self.new), *inputs]

    @cached_property
    def undecoded_changes(self) -> list[str] | None:
        """The names of the changed parts of the model that modelgate only hashes. None if that cannot be told."""
        old, new = self.old.undecoded, self.new.undecoded
        if old is None or new is None:
            # A baseline of an earlier release has no digests of them.
            has_any = bool(new) or bool(self.new.origin and self.new.origin.model.uncounted_weights)
            return None if has_any and not self.has_same_files else []
        return [name for name in sorted({*old, *new}) if old.get(name) != new.get(name)]

    @cached_property
    def values_changed(self) -> bool | None:
        """Whether a weight that both sides have differs, or a part that hides weights. None if that is not known."""
        digests = [(old.digest, new.digest) for old, new in self.pairs if old and new]
        hides_weights = bool(self.new.origin and self.new.origin.model.uncounted_weights)
        if any(old and new and old != new for old, new in digests) or (hides_weights and self.undecoded_changes):
            return True
        is_compared = all(old and new for old, new in digests) and not (
            hides_weights and self.undecoded_changes is None
        )
        return False if is_compared else None

    @cached_property
    def has_same_files(self) -> bool | None:
        """Whether both versions have the same files by their digests, or None if one side has no digest."""
        if self.old.metrics.get("file_bytes") != self.new.metrics.get("file_bytes"):
            return False
        old, new = (
            snapshot.digest or (snapshot.origin and content.digest(snapshot.origin.tree, snapshot.origin.model.files))
            for snapshot in (self.old, self.new)
        )
        return old == new if old and new else None

    @cached_property
    def op_counts(self) -> dict[str, CountChange]:
        if not self.have_graphs:
            return {}
        old, new = ({kind: use.count for kind, use in side.operators.items()} for side in (self.old, self.new))
        kinds = (kind for kind in sorted(old | new) if old.get(kind) != new.get(kind))
        return {kind: CountChange(old.get(kind, 0), new.get(kind, 0)) for kind in kinds}

    @property
    def are_read(self) -> bool:
        return self.old.traits.is_read and self.new.traits.is_read

    @property
    def have_graphs(self) -> bool:
        return bool(self.old.dialect and self.new.dialect)

    @cached_property
    def raised_runtimes(self) -> list[RuntimeChange]:
        old, new = self.old.oldest_runtimes, self.new.oldest_runtimes
        changes = (RuntimeChange(family, was, new[family]) for family in new if (was := old.get(family)))
        return [change for change in changes if change.new is None or _numbers(change.new) > _numbers(change.old)]

    @cached_property
    def versions(self) -> list[VersionChange]:
        old, new = self.old, self.new
        if old.format != new.format:
            return []
        shared = sorted(old.operators.keys() & new.operators.keys())
        found = [VersionChange("operator", k, old.operators[k].version, new.operators[k].version) for k in shared]
        for domain in sorted({*old.opsets, *new.opsets}):
            found.append(
                VersionChange(
                    "opset", domain or new.traits.default_opset, old.opsets.get(domain), new.opsets.get(domain)
                )
            )
        if name := new.traits.version_title:
            found.append(VersionChange("format", name, old.format_version, new.format_version))
        return [change for change in found if change.old != change.new]
