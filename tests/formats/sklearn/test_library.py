"""The scikit-learn reader against scikit-learn, and the same trees in ONNX and Core ML."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest

from tests.formats import libraries
from tests.formats.libraries import inspected, names
from tests.support import read

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore")]
NUMBERS = ["wind", "hour"]
FORESTS = [
    *("DecisionTreeClassifier", "ExtraTreeRegressor", "RandomForestClassifier", "ExtraTreesRegressor"),
    *("GradientBoostingClassifier", "AdaBoostClassifier", "BaggingRegressor", "IsolationForest"),
]


@pytest.fixture
def make(project):
    """Makes an estimator by the name of its class."""
    classes = dict(pytest.importorskip("sklearn.utils").all_estimators())

    def made(name, *arguments, **settings):
        estimator = classes[name](*arguments, **settings)
        return estimator.set_params(n_estimators=3) if "n_estimators" in estimator.get_params(deep=False) else estimator

    made.names = list(classes)
    return made


def saved(estimator, name="m.pkl"):
    Path(name).write_bytes(pickle.dumps(estimator))
    return name


def counted_trees(estimator):
    trees = [member.tree_ for member in np.ravel(getattr(estimator, "estimators_", [estimator]))]
    leaves = sum(tree.n_leaves for tree in trees)
    nodes, values = sum(tree.node_count for tree in trees), sum(tree.n_leaves * tree.value[0].size for tree in trees)
    return len(trees), nodes, max(tree.max_depth for tree in trees), nodes - leaves + values


@pytest.mark.parametrize("name", FORESTS)
def test_trees_equal_its_own_counts(make, name):
    columns, _, classes = libraries.table()
    estimator = make(name).fit(columns[NUMBERS], classes)
    result, counted = inspected(saved(estimator))
    assert (counted, names(result)) == (counted_trees(estimator), NUMBERS)
    assert list(result.classes or ()) == list(map(str, getattr(estimator, "classes_", ())))
    assert result.library_version == pytest.importorskip("sklearn").__version__
    if name.startswith("Decision"):
        libraries.assert_importance(result, estimator.feature_importances_)


def test_histogram_boosting_with_categories_and_missing_values(make):
    columns, _, classes = libraries.table()
    estimator = make("HistGradientBoostingClassifier", max_iter=4).fit(columns, classes)
    trees = [tree for row in estimator._predictors for tree in row]
    nodes = sum(len(tree.nodes) for tree in trees)
    result, counted = inspected(saved(estimator))
    assert counted == (12, nodes, max(tree.get_max_depth() for tree in trees), nodes)
    assert max(result.features, key=lambda feature: feature.importance or 0).name == "wind"
    assert (result.features[1].categories, libraries.errors("m.pkl")) == (("east", "north", "south", "west"), [])


def test_each_way_to_save_gives_the_same_model(make):
    joblib, skops = pytest.importorskip("joblib"), pytest.importorskip("skops.io")
    columns, _, classes = libraries.table()
    encode = make(
        "ColumnTransformer", [("hot", make("OneHotEncoder"), ["pier"]), ("scale", make("StandardScaler"), NUMBERS)]
    )
    pipeline = make("Pipeline", [("encode", encode), ("forest", make("RandomForestClassifier"))])
    pipeline.fit(columns, np.array(["b", "c", "ä"])[classes])
    for protocol in range(2, 6):
        Path(f"{protocol}.pkl").write_bytes(pickle.dumps(pipeline, protocol))
    for method in ("zlib", "gzip", "bz2", "lzma", "xz", "lz4"):
        joblib.dump(pipeline, f"{method}.joblib", compress=(method, 3))
    joblib.dump(pipeline, "plain.joblib")
    skops.dump(pipeline, "m.skops")
    Path("cloud.pkl").write_bytes(pytest.importorskip("cloudpickle").dumps(pipeline))
    first, *others = map(read, sorted(Path().iterdir()))
    assert (first.tabular.feature_names, first.tabular.classes) == (tuple(columns), ("b", "c", "ä"))
    assert (first.tabular.unused_features, set(first.tabular.trees.importance)) == (
        ("swell",),
        {"wind", "hour", "pier"},
    )
    for other in others:
        assert other.tabular == first.tabular, other.path
        assert [(weight.name, *weight.values.read(2**20)) for weight in other.weights] == [
            (weight.name, *weight.values.read(2**20)) for weight in first.weights
        ]


@pytest.mark.parametrize("name", ["LogisticRegression", "Ridge", "MLPClassifier"])
def test_parameters_are_the_coefficients_and_intercepts(make, name):
    columns, _, classes = libraries.table()
    estimator = make(name).fit(columns[NUMBERS], classes)
    arrays = [*estimator.coefs_, *estimator.intercepts_] if name[0] == "M" else [estimator.coef_, estimator.intercept_]
    assert inspected(saved(estimator))[1] == (None, None, None, sum(map(np.size, arrays)))
    arrays[0].flat[0] = np.nan
    assert "1 NaN" in libraries.errors(saved(estimator))[0]


def test_every_estimator_passes_once_fitted_and_fails_before_if_it_must(make):
    from sklearn.exceptions import NotFittedError

    chance = np.random.default_rng(0)
    values, classes, tried = chance.random((40, 4)) + 0.1, np.arange(40) % 2 + 1, 0
    values[:, 3] = 1
    for name in make.names:
        try:
            fresh, fitted = make(name), make(name).fit(values, classes)
        except Exception:
            # It needs arguments, or another kind of data.
            continue
        tried += 1
        model = read(saved(fitted))
        assert (libraries.errors("m.pkl"), model.format) == ([], "sklearn"), name
        assert model.tabular.feature_count == getattr(fitted, "n_features_in_", None), name
        try:
            getattr(fresh, "predict" if hasattr(fresh, "predict") else "transform")(values)
        except NotFittedError:
            assert "never fitted" in "".join(libraries.errors(saved(fresh))), name
        except (AttributeError, TypeError, ValueError):
            # It has neither method, or takes another kind of data.
            continue
        else:
            assert libraries.errors(saved(fresh)) == [], name
    assert tried > 150


@pytest.mark.parametrize("wrapper", ["xgboost.XGBClassifier", "lightgbm.LGBMClassifier", "catboost.CatBoostClassifier"])
def test_a_booster_inside_a_search_over_a_pipeline(make, wrapper):
    from sklearn.model_selection import GridSearchCV

    package, name = wrapper.split(".")
    quiet = {"lightgbm": {"verbose": -1}, "catboost": {"verbose": 0, "allow_writing_files": False}}.get(package, {})
    booster = getattr(pytest.importorskip(package), name)(n_estimators=3, **quiet)
    assert "never fitted" in libraries.errors(saved(booster))[0]
    columns, _, classes = libraries.table()
    pipeline = make("Pipeline", [("scale", make("StandardScaler")), ("boost", booster)])
    search = GridSearchCV(pipeline, {"scale__with_std": [True]}, cv=2).fit(columns[NUMBERS], classes > 0)
    result, counted = inspected(saved(search))
    assert (result.format, result.library.lower(), counted.trees, names(result)) == ("sklearn", package, 3, NUMBERS)
    assert (len(result.classes), libraries.errors("m.pkl")) == (2, [])


@pytest.mark.parametrize("name", ["RandomForestClassifier", "GradientBoostingRegressor"])
def test_onnx_has_the_same_figures(make, name):
    columns, _, classes = libraries.table()
    values = columns[NUMBERS].to_numpy("float32")
    estimator = make(name).fit(values, classes)
    Path("m.onnx").write_bytes(pytest.importorskip("skl2onnx").to_onnx(estimator, values[:1]).SerializeToString())
    assert (inspected("m.onnx")[1], libraries.errors("m.onnx")) == (counted_trees(estimator), [])


def test_core_ml_has_the_same_figures(make):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        builders = pytest.importorskip("coremltools.models.tree_ensemble")
    columns, delay, _ = libraries.table()
    estimator = make("RandomForestRegressor").fit(columns[NUMBERS], delay)
    builder = builders.TreeEnsembleRegressor(NUMBERS, "delay")
    builder.set_default_prediction_value(0.0)
    for number, tree in enumerate(member.tree_ for member in estimator.estimators_):
        for node, (left, right) in enumerate(zip(tree.children_left, tree.children_right, strict=True)):
            if left < 0:
                builder.add_leaf_node(number, node, tree.value[node, 0, 0])
            else:
                test = tree.feature[node], tree.threshold[node], "BranchOnValueLessThanEqual"
                builder.add_branch_node(number, node, *test, left, right)
    Path("m.mlmodel").write_bytes(builder.spec.SerializeToString())
    assert (inspected("m.mlmodel")[1], libraries.errors("m.mlmodel")) == (counted_trees(estimator), [])
