"""Tells class scores from embeddings and other values, which decides how two outputs are best compared."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from modelgate.analysis.run.arrays import Array
from modelgate.core.results.diff import Holds

_EMBEDDING = re.compile(r"embed|feature|hidden|pool|latent|descriptor", re.IGNORECASE)
_CLASSES = re.compile(r"logit|class|prob", re.IGNORECASE)
_OTHER = re.compile(r"box|coord|landmark|keypoint|location|offset|depth|mask|detect", re.IGNORECASE)
# The width of an embedding is a multiple of this, and a number of classes seldom is.
_LANES = 16
_NEAR = 0.05


def holds(name: str, first: Sequence[Array], scores: Collection[str], is_binary: bool, is_sole: bool) -> Holds:
    """Says what an output holds, by the scores that fit it, its values for the first samples, and its name."""
    if "retrieval" in scores:
        return "embedding"
    if not first or not first[0].size or first[0].dtype.kind != "f":
        return "classes"
    if is_binary or first[0].size == 1 or first[0].shape[-1] == 1 or {"mae", "rmse"} & set(scores):
        return "values"
    rows = np.concatenate([values.reshape(-1, values.shape[-1]) for values in first])
    if {"accuracy", "top5", "f1", "worst-recall"} & set(scores):
        return "classes"
    if rows.min() >= 0 and np.allclose(rows.sum(1), 1, atol=_NEAR):
        return "classes"
    if _EMBEDDING.search(name) or np.allclose(np.linalg.norm(rows, axis=1), 1, atol=_NEAR):
        return "embedding"
    is_vector = np.squeeze(first[0]).ndim == 1
    if _OTHER.search(name) or np.squeeze(first[0]).ndim > 2:
        return "values"
    if _CLASSES.search(name) or (is_sole and is_vector and rows.shape[1] % _LANES):
        return "classes"
    return "embedding" if is_sole and is_vector else "values"
