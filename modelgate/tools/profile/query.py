"""What a profile is asked for: tfprof's options, and the figures that they can name."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from modelgate.core.tables import renamed

Patterns = Sequence[re.Pattern[str]]
VIEWS = ("scope", "graph", "op", "code")
# Each figure's name in rows, by its name in options, which is tfprof's.
AMOUNTS = renamed(
    "params weight_bytes macs float_ops=flops micros accelerator_micros cpu_micros bytes=requested_bytes peak_bytes "
    "residual_bytes output_bytes occurrence"
)
DETAILS = ("device", "op_types", "input_shapes", "tensor_value")


class Query(NamedTuple):
    view: str = "scope"
    # Figures go by their names in rows. None, or nothing, leaves the choice to the view.
    order_by: str | None = None
    select: tuple[str, ...] = ()
    minimums: Mapping[str, int] = {}
    max_depth: int | None = None
    # For these three, None is everything.
    account_types: Patterns | None = None
    start: Patterns | None = None
    show: Patterns | None = None
    trim: Patterns = ()
    hide: Patterns = ()
    displayed_only: bool = False
    # Keep only this many rows, those that matter most.
    top: int | None = None

    @property
    def filters_rows(self) -> bool:
        is_given = (self.max_depth, self.start, self.show) != (None, None, None)
        return is_given or any(self.minimums.values()) or bool(self.trim or self.hide)


def matches(name: str, patterns: Patterns | None) -> bool:
    return patterns is None or any(pattern.fullmatch(name) for pattern in patterns)
