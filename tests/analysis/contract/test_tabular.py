"""What a change to a tabular model does to its callers."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from modelgate.analysis.contract import tabular
from modelgate.core.tabular import ESTIMATE, PROBABILITY, Tabular
from tests.formats import ensembles
from tests.gate.repos import commit
from tests.support import copy, git, write

OLD = Tabular(
    library="one",
    held_under="",
    feature_count=3,
    feature_names=("a", "b", "c"),
    feature_types=("float", "int", "category"),
    categories={"c": ("x", "y")},
    classes=("no", "yes"),
    objective="logistic",
    predicts=PROBABILITY,
    pickled_by={"one": "1.5.0"},
)


def named(*names):
    types = tuple("category" if name == "c" else "int" if name == "b" else "float" for name in names)
    return {"feature_names": names, "feature_count": len(names), "feature_types": types}


def said(old, new):
    return [(str(change), effect) for change, effect, *_ in tabular.differences(old, new, None)]


@pytest.mark.parametrize(
    ("changes", "text", "effect"),
    [
        (named("b", "a", "c"), "features reordered: a, b -> b, a", "breaking"),
        (named("a", "b", "c", "d"), "feature d added", "breaking"),
        (named("b", "c"), "feature a removed", "breaking"),
        (named("z", "b", "c"), "feature a renamed: a -> z", "breaking"),
        (
            {"has_own_names": False, "categories": {"column 2": ("x", "y")}},
            "feature names removed (a, b, c)",
            "breaking",
        ),
        ({"feature_types": ("float", "float", "category")}, "feature b retyped: int -> float", "harmless"),
        (
            {"feature_types": ("float", "int", "int"), "categories": {}},
            "feature c retyped: category -> int",
            "breaking",
        ),
        ({"categories": {}}, "categories of c removed (x, y)", "breaking"),
        ({"categories": {"c": ("y",)}, "open_categories": ("c",)}, "categories of c removed (x)", "doubtful"),
        ({"categories": {"c": ("w", "x", "y")}}, "categories of c added (w)", "harmless"),
        ({"classes": ("yes", "no")}, "classes reordered: no, yes -> yes, no", "breaking"),
        ({"classes": ("no", "yes", "maybe")}, "classes changed: no, yes -> no, yes, maybe", "breaking"),
        ({"objective": None}, "objective changed: logistic -> not stated", "doubtful"),
        (
            {"held_under": "model"},
            "file changed: the estimator itself -> an object that holds the estimator under model",
            "breaking",
        ),
        ({"objective": "hinge"}, "objective changed: logistic -> hinge", "doubtful"),
        ({"objective": "binary", "library": "two"}, "objective changed: logistic -> binary", "harmless"),
        (
            {"objective": "l2", "predicts": ESTIMATE},
            "objective changed: logistic (probabilities) -> l2 (an estimate of the target)",
            "breaking",
        ),
        ({"pickled_by": {"one": "1.6.0"}}, "the library that pickled it changed: one 1.5.0 -> one 1.6.0", "doubtful"),
    ],
)
def test_each_change_has_one_difference(changes, text, effect):
    assert said(OLD, replace(OLD, **changes)) == [(text, effect)]


def test_a_patch_release_is_no_difference():
    assert said(OLD, replace(OLD, pickled_by={"one": "1.5.2"})) == []


def test_a_model_that_selects_by_name_breaks_only_by_needing_more():
    old = replace(OLD, selects_by_name=True)
    new = replace(old, **named("c", "b", "id", "d"), unused_features=("id",))
    assert [text for text, effect in said(old, new) if effect == "breaking"] == ["feature d added"]


def test_without_names_the_number_of_columns_is_compared():
    assert said(Tabular(feature_count=4), Tabular(feature_count=5)) == [
        ("features changed: 4 columns -> 5 columns", "breaking")
    ]


@pytest.mark.parametrize("base", [("--base", "HEAD"), ("--baseline", "saved.json")])
def test_reordered_features_fail_against_each_base(repo, run, check, base):
    copy("tabular/xgboost.json", "m.json")
    run("check", "--save-baseline", "saved.json")
    commit()
    write("m.json", ensembles.xgboost(feature_names=["hour", "wind", "pier"]))
    (finding,) = check(*base).findings
    assert (finding["rule"], finding["message"]) == ("interface-change", "features reordered: wind, hour -> hour, wind")


def test_lost_names_do_not_change_what_it_leans_on(project, run):
    write("old.json", ensembles.xgboost())
    write("new.json", ensembles.xgboost(feature_names=[]))
    said = run("diff", "old.json", "new.json").out
    assert "feature names removed" in said and "leans" not in said


def test_other_classes_in_onnx_fail(repo, check):
    write("m.onnx", ensembles.onnx_trees())
    commit()
    write("m.onnx", ensembles.onnx_trees(0.5, classes=("b", "a", "c")))
    assert check("--base", "HEAD").rules == [("interface-change", "error", "violation")]


def test_a_retraining_passes_and_says_what_it_leans_on(repo, run):
    def retrain(learner, model):
        model["trees"].append(model["trees"][0] | {"split_indices": [1] * len(model["trees"][0]["split_indices"])})
        model["gbtree_model_param"]["num_trees"] = "3"

    copy("tabular/xgboost.json", "m.json")
    commit()
    write("m.json", ensembles.xgboost(retrain))
    done = run("check", "--base", "HEAD", "--strict")
    assert done.code == 0 and "2 -> 3 trees" in done.out and "hour 0% -> " in done.out


@pytest.mark.parametrize("content", ["<html>Bad gateway</html>", '{"error": "not found"}', ""])
@pytest.mark.parametrize(
    "command",
    [("check", "--base", "HEAD"), ("check", "--baseline", "saved.json"), ("hook", "delay.json", "other.json")],
)
def test_a_model_that_is_now_something_else_is_broken(repo, run, command, content):
    copy("tabular/xgboost.json", "delay.json")
    write("other.json", "[1]")
    run("check", "--save-baseline", "saved.json")
    commit()
    write("delay.json", content)
    write("other.json", content)
    git("add", "--all")
    done = run(*command)
    said = done.out + done.err
    assert done.code == 2 and "the base has a model here (xgboost)" in said and "other.json" not in said


def test_predictions_in_the_place_of_an_estimator_are_broken(repo, check):
    copy("tabular/linear.pkl", "model.pkl")
    commit()
    write("model.pkl", pickle.dumps(np.ones(3)))
    assert "holds only data" in check("--base", "HEAD").models["model.pkl"]["error"]
