"""Core ML's tree ensembles."""

from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from modelgate.core import limits, tabular
from modelgate.core.errors import ReadError
from modelgate.core.tabular import Tabular
from modelgate.formats.common.protobuf.lazy import Message
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.formats.common.trees import booster, forest
from modelgate.formats.common.trees.forest import Forest

_LEAF = 6
_FIELDS = ("tree", "id", "behavior", "feature", "if_true", "if_false")


class Ensemble(NamedTuple):
    forest: Forest
    base_values: Sequence[float]


def read(stored: Message) -> Ensemble:
    """Reads the parameters of a tree ensemble's classifier or regressor."""
    path, size = stored.file.path, stored.end - stored.start
    limits.require_within(path, "bytes of trees", size, limits.STRUCTURE_BYTES)
    try:
        ensemble = message_class("coreml/trees", "Ensemble").FromString(stored.file.read(stored.start, size))
    except DecodeError as error:
        raise ReadError(path, "damaged: its trees do not decode") from error
    nodes = list(ensemble.nodes)
    trees, ids, behaviors, features, left, right = (
        np.fromiter(map(attrgetter(field), nodes), np.int64, len(nodes)) for field in _FIELDS
    )
    splits, leaves, depth = forest.walk_by_ids(path, trees, ids, behaviors != _LEAF, left, right)
    thresholds = np.array([nodes[index].threshold for index in splits.tolist()], np.float64)
    values = np.array([item.value for index in leaves.tolist() for item in nodes[index].values], np.float64)
    found = Forest(len(np.unique(trees)), len(leaves), depth, features[splits], thresholds, values)
    return Ensemble(found, list(ensemble.base_values))


def describe(ensembles: Sequence[Ensemble]) -> Tabular:
    """Returns the figures of a model's ensembles. Its features are its inputs, and its classes its labels."""
    return Tabular(
        trees=forest.summary([(ensemble.forest, partial(tabular.label, ())) for ensemble in ensembles]),
        flaws=booster.non_finite("basePredictionValue", (value for item in ensembles for value in item.base_values)),
    )
