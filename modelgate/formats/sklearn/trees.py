"""The trees of scikit-learn's own estimators, whose nodes are an array of records."""

from collections.abc import Sequence

import numpy as np

from modelgate.core.errors import ReadError
from modelgate.formats.common.trees import forest
from modelgate.formats.common.trees.forest import Array, Forest
from modelgate.formats.sklearn.objects import Instance, Objects

_HISTOGRAM_TREE = "TreePredictor"


def is_tree(instance: Instance) -> bool:
    return instance.kind in ("Tree", _HISTOGRAM_TREE) and instance.package == "sklearn"


def read(path: str, objects: Objects, trees: Sequence[Instance]) -> Forest:
    """Returns the trees of one ensemble, which are all of one class."""
    tables = [_array(path, objects, tree, "nodes") for tree in trees]
    sizes = np.array([len(table) for table in tables], np.int64)
    if any(table.dtype != tables[0].dtype for table in tables if table.dtype is not tables[0].dtype):
        raise ReadError(path, "damaged: its trees have nodes of different kinds")
    # NumPy would join records field by field.
    nodes = np.frombuffer(b"".join(table.view(np.uint8).data for table in tables), tables[0].dtype)
    with np.errstate(all="ignore"):
        if trees[0].kind == _HISTOGRAM_TREE:
            return _of_histograms(path, sizes, nodes)
        return _of_decision_trees(path, sizes, nodes, [_array(path, objects, tree, "values") for tree in trees])


def _array(path: str, objects: Objects, tree: Instance, key: str) -> Array:
    array = objects.array(tree.get(key))
    if array is None or not array.ndim:
        raise ReadError(path, f"damaged: one of its trees lacks its {key}")
    return array


def _of_decision_trees(path: str, sizes: Array, nodes: Array, values: Sequence[Array]) -> Forest:
    left, right = (nodes[side].astype(np.int64) for side in ("left_child", "right_child"))
    is_split = left != -1
    splits, leaves, depth = forest.walk_in_rows(path, sizes, is_split, left, right)
    # The trees of one ensemble may have seen different numbers of classes.
    widths = np.repeat([array.size // len(array) for array in values if len(array)], sizes)
    is_leaf = np.zeros(len(nodes), bool)
    is_leaf[leaves] = True
    leaf_values = np.concatenate([array.reshape(-1) for array in values])[np.repeat(is_leaf, widths)]
    impurity = nodes["impurity"] * nodes["weighted_n_node_samples"]
    offsets = np.repeat(forest.starts(sizes), sizes)[splits]
    gains = impurity[splits] - impurity[left[splits] + offsets] - impurity[right[splits] + offsets]
    return Forest(
        len(sizes), len(leaves), depth, nodes["feature"][splits], nodes["threshold"][splits], leaf_values, gains
    )


def _of_histograms(path: str, sizes: Array, nodes: Array) -> Forest:
    left, right = (nodes[side].astype(np.int64) for side in ("left", "right"))
    splits, leaves, depth = forest.walk_in_rows(path, sizes, nodes["is_leaf"] == 0, left, right)
    names = nodes.dtype.names or ()
    thresholds = nodes["num_threshold" if "num_threshold" in names else "threshold"][splits]
    if "is_categorical" in names:
        thresholds[nodes["is_categorical"][splits] != 0] = 0
    features = nodes["feature_idx"][splits].astype(np.int64)
    return Forest(len(sizes), len(leaves), depth, features, thresholds, nodes["value"][leaves], nodes["gain"][splits])
