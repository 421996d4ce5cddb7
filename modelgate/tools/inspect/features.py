"""This module lists a tabular model's features for `inspect`."""

from modelgate.core import limits
from modelgate.core.results.inspect import FeatureInfo
from modelgate.core.tabular import Tabular


def features(tabular: Tabular) -> tuple[FeatureInfo, ...] | None:
    """Returns the features in order, or None if the file does not say, or only gives a count too large to list."""
    count = tabular.feature_count
    if count is None or (count > limits.OUTPUTS and not tabular.feature_names):
        return None
    names, types = tabular.feature_names or (None,) * count, tabular.feature_types or ("",) * count
    shares = tabular.trees.importance if tabular.trees else {}
    return tuple(
        FeatureInfo(name, kind or None, tabular.categories.get(tabular.label(at)), shares.get(tabular.label(at)))
        for at, (name, kind) in enumerate(zip(names, types, strict=True))
    )
