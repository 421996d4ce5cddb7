"""Figures by name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


class ReadOnly(Mapping[str, T]):
    """A read-only mapping. Unlike a mapping proxy it can be pickled and copied, and so can a result that holds it."""

    __slots__ = ("_values",)

    def __init__(self, values: Mapping[str, T] | None = None) -> None:
        self._values = dict(values or {})

    def __getitem__(self, name: str) -> T:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._values})"


class Metrics(ReadOnly["float | None"]):
    """A model's metrics, by key or by attribute. One that is absent was not computed; None means not applicable."""

    __slots__ = ()

    def __getattr__(self, name: str) -> float | None:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(name)
        return self._values[name]


@dataclass(frozen=True)
class Side:
    """The figures of one version of a model. Of an LFS pointer only `file_bytes` is known, and no format."""

    path: str
    metrics: Metrics = field(default_factory=Metrics)
    format: str | None = None
    incomplete: Mapping[str, str] = field(default_factory=dict)
