"""What the reader of a boosting library gives, whether the booster is a file of its own or lies in a pickle."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from modelgate.core import limits
from modelgate.core.description import Description
from modelgate.core.errors import ReadError
from modelgate.core.model import Model, Weight
from modelgate.core.tabular import Flaw, Tabular
from modelgate.formats.common.trees import forest
from modelgate.sources.files import File

# At a URL, a larger one counts as values, which are only downloaded with `--fetch`.
_LARGEST_UNASKED = 2**26


class Booster(NamedTuple):
    # Without its `trees`, which follow from the forest.
    tabular: Tabular
    # None for a linear booster.
    forest: forest.Forest | None
    # Besides the forest's.
    weights: tuple[Weight, ...] = ()
    # What the user stored with it.
    metadata: Mapping[str, str] = {}

    def model(self, file: File, format: str) -> Model:
        forests = [(self.forest, self.tabular.label)] if self.forest else []
        return Model(
            file.path,
            format,
            {file.path: file.size},
            (*(self.forest.weights() if self.forest else ()), *self.weights),
            metadata=self.metadata,
            tabular=replace(self.tabular, trees=forest.summary(forests)),
            descriptions=(ClassCount,),
        )


class ClassCount(Description):
    """Tells the rule `labels` how many classes a tabular model has."""

    def __init__(self, model: Model) -> None:
        self._count = len(model.tabular.classes) if model.tabular else 0

    def classes(self) -> int | None:
        return self._count or None


def whole(file: File) -> bytes:
    """Returns all of a file, since a tree ensemble has no header that would describe it."""
    limits.require_within(file.path, "bytes", file.size, limits.ENSEMBLE_BYTES)
    if file.size > _LARGEST_UNASKED:
        file.prepare(0, file.size)
    return file.head(file.size)


@contextmanager
def expecting(path: str, what: str) -> Iterator[None]:
    """Turns the errors of looking into a parsed document that is not laid out as expected into a ReadError."""
    try:
        yield
    except KeyError as error:
        raise ReadError(path, f"damaged: it lacks {str(error)[:60]}, which {what} has") from error
    except (TypeError, ValueError, IndexError, AttributeError, OverflowError) as error:
        raise ReadError(path, f"damaged: its fields are not those of {what}") from error


def numbered_classes(path: str, count: int) -> tuple[str, ...]:
    limits.require_within(path, "classes", count, limits.OUTPUTS)
    return tuple(map(str, range(count)))


def spelled(value: object) -> str:
    """Returns a class or a category as text, which is the same for 1 and 1.0."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)


def non_finite(name: str, values: Iterable[float]) -> tuple[Flaw, ...]:
    """Returns a flaw if a number that every prediction is shifted or scaled by is NaN or infinite."""
    bad = next((value for value in values if not math.isfinite(value)), None)
    if bad is None:
        return ()
    message = f"its {name} is {'NaN' if math.isnan(bad) else 'infinite'}, which spoils every prediction"
    return (Flaw(name, message, "train it again, on labels and weights that are all finite"),)
