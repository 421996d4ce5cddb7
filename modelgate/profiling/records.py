"""What traces say, whichever runtime wrote them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

TIMES = ("micros", "accelerator_micros", "cpu_micros")
MEMORY = ("requested_bytes", "peak_bytes", "residual_bytes", "output_bytes")


class Record(NamedTuple):
    """One run of one operator."""

    name: str
    type: str
    device: str
    thread: int
    start: int
    duration: int
    # Of `TIMES`, `MEMORY` and `runs`.
    amounts: Mapping[str, int]
    # Its place in the graph, where the runtime made its name up from that.
    position: int | None = None

    @property
    def on_accelerator(self) -> bool:
        return "accelerator_micros" in self.amounts


class Trace(NamedTuple):
    steps: Sequence[Sequence[Record]] = ()
    # The amounts that this runtime records; the others are unknown.
    measures: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Logged(NamedTuple):
    """What an OpLog adds to an operator."""

    flops: int = 0
    types: tuple[str, ...] = ()
    stack: tuple[Frame, ...] = ()
