"""What CatBoost's two encodings share: the features, the table of possible splits, and the notes on the training."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from modelgate.core import limits, tabular
from modelgate.core.errors import ReadError
from modelgate.core.tabular import Tabular
from modelgate.formats.common.parsing import json_object
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array, Forest

WHAT = "a CatBoost model"
_DEEPEST_SYMMETRIC = 30
_CLASSIFIERS = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_PREDICTS = {
    **dict.fromkeys(("RMSE", "MAE", "MAPE", "Huber", "Lq", "LogCosh", "MultiRMSE"), tabular.ESTIMATE),
    **dict.fromkeys(_CLASSIFIERS, tabular.PROBABILITY),
    **dict.fromkeys(("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise", "QueryRMSE"), tabular.RANK),
}
# The keys in which the library keeps notes of its own.
_OWN_NOTES = frozenset(
    "params training output_options class_params multiclass_params model_guid train_finish_time catboost_version_info "
    "binclass_probability_threshold".split()
)


class Feature(NamedTuple):
    # Among all the features, of any type.
    position: int
    name: str
    type: str


class Candidates(NamedTuple):
    """The splits that the trees can choose from for one feature. A tree refers to them by a running index."""

    # The feature's position, or -1 if it is not known.
    feature: int
    thresholds: Sequence[float] | Array


class Splits(NamedTuple):
    """The trees' splits, as indices into the candidates."""

    trees: int
    leaves: int
    depth: int
    chosen: Array
    # In a symmetric tree all the nodes of a level make one split: how many nodes make each.
    repeats: Array | None = None


def symmetric(path: str, depths: Array, chosen: Array, values: int) -> Splits:
    """Returns the splits of symmetric trees, which list one for each level, the last level first."""
    forest.require_sizes(path, depths, len(chosen))
    depth = int(depths.max(initial=0))
    limits.require_within(path, "levels in a symmetric tree", depth, _DEEPEST_SYMMETRIC)
    leaves = int((1 << depths.astype(np.int64)).sum())
    if leaves > values:
        raise ReadError(path, f"damaged: its trees have {leaves:,} leaves, but it holds {values:,} values")
    levels = np.repeat(np.cumsum(depths), depths) - 1 - np.arange(len(chosen))
    return Splits(len(depths), leaves, depth, chosen, 1 << levels)


def assemble(
    path: str,
    features: Sequence[Feature],
    candidates: Sequence[Candidates],
    splits: Splits,
    leaf_values: Array,
    scale_and_bias: Sequence[float],
    notes: Mapping[str, Any],
) -> Booster:
    if splits.leaves and (not len(leaf_values) or len(leaf_values) % splits.leaves):
        raise ReadError(path, f"damaged: its {splits.leaves:,} leaves cannot share {len(leaf_values):,} values")
    described = _describe(path, features, len(leaf_values) // max(splits.leaves, 1), scale_and_bias, notes)
    owners = np.repeat([item.feature for item in candidates], [len(item.thresholds) for item in candidates] or 0)
    with np.errstate(all="ignore"):
        thresholds = np.concatenate([np.empty(0, "f4"), *(np.asarray(item.thresholds, "f4") for item in candidates)])
    if len(splits.chosen) and not 0 <= splits.chosen.min() <= splits.chosen.max() < len(thresholds):
        raise ReadError(path, f"damaged: a tree makes a split other than the {len(thresholds):,} that it lists")
    chosen = splits.chosen if splits.repeats is None else np.repeat(splits.chosen, splits.repeats)
    found = Forest(splits.trees, splits.leaves, splits.depth, owners[chosen], thresholds[chosen], leaf_values)
    metadata = {key: str(value) for key, value in notes.items() if key not in _OWN_NOTES}
    return Booster(described, found, (), metadata)


def _describe(
    path: str, features: Sequence[Feature], scores: int, scale_and_bias: Sequence[float], notes: Mapping[str, Any]
) -> Tabular:
    by_position = {feature.position: feature for feature in features}
    count = max(by_position, default=-1) + 1
    limits.require_within(path, "features", count, len(features) + limits.OUTPUTS)
    listed = [by_position.get(position, Feature(position, "", "")) for position in range(count)]
    names = tuple(feature.name or str(feature.position) for feature in listed)
    loss = _note(path, notes, "params").get("loss_function", {})
    objective = str(loss["type"]) if "type" in loss else None
    if objective and (alpha := loss.get("params", {}).get("alpha")) and "Quantile" in objective:
        objective = f"{objective} at {alpha}"
    stored = _note(path, notes, "class_params") or _note(path, notes, "multiclass_params")
    classes = tuple(map(booster.spelled, stored.get("class_names") or stored.get("class_to_label") or ()))
    is_classifier = objective in _CLASSIFIERS or (objective is None and bool(classes))
    version = re.search(r"tags/v(\d[\d.]*)|release (\d+(?:\.\d+)+)", str(notes.get("catboost_version_info", "")))
    return Tabular(
        library="CatBoost",
        version=version and (version[1] or version[2]),
        feature_count=count,
        feature_names=names,
        feature_types=tuple(feature.type for feature in listed),
        reorders_tables=True,
        has_own_names=any(name != str(position) for position, name in enumerate(names)),
        classes=(classes or booster.numbered_classes(path, max(scores, 2))) if is_classifier else (),
        has_own_classes=bool(classes),
        targets=1 if is_classifier else scores or None,
        objective=objective,
        predicts=_PREDICTS.get(objective or ""),
        flaws=booster.non_finite("scale_and_bias", scale_and_bias),
    )


def _note(path: str, notes: Mapping[str, Any], key: str) -> Any:
    """Returns one of the library's notes, which the binary encoding holds as JSON text."""
    stored = notes.get(key) or {}
    return json_object(path, f"its {key}", stored) if isinstance(stored, str) else stored
