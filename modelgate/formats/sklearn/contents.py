"""Collects what a file's estimators have learned: their arrays, their trees and their boosters."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from modelgate.core import limits
from modelgate.core.model import Weight
from modelgate.formats.common.parsing import unique_name
from modelgate.formats.common.trees import forest
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array, Forest
from modelgate.formats.sklearn import boosters, trees
from modelgate.formats.sklearn.objects import Instance, Objects
from modelgate.formats.sklearn.structure import Step, Structure

# Attributes that describe the training or the labels, and that no prediction computes with. Many may hold NaN.
_NOT_PARAMETERS = re.compile(
    r"(_?classes|categories|labels|oob_\w+|\w*scores?|pvalues|cv_\w+|\w*_paths?|alphas|Cs|l1_ratios|singular(_values)?"
    r"|\w*_count|class_weight|feature_importances|estimator_(errors|weights)|\w*loss(_curve|es)?|n_\w+|init|variances"
    r"|data_(min|max|range)|explained_variance_ratio|dual_gaps?|lower_bounds|dist|drop_idx"
    r"|vocabulary|stop_words|reachability|core_distances|distances|ranking|embedding|\w*_factor)_"
    r"|_(optimizer|best_\w+|bin_mapper|preprocessor|loss|random_state|label_binarizer|le|tree)|random_state"
)
# Private attributes that hold what was learned.
_PRIVATE_PARAMETERS = ("_fit_X",)
_TREE_HOLDERS = ("estimators_", "_predictors")


class Ensemble(NamedTuple):
    # The estimator or the booster whose input the trees split on.
    owner: Instance
    forest: Forest


class _Visit(NamedTuple):
    value: Any
    # The keys that lead to it, from the file's object.
    keys: tuple[str, ...]
    # The nearest estimator around it, and the attribute of that in which it lies.
    owner: Instance
    attribute: str


class Contents:
    def __init__(self, path: str, objects: Objects, structure: Structure) -> None:
        self._path, self._objects, self._structure = path, objects, structure
        self._weights: dict[str, Weight] = {}
        self._seen: set[int] = set()
        self._of_scalers: dict[str, Array] = {}
        self._has_imputer = False
        self.ensembles: list[Ensemble] = []
        # By the id of the booster's own object.
        self.boosters: dict[int, Booster] = {}
        # Why some weights are not counted, with the remedy.
        self.uncounted: dict[str, None] = {}

    @property
    def weights(self) -> tuple[Weight, ...]:
        return tuple(self._weights.values())

    def add(self, outermost: Sequence[Step]) -> None:
        pending: list[_Visit] = []
        for name, estimator in outermost:
            pending += self._open(estimator, (name,) if name else ())
        pending.reverse()
        while pending:
            visit = pending.pop()
            if id(visit.value) not in self._seen:
                self._seen.add(id(visit.value))
                limits.require_within(self._path, "levels of nesting", len(visit.keys), limits.NESTING_DEPTH)
                pending += reversed(self._visit(visit))
        # A scaler has NaN for a column that was empty in training, and hands on NaN, which trees and imputers take.
        if self.ensembles or self._has_imputer:
            for name, array in self._of_scalers.items():
                self._weights[name] = forest.weight(name, np.where(np.isnan(array), 0, array))

    def _visit(self, visit: _Visit) -> list[_Visit]:
        """Records an array, or returns what lies inside an object or a container."""
        value, keys, owner, attribute = visit
        if (array := self._objects.array(value)) is not None:
            if (
                _is_learned(attribute)
                and array.dtype.kind == "f"
                and array.size
                and (array.ndim or attribute == "intercept_")
            ):
                self._add_array(keys, _without_markers(owner, attribute, array))
                if owner.kind.endswith("Scaler"):
                    self._of_scalers[next(reversed(self._weights))] = array
            return []
        instance = self._objects.instance(value)
        if instance and instance.name.endswith("NDArrayWrapper"):
            self.uncounted["an old joblib kept its arrays in files of their own; save it again"] = None
        elif instance and instance.package == "scipy" and "data" in instance.attributes:
            return [visit._replace(value=instance.get("data"))]
        elif instance and instance.package not in ("joblib", "pandas"):
            return self._open(instance, keys)
        elif not instance or self._objects.items(value):
            children = self._structure.children(value)
            # A step goes by its name, and not also by its position in the list.
            return [
                visit._replace(value=item, keys=keys if self._is_step(item) else (*keys, key)) for key, item in children
            ]
        return []

    def _is_step(self, value: Any) -> bool:
        return isinstance(value, list | tuple) and len(value) in (2, 3) and isinstance(value[0], str)

    def _open(self, instance: Instance, keys: tuple[str, ...]) -> list[_Visit]:
        """Records an estimator's trees or booster, and returns the attributes that are left to look into."""
        if id(instance) in self._seen:
            return []
        self._seen.add(id(instance))
        if boosters.stored_model(instance) is not None:
            self._add_booster(instance, keys)
            return []
        self._has_imputer |= instance.kind.endswith("Imputer")
        own_trees, holder = self._trees_of(instance)
        if own_trees:
            self._add_forest(instance, keys, trees.read(self._path, self._objects, own_trees))
        intercept = instance.get("intercept_")
        if isinstance(intercept, float):
            self._add_array((*keys, "intercept_"), np.array(intercept))
        return [
            _Visit(value, keys if key in ("steps", "_Booster") else (*keys, key), instance, key)
            for key, value in instance.attributes.items()
            if not (value is None or isinstance(value, str | int | float) or key == holder)
            and not _NOT_PARAMETERS.fullmatch(key)
        ]

    def _trees_of(self, instance: Instance) -> tuple[list[Instance], str | None]:
        """Returns the trees of a forest or of a single tree's estimator, and the attribute that holds them."""
        if tree := self._tree(instance):
            return [tree], "tree_"
        for key in _TREE_HOLDERS:
            rows = self._objects.items(instance.get(key))
            members = [item for row in rows for item in (row if isinstance(row, list) else [row])]
            found = [self._tree(self._objects.instance(member)) for member in members]
            if found and all(found):
                return list(filter(None, found)), key
        return [], None

    def _tree(self, instance: Instance | None) -> Instance | None:
        tree = instance and (self._objects.instance(instance.get("tree_")) or instance)
        return tree if tree and trees.is_tree(tree) else None

    def _add_booster(self, instance: Instance, keys: tuple[str, ...]) -> None:
        found = boosters.read(self._path, self._objects, instance)
        if found is None:
            self.uncounted["its booster is in an old binary format; save it again with a newer release"] = None
            return
        self.boosters[id(instance)] = found
        if found.forest:
            self._add_forest(instance, keys, found.forest)
        for weight in found.weights:
            self._add_weight(keys, weight)

    def _add_forest(self, owner: Instance, keys: tuple[str, ...], found: Forest) -> None:
        self.ensembles.append(Ensemble(owner, found))
        for weight in found.weights():
            self._add_weight(keys, weight)

    def _add_array(self, keys: tuple[str, ...], array: Array) -> None:
        self._add_weight(keys[:-1], forest.weight(keys[-1], array))

    def _add_weight(self, keys: tuple[str, ...], weight: Weight) -> None:
        # The items of a list such as `coefs_` are `coefs_0` and `coefs_1`.
        name = unique_name(re.sub(r"(?<=_)\.(?=\d)", "", ".".join((*keys, weight.name))), self._weights)
        self._weights[name] = replace(weight, name=name)


def _without_markers(owner: Instance, attribute: str, array: Array) -> Array:
    """Returns an array with zero in place of the values that are not finite on purpose."""
    if owner.kind.endswith("Imputer"):
        # They mark what was missing in training.
        return np.where(np.isnan(array), 0, array)
    if "_log_" in attribute:
        # The logarithm of a probability of zero.
        return np.where(np.isneginf(array), 0, array)
    return array


def _is_learned(attribute: str) -> bool:
    return attribute in _PRIVATE_PARAMETERS or (attribute.endswith("_") and not attribute.startswith("_"))
