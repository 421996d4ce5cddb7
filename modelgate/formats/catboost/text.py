"""A CatBoost model in JSON."""

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from modelgate.core import tabular
from modelgate.formats.catboost import model
from modelgate.formats.catboost.model import Candidates, Feature, Splits
from modelgate.formats.common.trees import booster
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array
from modelgate.formats.common.trees.numbers import SplitJson

_TYPES = {
    "float_features": tabular.FLOAT,
    "categorical_features": tabular.CATEGORY,
    "text_features": tabular.TEXT,
    "embedding_features": tabular.EMBEDDING,
}
_IN_SPLITS = b"{}:_" + string.ascii_letters.encode()
_SPLIT_INDEX = re.compile(rb'"split_index"\s*:\s*(\d{1,9})\b')


def read(path: str, content: bytes) -> Booster:
    split = SplitJson(path, content, ("leaf_values", "leaf_weights", "hash_map", "splits"), _IN_SPLITS)
    document = split.document
    with booster.expecting(path, model.WHAT):
        info = document["features_info"]
        features = [
            Feature(
                int(stored["flat_feature_index"]),
                str(stored.get("feature_id") or stored.get("feature_name") or ""),
                kind,
            )
            for key, kind in _TYPES.items()
            for stored in info.get(key) or ()
        ]
        if "trees" in document:
            splits, values = _nested(document["trees"])
        else:
            trees = document["oblivious_trees"]
            values = split.numbers("leaf_values", (tree["leaf_values"] for tree in trees), "f8")
            levels = [_split_indices(split, tree.get("splits")) for tree in trees]
            chosen = np.array([index for tree in levels for index in tree], np.int64)
            splits = model.symmetric(path, np.array(list(map(len, levels)), np.int64), chosen, len(values))
        scale, bias = document.get("scale_and_bias", (1, []))
        shifts = [float(number) for number in (scale, *_listed(bias))]
        candidates = list(_candidates(info))
        return model.assemble(path, features, candidates, splits, values, shifts, document.get("model_info", {}))


def _split_indices(split: SplitJson, row: int | None) -> list[int]:
    """Returns the index of each level's split, which is all that is needed of the objects that describe them."""
    text = b"" if row is None else split.rows[row]
    indices = _SPLIT_INDEX.findall(text)
    if len(indices) != text.count(b"{"):
        raise KeyError("split_index")
    return list(map(int, indices))


def _candidates(info: Mapping[str, Any]) -> Iterator[Candidates]:
    for stored in info.get("float_features") or ():
        yield Candidates(int(stored["flat_feature_index"]), list(map(float, stored.get("borders") or ())))
    categorical = info.get("categorical_features") or ()
    positions = {stored["feature_index"]: int(stored["flat_feature_index"]) for stored in categorical}
    for stored in categorical:
        yield Candidates(int(stored["flat_feature_index"]), [0.0] * len(stored.get("values") or ()))
    for counter in info.get("ctrs") or ():
        sources = [element for element in counter["elements"] if element["combination_element"] == "cat_feature_value"]
        feature = positions.get(sources[0]["cat_feature_index"], -1) if sources else -1
        yield Candidates(feature, list(map(float, counter["borders"])))


def _nested(roots: Sequence[Any]) -> tuple[Splits, Array]:
    """Returns the splits and the leaf values of trees that are not symmetric, whose nodes hold their children."""
    chosen, values, leaves, depth = [], list[float](), 0, 0
    pending = [(root, 0) for root in reversed(roots)]
    while pending:
        node, level = pending.pop()
        if "split" in node:
            chosen.append(int(node["split"]["split_index"]))
            pending += ((node["right"], level + 1), (node["left"], level + 1))
        else:
            values += map(float, _listed(node["value"]))
            leaves, depth = leaves + 1, max(depth, level)
    return Splits(len(roots), leaves, depth, np.array(chosen, np.int64)), np.array(values)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
