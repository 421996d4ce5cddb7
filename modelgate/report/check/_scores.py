"""A model's scores and its time beside their limits, as rows for any report."""

from collections.abc import Iterator
from typing import NamedTuple

from modelgate.core import display
from modelgate.core.results.check import ModelResult, ScoreLimit


class Row(NamedTuple):
    name: str
    # `84.0% -> 83.0%`, or the new value alone.
    values: str
    limit: str
    status: str


def rows(model: ModelResult) -> Iterator[Row]:
    for name, both in model.scores.items():
        limit = model.score_limits.get(name, ScoreLimit("", "pass"))
        old = "" if both.old is None else f"{display.score(both.old, limit.is_share)} -> "
        new = "not known" if both.new is None else display.score(both.new, limit.is_share)
        yield Row(name, old + new, limit.text, limit.status)
    if time := model.slowdown:
        limit = model.slowdown_limit or ScoreLimit("", "pass")
        yield Row(
            "time on this machine", f"{time.ratio:.2f}x ({time.low:.2f} to {time.high:.2f})", limit.text, limit.status
        )
