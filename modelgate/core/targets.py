"""What a format says about the places where a model runs: microcontrollers, runtimes' releases and accelerators."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from modelgate.core.model import Model, Op


RUNTIME_FAMILIES = ("onnxruntime", "litert", "tflite", "ios")


class Arena(NamedTuple):
    """The smallest TFLite Micro arena for a model, split into its parts."""

    tensors: int
    scratch: int
    persistent: int
    # What the runtime's own work while it allocates needs beyond the other three.
    planning: int
    peak: Op | None
    # The names and bytes of the buffers that are alive there.
    alive: Sequence[tuple[str, int]]
    # The runtime that the figures follow.
    source: str
    incomplete: str | None

    @property
    def total(self) -> int:
        return self.tensors + self.scratch + self.persistent + self.planning


class RuntimeRelease(NamedTuple):
    family: str
    version: tuple[int, ...]

    @classmethod
    def of(cls, text: str) -> RuntimeRelease:
        family, version = text.split()
        return cls(family, tuple(map(int, version.split("."))))

    def __str__(self) -> str:
        return f"{self.family} {'.'.join(map(str, self.version))}"


class Obstacle(NamedTuple):
    """One thing in a model that some releases do not load."""

    subject: str
    # A bit for each of `Support.releases` that it stops.
    stops: int
    # Given the index of one such release, returns what the problem is and how to export for that release.
    explain: Callable[[int], tuple[str, str]]
    # What an app can add to its runtime.
    kind: Literal["stock", "custom", "flex"] = "stock"


def always(matter: str, remedy: str) -> Callable[[int], tuple[str, str]]:
    return lambda release: (matter, remedy)


class Support(NamedTuple):
    # Those that are known, oldest first in each family.
    releases: Sequence[RuntimeRelease]
    obstacles: Sequence[Obstacle]
    # Whether any other version behaves as the release at or below it.
    is_complete: bool = False
    # What could not be judged.
    unjudged: Sequence[str] = ()

    def oldest(self, family: str, obstacles: Sequence[Obstacle]) -> RuntimeRelease | None:
        """Returns the oldest version of a runtime that none of these obstacles applies to, or None."""
        own = (numbered for numbered in enumerate(self.releases) if numbered[1].family == family)
        return next(
            (release for at, release in own if not any(obstacle.stops >> at & 1 for obstacle in obstacles)), None
        )


class Delegation(NamedTuple):
    # Each operator that is refused, with the reason.
    refused: Sequence[tuple[Op, str]]
    # The stretches of accepted operators, the largest first in each graph.
    partitions: Sequence[Sequence[Sequence[Op]]]
    # The release whose rules these are.
    source: str


class Devices(Protocol):
    """What a format's runtimes for microcontrollers and phones need of a model."""

    def arena(self, model: Model, target: str) -> Arena: ...

    def resolver_calls(self, model: Model) -> Mapping[str, str | None]:
        """Returns, by operator type, how firmware registers its kernel; None where there is none."""

    def gpu_delegation(self, model: Model) -> Delegation: ...
