"""A LightGBM model's text: a header, a block of `key=value` lines for each tree, and notes on the training."""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from modelgate.core import limits, tabular
from modelgate.core.errors import ReadError
from modelgate.core.model import Weight
from modelgate.core.tabular import Tabular
from modelgate.formats.common.parsing import json_object, text
from modelgate.formats.common.trees import booster, forest, numbers
from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.common.trees.forest import Array, Forest

_KEYS = b"num_leaves split_feature split_gain threshold left_child right_child leaf_value leaf_const leaf_coeff".split()
_PREDICTS = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "mape"), tabular.ESTIMATE),
    **dict.fromkeys(("binary", "multiclass", "multiclassova", "cross_entropy"), tabular.PROBABILITY),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), tabular.RANK),
    "custom": "a raw score",
}
_END, _CATEGORIES = b"\nend of trees", b"\npandas_categorical:"


def read(path: str, content: bytes, categories: Any = None) -> Booster:
    """Reads a model's text. A pickle keeps the `categories` of its pandas columns beside that. Raises ReadError."""
    if b"\r" in content[:64]:
        content = _with_line_feeds(path, content)
    else:
        _require_whole(path, content)
    start, end = _span_of_trees(content)
    header, notes = _header(content[:start]), content[end:]
    with booster.expecting(path, "a LightGBM model"):
        trees = _Trees(path, memoryview(content)[start:end])
        described = _describe(path, header, notes, categories or _stored_categories(path, notes))
        found = trees.forest()
        forest.require_features(path, found, described.feature_count or 0)
        return Booster(described, found, trees.linear_weights())


def _span_of_trees(content: bytes) -> tuple[int, int]:
    end = content.rfind(_END)
    end = len(content) if end < 0 else end
    start = content.find(b"\nTree=", 0, end)
    return end if start < 0 else start, end


def _header(content: bytes) -> dict[str, str]:
    pairs = (line.partition("=") for line in text(content).split("\n"))
    return {key: value.rstrip("\r") for key, _, value in pairs}


def _with_line_feeds(path: str, content: bytes) -> bytes:
    """Returns a model that has other line endings with line feeds, if LightGBM loads it as it is."""
    restored = re.sub(rb"\r+\n|\r", b"\n", content)
    if not _are_trees_in_place(content) or (b"\n" not in content[:64] and b"\rtree_sizes=" in content):
        cause = "damaged: its line endings were rewritten (to CRLF, as git does to text), so LightGBM aborts on it"
        remedy = "Its tree_sizes count bytes. Mark it `-text` in .gitattributes, then restore it from the original."
        raise ReadError(path, cause, remedy)
    _require_ends(path, restored)
    return restored


def _require_whole(path: str, content: bytes) -> None:
    _require_ends(path, content)
    if not _are_trees_in_place(content):
        cause = "damaged: its trees do not start where its tree_sizes say, so LightGBM aborts on it"
        raise ReadError(path, cause, "Restore it, or delete the tree_sizes line if it was edited on purpose.")


def _require_ends(path: str, content: bytes) -> None:
    end = content.rfind(_END)
    notes = content[end:] if end >= 0 else content[-64:]
    last_line = notes[notes.rfind(b"\n") :]
    # The oldest files mark no end of their trees.
    is_cut = (end < 0 and b"\nfeature importances:" not in content) or (
        b"\nparameters:" in notes and b"\nend of parameters" not in notes
    )
    if is_cut or not (
        last_line.strip() in (b"", _END.strip(), b"end of parameters") or last_line.startswith(_CATEGORIES)
    ):
        raise ReadError(path, f"truncated or damaged: it ends too soon, after {len(content):,} bytes")


def _are_trees_in_place(content: bytes) -> bool:
    """Says whether each tree starts at the byte that `tree_sizes` gives, where LightGBM looks for it."""
    start, end = _span_of_trees(content)
    sizes = _header(content[:start]).get("tree_sizes", "").split()
    if not all(re.fullmatch("[0-9]{1,12}", size) for size in sizes):
        return False
    *offsets, after = accumulate(map(int, sizes), initial=start + 1)
    return not sizes or (all(content.startswith(b"Tree=", offset) for offset in offsets) and after <= end + 2)


def _describe(path: str, header: Mapping[str, str], notes: bytes, categories: Any) -> Tabular:
    count, names = int(header["max_feature_idx"]) + 1, tuple(header["feature_names"].split(" "))
    infos = header["feature_infos"].split(" ")
    if not count == len(names) == len(infos):
        raise ReadError(path, f"damaged: it states {count:,} features, and lists {len(names):,} and {len(infos):,}")
    has_own_names = any(name != f"Column_{index}" for index, name in enumerate(names))
    types = _types(infos, notes)
    objective = header.get("objective", "custom").partition(" ")[0]
    if objective == "quantile" and (alpha := _parameter(notes, b"alpha")):
        objective = f"quantile at {alpha}"
    classes = 2 if objective == "binary" else int(header["num_class"])
    labels = [tabular.label(names if has_own_names else (), at) for at in range(count) if types[at] == tabular.CATEGORY]
    values = [tuple(map(booster.spelled, column)) for column in categories or ()]
    return Tabular(
        library="LightGBM",
        # The file names only the version of its format, which is the library's major one.
        version=header.get("version", "").removeprefix("v") or None,
        estimator=_parameter(notes, b"boosting"),
        feature_count=count,
        feature_names=names,
        feature_types=types,
        has_own_names=has_own_names,
        # The lists are those of the table's columns of dtype `category`, which are usually the categorical features.
        categories=dict(zip(labels, values, strict=True)) if len(labels) == len(values) else {},
        classes=booster.numbered_classes(path, classes if classes > 1 else 0),
        has_own_classes=False,
        targets=1,
        objective=objective,
        predicts=_PREDICTS.get(objective),
    )


def _types(infos: Sequence[str], notes: bytes) -> tuple[str, ...]:
    """Returns each feature's type. Its info is a range, a list of codes, or `none` if it had one value in training."""
    declared = set((_parameter(notes, b"categorical_feature") or "").split(","))
    types = []
    for index, info in enumerate(infos):
        if info == "none":
            types.append(tabular.CATEGORY if str(index) in declared else "")
        else:
            types.append(tabular.FLOAT if info.startswith("[") else tabular.CATEGORY)
    return tuple(types)


def _parameter(notes: bytes, name: bytes) -> str | None:
    found = re.search(rb"\n\[%b: ([^\n]*)\]" % name, notes)
    return text(found[1]) if found else None


def _stored_categories(path: str, notes: bytes) -> Any:
    _, found, stored = notes.rpartition(_CATEGORIES)
    return json_object(path, "its pandas_categorical", b'{"lists": %b}' % stored)["lists"] if found else None


class _Trees:
    """The lines of all the trees, by key."""

    def __init__(self, path: str, content: memoryview) -> None:
        self._path = path
        self._rows: dict[bytes, list[bytes]] = {key: [] for key in _KEYS}
        for key, row in re.findall(rb"\n(%b)=([^\n]*)" % b"|".join(_KEYS), content):
            self._rows[key].append(row)

    def forest(self) -> Forest:
        leaves, features = self._numbers("num_leaves", "i8"), self._numbers("split_feature", "i4")
        left, right = self._numbers("left_child", "i4"), self._numbers("right_child", "i4")
        thresholds, values = self._numbers("threshold", "f8"), self._numbers("leaf_value", "f8")
        gains = self._numbers("split_gain", "f4")
        limits.require_within(self._path, "trees", len(leaves), limits.TENSORS)
        forest.require_same_length(self._path, features, left, right, thresholds)
        forest.require_sizes(self._path, leaves, len(values), least=1)
        forest.require_sizes(self._path, sizes := leaves - 1, len(left))
        # A negative child is a leaf, and the others count the splits of their own tree.
        firsts, room = forest.starts(sizes), np.repeat(sizes, sizes)
        if any(((side >= room) | (side < -room - 1)).any() for side in (left, right)):
            raise ReadError(self._path, "damaged: a split leads to a node that its tree does not have")
        left, right = (np.where(side < 0, -1, side + np.repeat(firsts, sizes)) for side in (left, right))
        reached = forest.walk(self._path, firsts[sizes > 0], np.ones(len(left), bool), left, right)
        known_gains = gains if len(gains) == len(features) else None
        return Forest(len(leaves), len(values), reached.depth, features, thresholds, values, known_gains)

    def linear_weights(self) -> tuple[Weight, ...]:
        """Returns the intercepts and the coefficients of the leaves, where each leaf holds a linear model."""
        arrays = {key: self._numbers(key, "f8") for key in ("leaf_const", "leaf_coeff")}
        return tuple(forest.weight(key, values) for key, values in arrays.items() if values.size)

    def _numbers(self, key: str, dtype: str) -> Array:
        return numbers.parse(self._path, key, self._rows[key.encode()], dtype)
