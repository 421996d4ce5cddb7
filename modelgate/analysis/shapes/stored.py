"""The shapes that a file stores, which check the inferred ones and fill their gaps."""

from modelgate.analysis.shapes.feeds import Feeds, sizes
from modelgate.core import display
from modelgate.core.causes import Cause
from modelgate.core.facts import Dims, Fact, MisfitError, Step
from modelgate.core.model import Tensor
from modelgate.core.shape_rules import ShapeRules


class StoredShapes:
    def __init__(self, rules: ShapeRules, feeds: Feeds) -> None:
        self._rules, self._feeds = rules, feeds
        self._trusted = feeds.as_stored
        # An input is often made dynamic by an edit, which leaves the old sizes in all the other tensors.
        self._unsized_inputs = set(rules.unsized)

    def fact(self, tensor: Tensor) -> Fact:
        """Returns the shape and dtype that the file stores for a tensor that no operator produces."""
        fact = Fact(sizes(tensor.shape, self._feeds.named_sizes), dtype=tensor.dtype)
        if fact.elements is not None:
            return fact
        return fact._replace(cause=Cause(f"the model does not fix the size of {display.shorten(tensor.name)}"))

    def complete(self, step: Step, tensor: Tensor, inferred: Dims | None, cause: str | None) -> Dims | None:
        """Returns an inferred shape with its gaps filled from the stored one. Raises MisfitError if they contradict."""
        stored = sizes(tensor.shape, self._feeds.named_sizes)
        if stored is None or stored == inferred or not self._feeds.as_stored:
            return inferred
        if stored == () and self._rules.is_unranked(step, tensor, inferred):
            return inferred
        if inferred is not None and not _agree(inferred, stored):
            # Shapes left from before an edit would fill later gaps with wrong sizes.
            self._trusted = self._rules.declared and self._rules.run_knows_more
            shown = display.shape(tensor.shape), display.shape(inferred)
            raise MisfitError(f"{tensor.name} is stored as {shown[0]}, but is {shown[1]}")
        if not self._trusted or (cause or step.inherited_cause()) in self._unsized_inputs:
            return inferred
        if inferred is None:
            return stored
        return tuple(other if own is None else own for own, other in zip(inferred, stored, strict=True))


def _agree(left: Dims, right: Dims) -> bool:
    pairs = zip(left, right, strict=False)
    return len(left) == len(right) and all(own == other or None in (own, other) for own, other in pairs)
