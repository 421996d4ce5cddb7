"""How estimators are put together: which ones a file holds, a pipeline's steps, and what was never fitted."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from modelgate.core import limits
from modelgate.formats.common.pickles.machine import PickledObject
from modelgate.formats.sklearn import boosters
from modelgate.formats.sklearn.objects import Instance, Objects

# The attributes in which a search, a selector or a wrapper keeps the estimator that it hands its input to.
_DELEGATES = ("best_estimator_", "regressor_")
# These learn nothing, so they work without `fit`.
_STATELESS = frozenset(
    "AdditiveChi2Sampler Binarizer FeatureHasher FunctionSampler FunctionTransformer GaussianProcessRegressor "
    "HashingVectorizer Normalizer PatchExtractor FrozenEstimator".split()
)
_BOOSTER_ESTIMATORS = r"(XGB|LGBM)\w+|CatBoost(Classifier|Regressor|Ranker)?|Booster"


class Step(NamedTuple):
    # The step's name in a pipeline, or the key of the dictionary that holds it; else empty.
    name: str
    estimator: Instance


class Structure:
    def __init__(self, path: str, objects: Objects) -> None:
        self._path, self._objects = path, objects
        self._visits = 0

    def outermost(self, roots: Sequence[Any]) -> list[Step]:
        """Returns the estimators of a file, in order: the object itself, or those in its containers and own classes."""
        found, seen = [], set[int]()
        pending = [("", root) for root in reversed(roots)]
        while pending:
            name, value = pending.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            instance = self._objects.instance(value)
            if instance and is_estimator(instance):
                found.append(Step(name, instance))
            else:
                pending += reversed(self.children(value))
        return found

    def children(self, value: Any) -> list[tuple[str, Any]]:
        """Returns the containers and objects inside one, each with its key, its position or its step's name."""
        instance = self._objects.instance(value)
        named: list[tuple[Any, Any]]
        if items := self._objects.items(value):
            is_step = len(items) in (2, 3) and isinstance(items[0], str)
            named = [(items[0] if is_step else index, item) for index, item in enumerate(items)]
        elif instance:
            named = list(instance.attributes.items())
        elif isinstance(value, PickledObject):
            named = list(zip(value.pairs[::2], value.pairs[1::2], strict=True))
        else:
            return []
        return [
            (str(key) if isinstance(key, str | int) else "", item)
            for key, item in named
            if not (item is None or isinstance(item, str | int | float))
        ]

    def steps(self, step: Step, depth: int = 0) -> list[Step]:
        """Returns the estimators that a row passes through, with pipelines, searches and wrappers opened."""
        self.spend(depth)
        estimator = step.estimator
        if estimator.kind == "Pipeline":
            inner = [part for part in self.parts(estimator.get("steps")) if not _is_sampler(part.estimator)]
        else:
            keys = ("estimator",) if estimator.kind == "FrozenEstimator" else _DELEGATES
            delegates = filter(None, (self._objects.instance(estimator.get(key)) for key in keys))
            if (delegate := next(delegates, None)) is None:
                return [step]
            inner = [Step(step.name, delegate)]
        return [last for part in inner for last in self.steps(part, depth + 1)]

    def parts(self, rows: Any) -> Iterator[Step]:
        """Yields the estimators of a list of names and estimators, without `passthrough` and `drop`."""
        for row in map(self._objects.items, self._objects.items(rows)):
            if len(row) >= 2 and isinstance(row[0], str) and (estimator := self._objects.instance(row[1])):
                yield Step(row[0], estimator)

    def unfitted(self, outer: Step, depth: int = 0) -> Iterator[Step]:
        """Yields the estimators on a row's way that have learned nothing."""
        for step in self.steps(outer, depth):
            if step.estimator.kind == "FeatureUnion":
                for part in self.parts(step.estimator.get("transformer_list")):
                    yield from self.unfitted(part, depth + 1)
            elif _needs_fitting(step.estimator) and not is_fitted(step.estimator):
                yield step

    def spend(self, depth: int) -> None:
        """Counts a visit to a step, since a file can nest a pipeline in itself, or share one many times over."""
        self._visits += 1
        limits.require_within(self._path, "levels of nesting", depth, limits.NESTING_DEPTH)
        limits.require_within(self._path, "steps", self._visits, limits.OUTPUTS)


def is_estimator(instance: Instance) -> bool:
    if instance.package in boosters.PACKAGES:
        return re.fullmatch(_BOOSTER_ESTIMATORS, instance.kind) is not None
    if instance.package in ("sklearn", "imblearn"):
        # Splitters, kernels and scorers are no estimators, and releases before 0.18 store no version.
        return "_sklearn_version" in instance.attributes or instance.kind == "Pipeline" or is_fitted(instance)
    # A subclass of the user's own.
    return "n_features_in_" in instance.attributes or "_Booster" in instance.attributes


def is_fitted(instance: Instance) -> bool:
    """Says whether an estimator has what `fit` leaves: by convention, attributes that end in an underscore."""
    if instance.package in boosters.PACKAGES:
        return instance.get("_Booster") is not None or boosters.stored_model(instance) is not None
    learned = (value for key, value in instance.attributes.items() if key.endswith("_") and not key.startswith("__"))
    # Old releases set some of them to None or to an empty list from the start.
    return any(value is not None and (not isinstance(value, list) or value) for value in learned)


def _needs_fitting(instance: Instance) -> bool:
    """Says whether an estimator is known to raise an error until it is fitted. Nothing is known of a user's class."""
    if instance.package in boosters.PACKAGES:
        return True
    is_given = instance.get("prefit") is True or instance.get("vocabulary") is not None
    is_idle = instance.kind == "StandardScaler" and not (
        instance.get("with_mean") is True or instance.get("with_std") is True
    )
    return "_sklearn_version" in instance.attributes and not (instance.kind in _STATELESS or is_given or is_idle)


def _is_sampler(instance: Instance) -> bool:
    """Says whether a step is one of imbalanced-learn's samplers, which act only during training."""
    return (
        instance.package == "imblearn"
        and "sampling_strategy" in instance.attributes
        and "Classifier" not in instance.kind
    )
