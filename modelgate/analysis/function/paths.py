"""Compares what lies on the way to each layer and to each output, in two versions with the same kernels."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from modelgate.analysis.function import explaining, probing, wording
from modelgate.analysis.function.change import Change
from modelgate.analysis.function.kernels import Link
from modelgate.analysis.function.matching import Allowance, Matcher, Outcome
from modelgate.analysis.function.settings import Settings
from modelgate.analysis.function.version import Version
from modelgate.core import display
from modelgate.core.flow import CONSTANTS, PASSING, Node

# Explaining takes far longer than comparing, and this many places tell the story.
_MOST_EXPLAINED = 40
_MOST_USES = 16
_MOST_EDITS = 3
_MISHAPS = {
    "transposed": "is transposed",
    "turned": "is transposed in height and width",
    "flipped": "is flipped along its window",
    "reordered": "has its output channels permuted, so that the classes are in another order",
}


class OutputPair(NamedTuple):
    old: int
    new: int
    name: str
    # False if it was paired by its position or its shape alone.
    is_certain: bool


class Paths:
    def __init__(self, matcher: Matcher, links: Sequence[Link], edits: int | None, resized: bool) -> None:
        """`edits` is how many operators came or went, or None between two dialects. With few, no converter ran."""
        are_twins, self._is_small_edit = edits == 0, edits is not None and 0 < edits <= _MOST_EDITS
        self._doubt: Change | None = None
        self._matcher, self._old, self._new = matcher, matcher.old, matcher.new
        self._links = {link.new: link for link in links}
        self._settings, self._are_twins = Settings(matcher, are_twins, resized), are_twins
        self._explained = 0
        self._mishaps: dict[str, list[Node]] = {}
        # By cause, the subject and the place of each path that it changes.
        self._causes: dict[str, list[tuple[str, str]]] = {}

    def changes(self, outputs: Sequence[OutputPair]) -> Iterator[Change]:
        for link in self._links.values():
            yield from self._layer(link)
        yield from self._outputs(outputs)
        for mishap, (node, *others) in self._mishaps.items():
            details: tuple[str, ...] = (f"and so: {display.listing([own.name for own in others])}",) if others else ()
            # A converter that turns every window has turned the data too.
            is_layout = mishap == "turned" and len(others) > 1 and not self._are_twins
            yield Change(node.name, f"the kernel of {wording.operator(node)} {_MISHAPS[mishap]}", details, is_layout)
        yield from [self._doubt] if self._doubt else []
        for cause, places in self._causes.items():
            (subject, place), later = places[0], [place for _, place in places[1:]]
            details = (f"and before {display.listing(later)}",) if place and later else ()
            yield Change(
                subject,
                f"{cause}, before {place}" if place else cause,
                details,
                also=tuple(name for name, _ in places[1:]),
            )

    def _layer(self, link: Link) -> Iterator[Change]:
        matcher, node = self._matcher, self._new.nodes[link.new]
        link, outcome = self._best_use(link)
        old_node = self._old.nodes[link.old]
        old, new = old_node.inputs[0], node.inputs[0]
        matcher.settle(link, outcome.scale if outcome.verdict == "same" else None)
        if link.mishap and self._is_uncompensated(link):
            self._mishaps.setdefault(link.mishap, []).append(node)
        if outcome.verdict == "different":
            if link.colours and self._compare(link._replace(colours=())).verdict == "same":
                yield Change(node.name, f"the kernel of {wording.operator(node)} has {_colours(link.colours)}")
            else:
                self._explain(old, new, node.name, wording.operator(node))
        if outcome.verdict == "unknown":
            self._note_doubt(old, new, node.name, wording.operator(node))
        if matcher.old_keys[old] != matcher.new_keys[new]:
            if not self._have_same_operators(old, new):
                return
            yield from self._settings.before(old, new)
        yield from self._settings.of_node(old_node, node)

    def _best_use(self, link: Link) -> tuple[Link, Outcome]:
        """Compares a layer's input. Of a shared kernel, it takes the old use that fits best, in any order."""
        outcome = self._compare(link)
        if outcome.verdict == "same" and self._old.nodes[link.old].settings == self._new.nodes[link.new].settings:
            return link, outcome
        uses = self._matcher.other_uses(link.old)
        if len(uses) > _MOST_USES:
            return link, Outcome("unknown")
        tried = [(link, outcome), *((own, self._compare(own)) for own in (link._replace(old=at) for at in uses))]
        settings = self._new.nodes[link.new].settings
        ranks = ("same", "unknown", "different")
        return min(
            tried, key=lambda own: (ranks.index(own[1].verdict), self._old.nodes[own[0].old].settings != settings)
        )

    def _compare(self, link: Link) -> Outcome:
        old, new = self._old.nodes[link.old].inputs[0], self._new.nodes[link.new].inputs[0]
        allowance = Allowance(link.colours, any_scale=link.kind != "same", any_channel_scales=link.kind == "balanced")
        outcome = self._matcher.compare(old, new, allowance)
        if outcome.verdict == "different" and not self._has_same_bias(link):
            return self._matcher.compare(old, new, allowance._replace(any_shift=True))
        return outcome

    def _has_same_bias(self, link: Link) -> bool:
        """Says whether the same constant is added to a layer's result. If not, it may hold a shift of the input."""
        probes = self._matcher.probes(probing.Mode())
        biases = _bias(self._old, link.old), _bias(self._new, link.new)
        # A converter drops a bias of zeros.
        old, new = (np.zeros(1) if at is None else probe[at].grid for probe, at in zip(probes, biases, strict=True))
        return old is not None and new is not None and probing.is_close(old, new, self._matcher.tolerance)

    def _is_uncompensated(self, link: Link) -> bool:
        """Says whether a rearranged kernel is in the same kind of layer, and no new operator can undo its order."""
        sides = (self._old, link.old), (self._new, link.new)
        if link.mishap == "reordered":
            old, new = (version.count_after(at, ("other", "channels")) for version, at in sides)
            return old == new
        return len({"upsampling" in dict(version.nodes[at].settings) for version, at in sides}) == 1

    def _have_same_operators(self, old: int, new: int) -> bool:
        """Says whether the same operators that are not worked out lie before two nodes. One could hide a padding."""
        before, after = self._matcher.values(old, new)
        return self._are_twins or (
            before.operators == after.operators and not (before.marks | after.marks) & probing.UNKNOWN
        )

    def _outputs(self, outputs: Sequence[OutputPair]) -> Iterator[Change]:
        moved: dict[str, str] = {}
        unmatched, matched = [], set()
        for pair in outputs:
            verdict = self._matcher.compare(self._old.outputs[pair.old], self._new.outputs[pair.new]).verdict
            source = pair if verdict == "same" else self._source_of(self._new.outputs[pair.new], outputs)
            if source:
                matched.add(source.old)
            if source and source != pair:
                if pair.is_certain and source.is_certain and verdict == "different":
                    moved[pair.name] = source.name
            elif pair.is_certain or source:
                yield from self._output(pair)
            else:
                unmatched.append(pair)
        # Outputs that could not be told apart by name or shape are told apart by what the others compute.
        left = [pair for pair in outputs if pair.old not in matched]
        if len(unmatched) == len(left) == 1 and len(outputs) == len(self._old.outputs) == len(self._new.outputs) > 1:
            yield from self._output(unmatched[0]._replace(old=left[0].old))
        for name, source_name in moved.items():
            first, second = display.shorten(name), display.shorten(source_name)
            if moved.get(source_name) != name:
                yield Change(name, f"output {first} now gives what output {second} gave")
            elif name < source_name:
                yield Change(name, f"the outputs {first} and {second} traded places", also=(source_name,))

    def _output(self, pair: OutputPair) -> Iterator[Change]:
        matcher, place = self._matcher, f"output {display.shorten(pair.name)}"
        old, new = self._old.outputs[pair.old], self._new.outputs[pair.new]
        verdict = matcher.compare(old, new).verdict
        if verdict == "different":
            self._explain(old, new, pair.name, place)
        elif verdict == "unknown":
            self._note_doubt(old, new, pair.name, place)
        if matcher.old_keys[old] != matcher.new_keys[new] and self._have_same_operators(old, new):
            yield from self._settings.before(old, new)

    def _note_doubt(self, old: int, new: int, subject: str, place: str) -> None:
        """Notes the first operator of unknown meaning that came or went, where little else did."""
        if self._is_small_edit and not self._doubt and self._explained < _MOST_EXPLAINED:
            self._explained += 1
            if cause := explaining.unknown_operators(self._matcher, old, new):
                details = ("modelgate cannot tell whether that changes the result; `diff --inputs` runs both",)
                self._doubt = Change(subject, f"{cause}, before {place}", details, doubtful=True)

    def _source_of(self, new: int, outputs: Sequence[OutputPair]) -> OutputPair | None:
        """Returns the old output that a new node computes, if any."""
        if self._explained >= _MOST_EXPLAINED:
            return None
        self._explained += len(outputs) > _MOST_USES
        found = (pair for pair in outputs if self._matcher.compare(self._old.outputs[pair.old], new).verdict == "same")
        return next(found, None)

    def _explain(self, old: int, new: int, subject: str, place: str) -> None:
        if self._explained >= _MOST_EXPLAINED:
            return
        self._explained += 1
        if explanation := explaining.explain(self._matcher, old, new, self._links):
            self._causes.setdefault(explanation.text, []).append((subject, "" if explanation.has_place else place))
            self._matcher.forget(explanation.nodes or [new])


def _bias(version: Version, layer: int) -> int | None:
    """Returns the constant that is added right after a layer."""
    for node in map(version.nodes.__getitem__, version.chain(layer)):
        if node.kind == "add":
            return next((source for source in node.inputs if version.nodes[source].stage == CONSTANTS), None)
        if node.kind not in PASSING:
            break
    return None


def _colours(order: tuple[int, ...]) -> str:
    if order == (2, 1, 0):
        return "its input channels reversed, as from RGB to BGR"
    return f"its input channels in the order {', '.join(map(str, order))}"
