"""What a model of tabular data takes and predicts. A baseline stores these types, so add fields with defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

# The types of a feature. One whose type the file does not state has "".
FLOAT, INT, BOOL, CATEGORY, TEXT, EMBEDDING = "float", "int", "bool", "category", "text", "embedding"
# What a prediction means, in words that libraries share. Any other objective means only itself.
ESTIMATE, PROBABILITY, RANK = "an estimate of the target", "probabilities", "a ranking score"
# The objective of an estimator that predicts nothing.
TRANSFORMATION = "transformation"


@dataclass(frozen=True)
class Trees:
    """The size of a tree ensemble, and the features that its splits use most."""

    count: int
    # Splits and leaves.
    nodes: int
    # The most splits from a root to a leaf.
    depth: int
    # The share of each of the most used features, the largest first, and what that is a share of: `gain` or `splits`.
    importance: Mapping[str, float] = field(default_factory=dict)
    importance_by: str = "splits"


class Flaw(NamedTuple):
    """Something in a readable file that keeps the model from loading, or from predicting."""

    subject: str
    message: str
    remedy: str
    # The model may work all the same, depending on the program that loads it.
    doubtful: bool = False


@dataclass(frozen=True)
class Tabular:
    """The features, the classes and the objective of a tree ensemble or another estimator."""

    # None for trees inside a graph.
    library: str | None = None
    version: str | None = None
    # The class that a pickle holds, or the kind of booster.
    estimator: str | None = None
    # Of a pickle: the key or the attribute under which its object holds the estimator; empty if that is the object.
    held_under: str | None = None
    # None where the file does not say, as for a pipeline that takes text.
    feature_count: int | None = None
    # In order. Each is empty where the file has none, and else has one item for each feature.
    feature_names: tuple[str, ...] = ()
    feature_types: tuple[str, ...] = ()
    # False where the names are the library's placeholders, such as `Column_0`.
    has_own_names: bool = True
    # Whether callers must name the columns of a model that has names; and whether their order is then free.
    requires_names: bool = False
    selects_by_name: bool = False
    # Whether it takes an array by position, and yet finds the columns of a table by their names.
    reorders_tables: bool = False
    # The features that a model which selects by name does not use, and that callers may leave out.
    unused_features: tuple[str, ...] = ()
    # The values that each categorical feature knows, by the feature's label.
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # The features whose encoder was told to expect values that it does not know.
    open_categories: tuple[str, ...] = ()
    # In the order of the scores. A booster without labels numbers them, and `has_own_classes` is then False.
    classes: tuple[str, ...] = ()
    has_own_classes: bool = True
    # How many targets it predicts for a row.
    targets: int | None = None
    # The objective as the library spells it, and what a prediction then means.
    objective: str | None = None
    predicts: str | None = None
    trees: Trees | None = None
    # By package, the release that wrote a pickle. Another release need not be able to load it.
    pickled_by: Mapping[str, str] = field(default_factory=dict)
    # A baseline does not store these.
    flaws: tuple[Flaw, ...] = field(default=(), repr=False)

    @property
    def names(self) -> tuple[str, ...]:
        """The names that the features were given in training, or none."""
        return self.feature_names if self.has_own_names else ()

    def label(self, index: int) -> str:
        """Returns what messages call a feature: its name, or else its position."""
        return label(self.names, index)


def label(names: tuple[str, ...], index: int) -> str:
    """Returns a feature's name, or `column N` if there is none."""
    return names[index] if index < len(names) else f"column {index}"


def minor_release(version: str) -> str:
    """Returns the first two numbers of a version: `1.2` of `1.2.2`."""
    return ".".join(version.split(".")[:2])
