"""The LightGBM reader against LightGBM."""

import pickle
from pathlib import Path

import pytest

from tests.formats import libraries
from tests.formats.libraries import inspected, names

pytestmark = pytest.mark.frameworks
SETTINGS = [
    {"objective": "regression"},
    {"objective": "poisson", "num_leaves": 2},
    {"objective": "quantile", "alpha": 0.3},
    {"objective": "binary", "boosting": "dart"},
    {"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    {"objective": "multiclass", "num_class": 3, "max_cat_to_onehot": 1, "min_data_per_group": 5},
    {"objective": "multiclassova", "num_class": 3},
    {"objective": "regression", "linear_tree": True},
    {"objective": "regression", "min_gain_to_split": 1e9},
]


def values_in(leaf):
    return 1 + ("leaf_const" in leaf) + len(leaf.get("leaf_coeff", ()))


@pytest.mark.parametrize("name", ["m.txt", "m.pkl"])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_trees_equal_its_dump(project, settings, name):
    lightgbm = pytest.importorskip("lightgbm")
    columns, delay, classes = libraries.table()
    labels = {"bi": classes > 0, "mu": classes}.get(settings["objective"][:2], delay)
    booster = lightgbm.train(settings | {"verbose": -1, "num_threads": 1}, lightgbm.Dataset(columns, labels), 4)
    Path(name).write_bytes(pickle.dumps(booster) if name == "m.pkl" else booster.model_to_string().encode())
    result, counted = inspected(name)
    roots = [tree["tree_structure"] for tree in booster.dump_model()["tree_info"]]
    children = lambda node: [node[side] for side in ("left_child", "right_child") if side in node]  # noqa: E731
    assert counted == libraries.count(roots, children, values_in)
    assert (result.format, names(result)) == ("lightgbm", booster.feature_name())
    assert (result.objective.split()[0], result.library_version) == (settings["objective"], lightgbm.__version__[0])
    assert [feature.type for feature in result.features] == ["float", "category", "float", "float"]
    assert list(result.features[1].categories) == booster.pandas_categorical[0]
    if counted.max_depth:
        libraries.assert_importance(result, booster.feature_importance("gain"))
    assert libraries.errors(name) == []


def test_it_loads_carriage_returns_only_without_tree_sizes(project):
    lightgbm = pytest.importorskip("lightgbm")
    columns, delay, _ = libraries.table()
    text = lightgbm.train({"verbose": -1}, lightgbm.Dataset(columns, delay), 3).model_to_string()
    lines = [line for line in text.split("\n") if not line.startswith("tree_sizes")]
    Path("m.txt").write_bytes("\r\n".join(lines).encode())
    assert inspected("m.txt")[1].trees == lightgbm.Booster(model_file="m.txt").num_trees() == 3
