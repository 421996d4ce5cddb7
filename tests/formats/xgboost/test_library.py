"""The XGBoost reader against XGBoost."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.formats import libraries
from tests.formats.libraries import inspected, names

pytestmark = pytest.mark.frameworks
SETTINGS = [
    {"objective": "reg:squarederror"},
    {"objective": "count:poisson", "max_depth": 1},
    {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
    {"objective": "binary:logistic", "grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0},
    {"objective": "binary:logitraw", "num_parallel_tree": 3, "subsample": 0.5},
    {"objective": "multi:softprob", "num_class": 3, "max_cat_to_onehot": 1},
    {"objective": "multi:softmax", "num_class": 3, "booster": "dart", "rate_drop": 0.3},
    {"objective": "rank:pairwise"},
    # Pruning leaves deleted nodes in the lists.
    {"objective": "reg:squarederror", "tree_method": "exact", "gamma": 20},
    {"objective": "reg:squarederror", "gamma": 1e9},
]


@pytest.fixture
def xgboost(project):
    return pytest.importorskip("xgboost")


def train(xgboost, settings, rounds=4):
    columns, delay, classes = libraries.table()
    labels = {"bi": classes > 0, "mu": classes, "ra": classes}.get(settings["objective"][:2], delay)
    if settings.get("tree_method") == "exact" or settings.get("booster") == "gblinear":
        columns = columns.drop(columns="pier")
    return xgboost.train(settings | {"nthread": 1}, xgboost.DMatrix(columns, labels, enable_categorical=True), rounds)


@pytest.mark.parametrize("name", ["m.json", "m.ubj", "m.pkl"])
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_trees_equal_its_dump(xgboost, settings, name):
    booster = train(xgboost, settings)
    Path(name).write_bytes(pickle.dumps(booster) if name == "m.pkl" else booster.save_raw(name[2:]))
    result, counted = inspected(name)
    roots = list(map(json.loads, booster.get_dump(dump_format="json")))
    assert counted == libraries.count(roots, lambda node: node.get("children"))
    assert (result.format, result.library_version) == ("xgboost", xgboost.__version__)
    assert (names(result), result.objective.split()[0]) == (booster.feature_names, settings["objective"])
    assert len(result.classes or ()) == settings.get("num_class", 2 * settings["objective"].startswith("binary"))
    if "pier" in names(result):
        assert result.features[1].categories == ("east", "north", "south", "west")
    if gains := booster.get_score(importance_type="total_gain"):
        libraries.assert_importance(result, [gains.get(feature, 0) for feature in booster.feature_names])
    assert libraries.errors(name) == []


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_a_linear_booster_has_weights_and_no_trees(xgboost, name):
    booster = train(xgboost, {"objective": "multi:softprob", "num_class": 3, "booster": "gblinear"})
    booster.save_model(name)
    dump = json.loads(booster.get_dump(dump_format="json")[0])
    assert inspected(name)[1] == (None, None, None, len(dump["weight"]) + len(dump["bias"]))


@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_a_leaf_with_a_value_for_each_target(xgboost, name):
    columns, delay, _ = libraries.table()
    model = xgboost.XGBRegressor(n_estimators=3, max_depth=2, multi_strategy="multi_output_tree")
    model.fit(columns[["wind", "hour"]], np.c_[delay, -delay, delay**2]).save_model(name)
    leaves = sum(len(set(tree)) for tree in model.apply(columns[["wind", "hour"]]).T)
    assert inspected(name)[1] == (3, 2 * leaves - 3, 2, leaves - 3 + 3 * leaves)


@pytest.mark.parametrize(("name", "dump_format"), [("model.json", "json"), ("model.txt", "text")])
def test_a_dump_is_no_model(xgboost, run, name, dump_format):
    train(xgboost, SETTINGS[0]).dump_model(name, dump_format=dump_format)
    with pytest.raises(xgboost.core.XGBoostError):
        xgboost.Booster(model_file=name)
    done = run("check")
    assert done.code == 2 and "dump_model" in done.out + done.err


def test_its_saved_config_is_passed_over(xgboost, check):
    booster = train(xgboost, SETTINGS[0])
    booster.save_model("m.json")
    Path("model.json").write_text(booster.save_config())
    assert list(check().models) == ["m.json"]
