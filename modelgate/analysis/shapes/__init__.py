"""The dtype and shape of every tensor, as far as they can be known without running the model."""

from collections.abc import Sequence
from functools import cached_property

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.shapes import feeds
from modelgate.analysis.shapes.engine import Engine
from modelgate.analysis.shapes.order import needed_steps
from modelgate.core.facts import Contradiction, Fact, Frame, Step
from modelgate.core.model import TensorKey

__all__ = ["Contradiction", "Fact", "Frame", "Shapes", "Step", "at_batch", "declared", "for_inference"]


class Shapes:
    """The inferred shapes of a model that has a graph."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.model, self.dialect, self.rules = engine, engine.model, engine.dialect, engine.rules
        self._by_name: dict[str, Frame] = {}
        self._indexed = 0
        self._needed: dict[Frame, Sequence[Step]] = {}

    @cached_property
    def entry(self) -> Frame:
        """The inferred shapes of the graph where one inference starts."""
        assert self.model.entry is not None
        return self._engine.run(self.model.entry, self._engine.feeds.facts)

    @property
    def frames(self) -> Sequence[Frame]:
        """The graphs whose shapes have been inferred so far, each after the ones that it calls."""
        return self._engine.frames

    def frame(self, graph: str) -> Frame:
        """Returns a graph's inferred shapes: for the inputs of its first call, or for its own if nothing calls it."""
        if graph == self.entry.graph.name:
            return self.entry
        for frame in self.frames[self._indexed :]:
            for step in frame.steps:
                for called in step.frames:
                    self._by_name.setdefault(called.graph.name, called)
        self._indexed = len(self.frames)
        if graph not in self._by_name:
            self._by_name[graph] = self._engine.run(self.model.graphs[graph], {})
        return self._by_name[graph]

    def tensor(self, graph: str, key: TensorKey) -> Fact:
        """Returns a tensor's inferred shape and dtype. A size that is not known is None, even if it has a name."""
        if fact := self.frame(graph).facts.get(key):
            return fact
        stored = self.model.graphs[graph].tensor(key)
        return Fact(feeds.sizes(stored.shape, {}), dtype=stored.dtype)

    def needed(self, frame: Frame) -> Sequence[Step]:
        """Returns the operators of a graph, with their inferred shapes, that are executed when the graph is called."""
        if frame not in self._needed:
            self._needed[frame] = needed_steps(self.dialect, frame)
        return self._needed[frame]

    @cached_property
    def contradictions(self) -> tuple[Contradiction, ...]:
        """The operators whose shapes do not fit, in the entry graph and its functions. Branches are left out."""
        reached = {self.entry}
        found: list[Contradiction] = []
        for frame in reversed(self.frames):
            if frame in reached:
                found += self._engine.contradictions.get(frame, ())
                calls = (step for step in frame.steps if step.frames)
                reached.update(step.frames[0] for step in calls if self.dialect.describe(step.op).family == "call")
        return tuple(
            {
                (contradiction.graph, contradiction.op.name, contradiction.message): contradiction
                for contradiction in found
            }.values()
        )


def declared(analysis: Analysis) -> Shapes:
    """Returns the shapes inferred from the model's own input shapes, which may be only partly known."""
    return analysis.once(_declared)


def for_inference(analysis: Analysis) -> Shapes:
    """Returns the shapes inferred from the given input shapes, with any other dynamic leading dimension set to 1."""
    return analysis.once(_for_inference)


def at_batch(analysis: Analysis, size: int) -> Shapes:
    """Returns the shapes inferred with this size for each dynamic batch, ignoring the shapes that the file stores."""
    given = {}
    for port in analysis.model.inputs or ():
        if port.shape and len(port.shape) > 1 and not isinstance(port.shape[0], int) and port.tensor is not None:
            rest = analysis.input_shapes.get(port.name, feeds.sizes(port.shape, {}) or ())[1:]
            given[port.tensor] = Fact((size, *rest), dtype=port.dtype)
    fed = feeds.as_declared(analysis.model)
    return Shapes(Engine(analysis.dialect, fed._replace(facts=fed.facts | given, as_stored=False), declared=False))


def _declared(analysis: Analysis) -> Shapes:
    return Shapes(Engine(analysis.dialect, feeds.as_declared(analysis.model), declared=True))


def _for_inference(analysis: Analysis) -> Shapes:
    fed = feeds.for_inference(analysis.model, analysis.input_shapes)
    analysis.assumptions += fed.assumptions
    engine = Engine(analysis.dialect, fed, declared=False)
    differs = engine.rules.run_knows_more or analysis.input_shapes or fed.assumptions or fed.unsized
    return Shapes(engine) if differs else declared(analysis)
