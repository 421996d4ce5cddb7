"""The tree ensembles of `ai.onnx.ml`, whose nodes lie in an operator's attributes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from modelgate.core import tabular
from modelgate.core.model import Graph, Model, Op, Tensor, TensorAttribute
from modelgate.core.tabular import Tabular
from modelgate.formats.common.parsing import weights_of
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.common.trees.forest import Array, Forest
from modelgate.formats.onnx.operators import TREES

_CHUNK_BYTES = 2**24


def with_trees(model: Model) -> Model:
    """Returns a model in which each tree operator holds its thresholds and leaf values as weights."""
    found: list[tuple[Op, Forest]] = []
    attributes = (value for _, op in model.find_ops(TREES.__contains__) for value in op.attributes.values())
    if any(isinstance(value, str) and value.startswith("@") for value in attributes):
        cause = "a function takes its trees from its caller's attributes; inline it, or budget file bytes instead"
        return replace(model, uncounted_constants=(cause,))
    with booster.expecting(model.path, "an ONNX tree ensemble"), np.errstate(all="ignore"):
        graphs = {name: _with_weights(model.path, graph, found) for name, graph in model.graphs.items()}
        if not found:
            return model
        last = found[-1][0].attributes
        classes = last.get("classlabels_strings") or last.get("classlabels_int64s") or ()
        base_values = [value for op, _ in found for value in _numbers(op.attributes, "base_values", "f4").tolist()]
        described = Tabular(
            classes=tuple(map(booster.spelled, classes)),
            trees=forest.summary([(trees, partial(tabular.label, ())) for _, trees in found]),
            flaws=booster.non_finite("base_values", base_values),
        )
    return replace(model, graphs=graphs, weights=weights_of(graphs.values()), tabular=described)


def _with_weights(path: str, graph: Graph, found: list[tuple[Op, Forest]]) -> Graph:
    ops, tensors = list(graph.ops), dict(graph.tensors)
    for index, op in enumerate(graph.ops):
        if op.type in TREES:
            trees = _by_index(path, op.attributes) if "tree_roots" in op.attributes else _by_id(path, op.attributes)
            found.append((op, trees))
            for weight in trees.weights(f"{op.name}/", "constant"):
                # The file's own tensors go by their names, so a number is a free key.
                key = len(tensors)
                tensors[key] = Tensor(weight.name, weight.dtype, weight.shape, weight)
                # It is no operand, so the operator captures it.
                ops[index] = ops[index]._replace(captures=(*ops[index].captures, key))
    return replace(graph, ops=ops, tensors=tensors)


def _by_id(path: str, attributes: Mapping[str, Any]) -> Forest:
    """Reads a TreeEnsembleClassifier or a TreeEnsembleRegressor, whose leaves are nodes."""
    trees, nodes, features, left, right = (
        _numbers(attributes, f"nodes_{name}", "i8")
        for name in ("treeids", "nodeids", "featureids", "truenodeids", "falsenodeids")
    )
    thresholds = _numbers(attributes, "nodes_values", "f4")
    is_split = np.array([mode != "LEAF" for mode in attributes.get("nodes_modes") or ()], bool)
    forest.require_same_length(path, nodes, features, thresholds)
    splits, leaves, depth = forest.walk_by_ids(path, trees, nodes, is_split, left, right)
    key = "class_weights" if "class_ids" in attributes else "target_weights"
    values = _numbers(attributes, key, "f4")
    return Forest(len(np.unique(trees)), len(leaves), depth, features[splits], thresholds[splits], values)


def _by_index(path: str, attributes: Mapping[str, Any]) -> Forest:
    """Reads a TreeEnsemble, which lists its splits and its leaves apart."""
    roots, features = (_numbers(attributes, key, "i8") for key in ("tree_roots", "nodes_featureids"))
    thresholds, values = (_numbers(attributes, key, "f4") for key in ("nodes_splits", "leaf_weights"))
    left, right = (
        np.where(
            _numbers(attributes, f"nodes_{side}leafs", "i8"), -1, _numbers(attributes, f"nodes_{side}nodeids", "i8")
        )
        for side in ("true", "false")
    )
    forest.require_same_length(path, left, features, thresholds)
    splits, _, depth = forest.walk(path, roots, np.ones(len(left), bool), left, right, may_share=True)
    return Forest(len(roots), len(values), depth, features[splits], thresholds[splits], values)


def _numbers(attributes: Mapping[str, Any], key: str, dtype: str) -> Array:
    """Returns a list of numbers. One that is stored as a tensor keeps that tensor's dtype."""
    stored = attributes.get(f"{key}_as_tensor") or attributes.get(key) or ()
    if not isinstance(stored, TensorAttribute):
        return np.array(stored, dtype).reshape(-1)
    content = b"".join(stored.values.read(_CHUNK_BYTES)) if stored.values else b""
    return np.frombuffer(content, stored.dtype)
