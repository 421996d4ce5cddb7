"""A model with all that has been worked out about it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from modelgate.core.dependency import Dependency
from modelgate.core.description import Description
from modelgate.core.dialect import Dialect
from modelgate.core.format import Format
from modelgate.core.model import Model
from modelgate.core.setup import Setup
from modelgate.sources.tree import Tree

T = TypeVar("T")
InputShapes = Mapping[str, tuple[int, ...]]


class Figure(NamedTuple):
    # None where the format cannot have the metric.
    value: float | None
    # The cause and the remedy, when the value is only a lower bound.
    incomplete: str | None = None
    # What the value is made of, by name.
    parts: Callable[[], Iterable[tuple[str, float]]] = tuple
    # What a reader should know about the value.
    note: str | None = None
    # Given a limit, what would fit in it.
    fitting: Callable[[float], str] | None = None


class Analysis:
    """A model at given input sizes. Each thing is worked out once, when it is first asked for."""

    def __init__(
        self,
        model: Model,
        format: Format,
        tree: Tree,
        input_shapes: InputShapes | None = None,
        setup: Setup | None = None,
        companions: Sequence[Dependency] = (),
        describe: Sequence[Callable[[Model], Description]] = (),
    ) -> None:
        self.model, self.format, self.tree = model, format, tree
        self.input_shapes, self.setup = input_shapes or {}, setup or Setup()
        self.companions, self._describe = companions, (*model.descriptions, *describe)
        self.assumptions: list[str] = []
        self._known: dict[Callable[[Analysis], Any], Any] = {}

    @cached_property
    def dialect(self) -> Dialect:
        return (self.format.dialect or Dialect)(self.model)

    @cached_property
    def descriptions(self) -> list[Description]:
        return [describe(self.model) for describe in self._describe]

    def own_name(self, name: str, op_type: str) -> str:
        """Returns the one name to show for an operator or a tensor, where a converter joined several names with `;`."""
        return self._layer_names.get(name) or self.format.own_name(name, op_type) if ";" in name else name

    @cached_property
    def _layer_names(self) -> Mapping[str, str]:
        return self.dialect.layer_names()

    def once(self, work: Callable[[Analysis], T]) -> T:
        if work not in self._known:
            self._known[work] = work(self)
        result: T = self._known[work]
        return result

    def has_done(self, work: Callable[[Analysis], Any]) -> bool:
        return work in self._known
