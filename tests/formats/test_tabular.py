"""Tabular models on the plain install. Each format's `test_library.py` holds its reader to the library."""

import gzip
import json
import math
import pickle
import sys

import pytest

import modelgate
from modelgate.core.errors import ReadError
from tests.formats import ensembles
from tests.formats.ensembles import TABULAR
from tests.support import copy, read, write

FEATURES = ["wind", "hour", "pier"]
PAGE = "<!DOCTYPE html><html><body>404</body></html>"
DUMP = '[\n  { "nodeid": 0, "depth": 0, "split": "wind", "children": []}\n]'
UNFITTED = b"\x80\x02csklearn.svm\nSVC\n)\x81}X\x10\0\0\0_sklearn_versionX\x05\0\0\x001.9.1sb."


def fixture(name):
    return (TABULAR / name).read_bytes()


def figures(path):
    result = modelgate.inspect(path)
    assert not result.incomplete.keys() & {"params", "weight_bytes", "macs"}
    return tuple(result.metrics[name] for name in ("trees", "tree_nodes", "max_depth", "params"))


@pytest.mark.parametrize(
    ("name", "format", "objective", "classes"),
    [
        ("xgboost.json", "xgboost", "binary:logistic", ["0", "1"]),
        ("xgboost.ubj", "xgboost", "binary:logistic", ["0", "1"]),
        ("lightgbm.txt", "lightgbm", "binary", ["0", "1"]),
        ("catboost.cbm", "catboost", "Logloss", ["0", "1"]),
        ("catboost.json", "catboost", "Logloss", ["0", "1"]),
        ("pipeline.joblib", "sklearn", "classification", ["late", "on time"]),
        ("pipeline.joblib.gz", "sklearn", "classification", ["late", "on time"]),
    ],
)
def test_inspect_says_what_it_takes_and_predicts(run, name, format, objective, classes):
    found = run("inspect", TABULAR / name, "--format", "json").json
    assert (found["format"], found["objective"], found["classes"]) == (format, objective, classes)
    assert ([feature["name"] for feature in found["features"]], found["features"][2]["type"]) == (FEATURES, "category")
    assert (found["metrics"]["trees"], found["metrics"]["max_depth"]) == (2, 2)
    assert not {"sklearn", "xgboost", "lightgbm", "catboost", "joblib"} & sys.modules.keys()
    for arguments in ([], ["--io"], ["--format", "html"]):
        assert "pier" in run("inspect", TABULAR / name, *arguments).out


@pytest.mark.parametrize("name", ["linear.pkl", "linear.skops"])
def test_a_linear_model_has_parameters_and_no_trees(name):
    assert figures(TABULAR / name) == (None, None, None, 3)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.onnx", ensembles.onnx_trees(), (2, 6, 2, 6)),
        ("m.onnx", ensembles.newer_onnx_trees(), (1, 5, 2, 5)),
        ("m.mlmodel", ensembles.core_ml_trees(), (1, 3, 1, 3)),
    ],
    ids=["onnx", "onnx-5", "coreml"],
)
def test_trees_in_a_graph_are_counted(project, check, name, content, expected):
    assert figures(write(name, content)) == expected
    assert check().rules == []


def test_each_figure_has_a_budget(project, check):
    copy("tabular/xgboost.ubj", "m.ubj")
    write("modelgate.yaml", "rules: {max-trees: 1, max-tree-nodes: 3, max-max-depth: 1}")
    assert sorted(rule for rule, *_ in check().rules) == ["max-max-depth", "max-tree-nodes", "max-trees"]


def set_condition(index, value):
    return lambda learner, model: model["trees"][0]["split_conditions"].__setitem__(index, value)


@pytest.mark.parametrize(
    ("name", "content", "rule"),
    [
        ("m.json", ensembles.xgboost(set_condition(-1, math.nan)), "non-finite-weights"),
        ("m.json", ensembles.xgboost(set_condition(-1, math.inf)), "non-finite-weights"),
        ("m.json", ensembles.xgboost(set_condition(0, math.nan)), "non-finite-weights"),
        ("m.onnx", ensembles.onnx_trees(math.nan), "non-finite-weights"),
        ("m.onnx", ensembles.onnx_trees(math.inf), "non-finite-weights"),
        ("m.mlmodel", ensembles.core_ml_trees(math.nan), "non-finite-weights"),
        (
            "m.json",
            ensembles.xgboost(lambda it, _: it["learner_model_param"].update(base_score="NaN")),
            "invalid-estimator",
        ),
        ("m.pkl", UNFITTED, "invalid-estimator"),
    ],
    ids=range(8),
)
def test_what_cannot_predict_fails(project, check, name, content, rule):
    write(name, content)
    assert [found for found, severity, _ in check().rules if severity == "error"] == [rule]


def test_a_split_on_missing_values_or_on_categories_has_no_finite_threshold(project, check):
    def without_thresholds(learner, model):
        tree = model["trees"][0]
        tree["split_conditions"][0], tree["split_conditions"][tree["split_type"].index(1)] = math.inf, math.nan

    write("m.json", ensembles.xgboost(without_thresholds))
    assert check().rules == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.txt", fixture("lightgbm.txt").replace(b"\n", b"\r\n"), "line endings"),
        ("m.txt", fixture("lightgbm.txt").replace(b"leaf_value=", b"leaf_value=0", 1), "tree_sizes"),
        ("m.txt", fixture("lightgbm.txt")[:-9], "pandas_categorical"),
        ("m.json", fixture("xgboost.json")[:900], "truncated"),
        ("m.json", fixture("xgboost.json").replace(b'"parents":[', b'"parents":[\0\0', 1), "lists of numbers"),
        ("m.json", ensembles.xgboost(lambda _, model: model["trees"].pop()), "states 2 trees"),
        (
            "m.json",
            ensembles.xgboost(lambda _, it: it["trees"][0]["left_children"].__setitem__(0, 99)),
            "does not have",
        ),
        ("m.onnx", ensembles.onnx_trees(nodes_truenodeids=[7, 0, 2, 0, 0, 0]), "circle"),
        ("m.cbm", fixture("catboost.cbm")[:-1], "truncated"),
        ("m.pkl", fixture("linear.pkl")[:-30], "truncated"),
        ("model.json", PAGE, "HTML"),
        ("model.json", DUMP, "dump_model"),
    ],
    ids=range(12),
)
def test_a_search_refuses_what_is_broken(project, check, name, content, cause):
    write(name, content)
    checked = check()
    assert checked.code == 2 and cause in checked.models[name]["error"]


def test_ordinary_files_are_passed_over(project, check):
    copy("tabular/xgboost.json", "delay.json")
    ordinary = {
        "trees.json": DUMP,
        "model_dump.json": DUMP,
        "page.txt": PAGE,
        "model.json": '{"learner": {"name": "Ada"}}',
        "notes.txt": "tree\nversion=3\n",
        "empty.json": "",
        "data.pkl": pickle.dumps({"library": "sklearn.svm", "rows": [1, 2]}),
    }
    for name, content in ordinary.items():
        write(name, content)
    checked = check()
    assert (list(checked.models), checked.rules) == (["delay.json"], [])


@pytest.mark.parametrize("name", ["xgboost.json", "catboost.json"])
def test_json_reads_the_same_however_it_is_saved(project, name):
    pretty = json.dumps(json.loads(fixture(name)), indent=4).replace("\n", "\r\n")
    assert read(write("m.json", "\ufeff" + pretty)).tabular == read(TABULAR / name).tabular


def test_a_class_of_the_training_script_is_a_warning(project, check):
    write(
        "m.joblib", fixture("pipeline.joblib").replace(b"sklearn.preprocessing._data", b"__main__.preprocessing_data")
    )
    assert ("invalid-estimator", "warning", "violation") in check().rules


@pytest.mark.parametrize("ending", [b".", b"\xff"])
def test_a_command_in_an_estimator_is_reported_whether_or_not_it_is_whole(project, check, ending):
    content = UNFITTED[:-1] + b"cposix\nsystem\nX\x02\0\0\0ls\x85R0" + ending
    write("m.pkl.gz", gzip.compress(content))
    assert ("unsafe-pickle", "error", "violation") in check().rules


def test_a_pipeline_that_holds_itself_is_refused(project):
    write("m.pkl", b"\x80\x02csklearn.pipeline\nPipeline\n)\x81q\0}X\x05\0\0\0steps]X\x01\0\0\0ah\0\x86asb.")
    with pytest.raises(ReadError, match="levels of nesting"):
        read("m.pkl")


def test_a_turi_create_model_is_listed_and_its_tables_are_not(project, check):
    for folder, contents in (("tagger.model", "model"), ("rows.sframe", "sframe")):
        write(f"{folder}/dir_archive.ini", f"[archive]\nversion=1\n[metadata]\ncontents={contents}\n")
        write(f"{folder}/objects.bin", b"\1\2\3")
    assert {path: model["seems"] for path, model in check().models.items()} == {"tagger.model": "a Turi Create model"}
