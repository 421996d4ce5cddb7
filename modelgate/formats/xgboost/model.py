"""An XGBoost model's learner, from either encoding."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from modelgate.core import tabular
from modelgate.core.errors import ReadError
from modelgate.core.tabular import Tabular
from modelgate.formats.common.parsing import text
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array, Forest
from modelgate.formats.common.trees.numbers import SplitJson
from modelgate.formats.xgboost import ubjson

# The lists that have an item for each node, or for each categorical split.
_OF_TREES = (
    "base_weights categories categories_nodes categories_segments categories_sizes default_left leaf_child_counts "
    "leaf_weights left_children loss_changes parents right_children split_conditions split_indices split_type "
    "sum_hessian"
).split()
_TYPES = {"float": tabular.FLOAT, "q": tabular.FLOAT, "int": tabular.INT, "i": tabular.BOOL, "c": tabular.CATEGORY}
_PREDICTS = {
    **dict.fromkeys(("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"), tabular.ESTIMATE),
    **dict.fromkeys(("binary:logistic", "reg:logistic", "multi:softprob"), tabular.PROBABILITY),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map"), tabular.RANK),
    **dict.fromkeys(("multi:softmax", "binary:hinge"), "the index of a class"),
    "binary:logitraw": "a logit",
}
# The attributes in which the library keeps notes of its own.
_OWN_ATTRIBUTES = ("scikit_learn", "best_iteration", "best_score", "best_ntree_limit", "best_msg")
_WHAT = "an XGBoost model"


def is_binary(head: bytes) -> bool:
    return re.match(rb"\{[LiUIl]", head) is not None


def read(path: str, content: bytes) -> Booster:
    """Reads what `save_model` writes, or what a pickled booster holds. Raises ReadError."""
    split = None if is_binary(content) else SplitJson(path, content, _OF_TREES)
    document = split.document if split else ubjson.loads(path, content)
    with booster.expecting(path, _WHAT):
        return _Learner(path, document.get("Model", document), split).read()


class _Learner:
    def __init__(self, path: str, document: Mapping[str, Any], split: SplitJson | None) -> None:
        self._path, self._document, self._split = path, document, split
        self._learner = document["learner"]
        self._parameters = self._learner["learner_model_param"]
        self._feature_count = int(self._parameters["num_feature"])

    def read(self) -> Booster:
        stored = self._learner["gradient_booster"]
        model = stored.get("gbtree", stored)["model"]
        names, types = (tuple(map(str, self._learner.get(key, ()))) for key in ("feature_names", "feature_types"))
        if self._feature_count <= 0:
            raise ReadError(self._path, "it has no features, so it was never trained", "Save the model after training.")
        if {len(names), len(types)} - {0, self._feature_count}:
            raise ReadError(self._path, f"damaged: its names and types are not of {self._feature_count:,} features")
        objective = self._objective()
        base_score = [float(score) for score in str(self._parameters["base_score"]).strip("[]").split(",")]
        tree_weights = self._numbers([stored], "weight_drop", "f4").tolist() if "weight_drop" in stored else []
        described = Tabular(
            library="XGBoost",
            version=".".join(map(str, self._numbers([self._document], "version", "i8").tolist())),
            estimator=str(stored["name"]),
            feature_count=self._feature_count,
            feature_names=names,
            feature_types=tuple(_TYPES.get(kind, kind) for kind in types),
            requires_names=True,
            categories={tabular.label(names, index): values for index, values in self._categories(model)},
            classes=self._classes(objective),
            has_own_classes=False,
            targets=int(self._parameters.get("num_target", 1)),
            objective=objective,
            predicts=_PREDICTS.get(objective),
            flaws=booster.non_finite("base_score", base_score) + booster.non_finite("weight_drop", tree_weights),
        )
        attributes = self._learner.get("attributes", {})
        metadata = {key: str(value) for key, value in attributes.items() if key not in _OWN_ATTRIBUTES}
        if stored["name"] == "gblinear":
            return Booster(described, None, (forest.weight("weights", self._linear(model)),), metadata)
        return Booster(described, self._forest(model), (), metadata)

    def _objective(self) -> str:
        stored = self._learner["objective"]
        name = "reg:squarederror" if stored["name"] == "reg:linear" else str(stored["name"])
        alpha = stored.get("quantile_loss_param", {}).get("quantile_alpha")
        return f"{name} at {str(alpha).strip('[]()')}" if alpha else name

    def _classes(self, objective: str) -> tuple[str, ...]:
        count = 2 if objective.startswith("binary:") else int(self._parameters["num_class"])
        return booster.numbered_classes(self._path, count if count > 1 else 0)

    def _categories(self, model: Mapping[str, Any]) -> Iterator[tuple[int, tuple[str, ...]]]:
        """Yields the position and the values of each categorical feature, which releases since 3.1 store."""
        for index, encoding in enumerate(model.get("cats", {}).get("enc", ())):
            values = self._numbers([encoding], "values", "i8")
            if "offsets" not in encoding:
                yield index, tuple(map(str, values.tolist()))
            elif offsets := self._numbers([encoding], "offsets", "i8").tolist():
                if offsets != sorted(offsets) or offsets[0] < 0:
                    raise ReadError(self._path, f"damaged: the categories of feature {index} overlap")
                letters = values.astype("u1").tobytes()
                yield index, tuple(text(letters[start:end]) for start, end in pairwise(offsets))

    def _linear(self, model: Mapping[str, Any]) -> Array:
        """Returns a linear booster's weights: a row for each feature, and then one of biases."""
        return self._numbers([model], "weights", "f4").reshape(self._feature_count + 1, -1)

    def _forest(self, model: Mapping[str, Any]) -> Forest:
        trees, stated = model["trees"], int(model["gbtree_model_param"]["num_trees"])
        if len(trees) != stated:
            raise ReadError(self._path, f"damaged: it states {stated:,} trees, and holds {len(trees):,}")
        sizes = np.array([int(tree["tree_param"]["num_nodes"]) for tree in trees], np.int64)
        left, right, features = (
            self._numbers(trees, key, "i4") for key in ("left_children", "right_children", "split_indices")
        )
        conditions = self._numbers(trees, "split_conditions", "f4")
        forest.require_same_length(self._path, left, features, conditions)
        reached = forest.walk_in_rows(self._path, sizes, left != -1, left, right)
        thresholds = conditions[reached.splits]
        # A categorical split has a set in place of a threshold, and some releases write NaN there.
        if np.isnan(thresholds).any() and all("split_type" in tree for tree in trees):
            thresholds[self._numbers(trees, "split_type", "i4")[reached.splits] == 1] = 0
        gains = self._numbers(trees, "loss_changes", "f4") if all("loss_changes" in tree for tree in trees) else None
        found = Forest(
            trees=len(trees),
            leaves=len(reached.leaves),
            depth=reached.depth,
            features=features[reached.splits],
            thresholds=thresholds,
            leaf_values=self._leaf_values(trees, conditions, reached.leaves),
            gains=gains[reached.splits] if gains is not None and len(gains) == len(left) else None,
        )
        forest.require_features(self._path, found, self._feature_count)
        return found

    def _leaf_values(self, trees: Sequence[Mapping[str, Any]], conditions: Array, leaves: Array) -> Array:
        """Returns the values of the leaves. A leaf with one value has it in the place of a split's threshold."""
        if not trees or int(trees[0]["tree_param"].get("size_leaf_vector", 1)) <= 1:
            return np.asarray(conditions[leaves])
        if "leaf_weights" in trees[0]:
            return self._numbers(trees, "leaf_weights", "f4")
        return np.asarray(self._numbers(trees, "base_weights", "f4").reshape(len(conditions), -1)[leaves])

    def _numbers(self, holders: Sequence[Mapping[str, Any]], key: str, dtype: str) -> Array:
        """Returns the lists of numbers that several objects have under one key, as one array."""
        rows = [holder[key] for holder in holders]
        if self._split and key in _OF_TREES:
            return self._split.numbers(key, rows, dtype)
        with np.errstate(all="ignore"):
            if rows and all(isinstance(row, ubjson.Packed) and row.code == rows[0].code for row in rows):
                return np.frombuffer(b"".join(row.content for row in rows), f">{rows[0].code}").astype(dtype)
            return np.array([float(item) if dtype == "f4" else int(item) for row in rows for item in row], dtype)
