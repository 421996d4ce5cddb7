"""Where a model's parameters, compute, time and memory go."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from modelgate.core.results.base import OwnLayout, Result, plain

FIGURES = (
    "params weight_bytes macs flops micros accelerator_micros cpu_micros requested_bytes peak_bytes residual_bytes "
    "output_bytes occurrence runs"
).split()
_TOTALS = [f"total_{name}" for name in FIGURES]


@dataclass(frozen=True, slots=True)
class Row(OwnLayout):
    name: str
    # The part of its name that tells it from its parent row.
    label: str
    depth: int
    # Of `FIGURES`: absent where nothing measures it, None where it is unknown for this row.
    own: Mapping[str, int | None]
    total: Mapping[str, int | None]
    # The figures whose total is only a lower bound.
    incomplete: tuple[str, ...]
    # What `--select` asked for besides figures.
    details: Mapping[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "depth": self.depth,
            **dict(zip(_TOTALS, map(self.total.get, FIGURES), strict=True)),
            **dict(zip(FIGURES, map(self.own.get, FIGURES), strict=True)),
            "incomplete": list(self.incomplete),
            **plain(self.details),
        }


@dataclass(frozen=True)
class Span:
    """A bar of the timeline, in microseconds."""

    name: str
    type: str
    device: str
    thread: int
    start: int
    duration: int
    step: int | None = None
    requested_bytes: int | None = None


@dataclass(frozen=True)
class ProfileResult(Result):
    kind: ClassVar[str] = "profile"

    path: str
    format: str
    view: str
    steps: int
    # None where the steps are averaged.
    step: int | None
    order_by: str
    select: tuple[str, ...]
    incomplete: Mapping[str, str]
    assumptions: tuple[str, ...]
    notes: tuple[str, ...]
    rows_left_out: int
    # The root first.
    rows: tuple[Row, ...]
    # Only for the timeline.
    spans: tuple[Span, ...] = ()

    def members(self) -> dict[str, Any]:
        return {name: value for name, value in super().members().items() if name != "spans"}
