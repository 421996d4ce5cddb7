"""Follows a pipeline's input columns through its transformers, to find their categories and what the trees split on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.formats.common.pickles.machine import PickledObject
from modelgate.formats.sklearn.objects import Instance, Objects
from modelgate.formats.sklearn.structure import Step, Structure

# These give one column for each that they take.
_ONE_TO_ONE = frozenset(
    "Binarizer IterativeImputer KNNImputer MaxAbsScaler MinMaxScaler Normalizer OrdinalEncoder PowerTransformer "
    "QuantileTransformer RobustScaler SimpleImputer StandardScaler TargetEncoder".split()
)
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
# For each column at some step, the index of the input feature that it comes from, or None if that is not known.
Origins = list[int | None]


class Selection(NamedTuple):
    """One transformer of a ColumnTransformer."""

    name: str
    # An estimator, `passthrough` or `drop`.
    transformer: Any
    positions: list[int]


class Columns:
    def __init__(self, objects: Objects, structure: Structure) -> None:
        self._objects, self._structure = objects, structure
        # By the index of an input feature.
        self.categories: dict[int, tuple[str, ...]] = {}
        self.open_categories: set[int] = set()
        self._followed = 0

    def through(self, steps: Sequence[Step], origins: Origins, depth: int = 0) -> Origins:
        """Returns the origins of the columns that these transformers give; none if they are not known."""
        for step in steps:
            origins = self._transformed(step.estimator, origins, depth)
        return origins

    def _transformed(self, estimator: Instance, origins: Origins, depth: int) -> Origins:
        self._followed += len(origins)
        if self._objects.count(estimator.get("n_features_in_")) not in (None, len(origins)):
            return []
        if not origins or self._followed > limits.JSON_VALUES:
            return []
        if estimator.kind == "ColumnTransformer":
            return self._of_column_transformer(estimator, origins, depth)
        if estimator.kind in _ENCODERS:
            widths = self._note_categories(estimator, origins)
            if estimator.kind == "OneHotEncoder":
                return [origin for origin, width in zip(origins, widths, strict=False) for _ in range(width)]
        is_identity = estimator.kind == "FunctionTransformer" and estimator.get("func") is None
        return origins if estimator.kind in _ONE_TO_ONE or is_identity else []

    def _note_categories(self, encoder: Instance, origins: Origins) -> list[int]:
        """Records an encoder's categories, and returns how many columns a one-hot encoding gives for each feature."""
        known = [
            self._objects.texts(values) for values in self._objects.items(encoder.get("categories_"))[: len(origins)]
        ]
        is_open = encoder.kind == "TargetEncoder" or self._objects.scalar(encoder.get("handle_unknown")) not in (
            None,
            "error",
        )
        for origin, values in zip(origins, known, strict=False):
            if origin is not None and origin not in self.categories:
                self.categories[origin] = values
                self.open_categories |= {origin} if is_open else set()
        stated = [self._objects.count(width) for width in self._objects.items(encoder.get("_n_features_outs"))]
        stated = stated if len(stated) == len(known) else [None] * len(known)
        return [
            len(values) if width is None else min(width, len(values))
            for values, width in zip(known, stated, strict=True)
        ]

    def _of_column_transformer(self, estimator: Instance, origins: Origins, depth: int) -> Origins:
        found: Origins = []
        spans = estimator.get("output_indices_")
        for name, transformer, positions in self.selections(estimator, len(origins)):
            taken = [origins[position] for position in positions]
            if inner := self._objects.instance(transformer):
                given = self.through(self._structure.steps(Step(name, inner), depth + 1), taken, depth + 1)
            else:
                given = taken if self._objects.scalar(transformer) == "passthrough" else []
            width = self._width(spans.fields().get(name) if isinstance(spans, PickledObject) else None)
            if inner and inner.kind == "FunctionTransformer" and width == len(taken):
                given = taken
            elif width is not None and width != len(given):
                # All that is made of one column comes from it, however that is done.
                given = [taken[0] if len(taken) == 1 else None] * width
            found += given
            if len(found) > limits.TENSORS:
                return []
        return found

    def _width(self, span: Any) -> int | None:
        match span:
            case PickledObject(name="builtins.slice", arguments=(start, stop, *_)):
                start, stop = self._objects.count(start), self._objects.count(stop)
                return None if start is None or stop is None else min(max(stop - start, 0), limits.TENSORS)
        return None

    def selections(self, estimator: Instance, count: int) -> list[Selection]:
        """Returns the fitted transformers of a ColumnTransformer that takes this many columns."""
        stored = estimator.get("_transformer_to_input_indices")
        by_name = stored.fields() if isinstance(stored, PickledObject) else {}
        names = {name: at for at, name in enumerate(self._objects.texts(estimator.get("feature_names_in_")))}
        found = []
        for row in map(self._objects.items, self._objects.items(estimator.get("transformers_"))):
            if len(row) == 3 and isinstance(row[0], str):
                self._structure.spend(0)
                keys = [self._objects.scalar(key) for key in self._objects.items(by_name.get(row[0], row[2]))]
                positions = (names.get(key) if isinstance(key, str) else key for key in keys)
                found.append(Selection(row[0], row[1], [at for at in positions if type(at) is int and 0 <= at < count]))
        return found

    def selects_by_name(self, estimator: Instance) -> bool:
        """Says whether a ColumnTransformer names its columns, so that it takes only tables, in any order of columns."""
        rows = map(self._objects.items, self._objects.items(estimator.get("_columns")))
        lone = self._objects.items(estimator.get("_columns"))
        return any(isinstance(key, str) for key in (*lone, *(key for row in rows for key in row)))

    def unused(self, estimator: Instance, count: int) -> list[int]:
        """Returns the positions of the columns that a ColumnTransformer drops."""
        used = {
            position
            for selection in self.selections(estimator, count)
            if self._objects.scalar(selection.transformer) != "drop"
            for position in selection.positions
        }
        return [position for position in range(count) if position not in used]
