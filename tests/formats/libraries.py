"""Data to train on, and the figures of trees as their own libraries describe them."""

from typing import NamedTuple

import numpy as np
import pytest

import modelgate


class Counted(NamedTuple):
    trees: int
    tree_nodes: int
    max_depth: int
    params: int


def table(seed=0, rows=300):
    """Columns of each type, a number that depends on them, and three classes."""
    pandas, chance = pytest.importorskip("pandas"), np.random.default_rng(seed)
    columns = pandas.DataFrame(
        {
            "wind": chance.normal(size=rows),
            "pier": pandas.Categorical(chance.choice(["east", "north", "south", "west"], rows)),
            "hour": chance.integers(0, 24, rows),
            "swell": np.where(chance.random(rows) < 0.2, np.nan, chance.normal(size=rows)),
        }
    )
    delay = np.abs(3 * columns.wind + 2 * (columns.pier == "west") + columns.swell.isna() + chance.random(rows))
    return columns, delay.to_numpy(), np.digitize(delay, np.quantile(delay, [0.33, 0.66]))


def count(roots, children, values_in_leaf=lambda leaf: 1):
    """Counts trees of any library, given how to get from a node to its children."""
    splits = leaves = values = depth = 0
    pending = [(root, 0) for root in roots]
    while pending:
        node, level = pending.pop()
        if below := children(node):
            splits += 1
            pending += [(child, level + 1) for child in below]
        else:
            leaves, values, depth = leaves + 1, values + values_in_leaf(node), max(depth, level)
    return Counted(len(roots), splits + leaves, depth, splits + values)


def inspected(path):
    result = modelgate.inspect(path)
    assert not result.incomplete.keys() & set(Counted._fields)
    return result, Counted(*(result.metrics[name] for name in Counted._fields))


def names(result):
    return [feature.name for feature in result.features]


def assert_importance(result, amounts):
    shares = [amount / sum(amounts) for amount in amounts]
    assert [feature.importance or 0 for feature in result.features] == pytest.approx(shares, abs=1e-3)


def errors(path):
    return [
        finding.message
        for model in modelgate.check(path).models
        for finding in model.findings
        if finding.severity == "error"
    ]
