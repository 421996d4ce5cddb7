"""The one comparison, for `diff`, the base rules and the comment. It needs two snapshots, and no model."""

from __future__ import annotations

from functools import cached_property

from modelgate.analysis.comparison import attribution, interface, pairing, summary
from modelgate.analysis.comparison.snapshot import Snapshot
from modelgate.core.results.diff import CountChange, DiffResult, VersionChange


class Comparison:
    def __init__(self, old: Snapshot, new: Snapshot, *, digests: bool = True) -> None:
        """Without `digests`, the weights' values were not read."""
        self.old, self.new, self.digests = old, new, digests

    @cached_property
    def pairs(self) -> list[pairing.Pair]:
        return pairing.pair(self.old, self.new)

    @cached_property
    def interface(self) -> list[interface.Difference]:
        return [*interface.of_ports(self.old, self.new), *interface.of_weights(self.old, self.new, self.pairs)]

    @cached_property
    def op_counts(self) -> dict[str, CountChange]:
        if not self.have_graphs:
            return {}
        old, new = ({kind: use.count for kind, use in side.operators.items()} for side in (self.old, self.new))
        kinds = (kind for kind in sorted(old | new) if old.get(kind) != new.get(kind))
        return {kind: CountChange(old.get(kind, 0), new.get(kind, 0)) for kind in kinds}

    @property
    def have_graphs(self) -> bool:
        return bool(self.old.dialect and self.new.dialect)

    @cached_property
    def versions(self) -> list[VersionChange]:
        old, new = self.old, self.new
        if old.format != new.format:
            return []
        shared = sorted(old.operators.keys() & new.operators.keys())
        found = [VersionChange("operator", k, old.operators[k].version, new.operators[k].version) for k in shared]
        for domain in sorted({*old.opsets, *new.opsets}):
            found.append(VersionChange("opset", domain or "ai.onnx", old.opsets.get(domain), new.opsets.get(domain)))
        # TensorFlow's number is that of the producer, which asks nothing of a runtime.
        if old.dialect != "tensorflow":
            name = "IR" if old.format == "onnx" else old.format or ""
            found.append(VersionChange("format", name, old.format_version, new.format_version))
        return [each for each in found if each.old != each.new]

    def result(self, *, in_full: bool = False) -> DiffResult:
        """In full, with what a check leaves out: the weights that kept their size, and the assumptions."""
        assumed = dict.fromkeys(f"assumed: {each}" for each in (*self.old.assumptions, *self.new.assumptions))
        weights = sorted(self.pairs, key=lambda pair: -abs(pair.growth))
        others = (pair for pair in self.pairs if not pair.is_structural)
        return DiffResult(
            old=self.old.side(),
            new=self.new.side(),
            summary=summary.summarize(self),
            values_changed=summary.values_changed(self.pairs),
            weights=tuple(attribution.weight_change(pair, self) for pair in weights if pair.is_structural),
            op_counts=self.op_counts,
            interface=tuple(each.change for each in self.interface),
            versions=tuple(self.versions),
            attribution=tuple(attribution.attribute(self)),
            other_weights=tuple(attribution.weight_change(pair, self) for pair in others) if in_full else (),
            notes=(*summary.notes(self), *(assumed if in_full else ())),
        )
