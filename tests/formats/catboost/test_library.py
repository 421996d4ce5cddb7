"""The CatBoost reader against CatBoost."""

import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.formats import libraries
from tests.formats.libraries import inspected, names
from tests.support import read

pytestmark = pytest.mark.frameworks
SETTINGS = [
    {"loss_function": "RMSE"},
    {"loss_function": "Poisson", "depth": 1},
    {"loss_function": "Logloss", "one_hot_max_size": 8},
    {"loss_function": "MultiClass"},
    {"loss_function": "MultiClass", "grow_policy": "Depthwise"},
    {"loss_function": "RMSE", "grow_policy": "Lossguide", "max_leaves": 7},
    {"loss_function": "MultiRMSE"},
]
QUIET = {"iterations": 5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}


def train(settings):
    catboost = pytest.importorskip("catboost")
    columns, delay, classes = libraries.table()
    labels = {
        "Logloss": classes > 0,
        "MultiClass": np.array(["b", "c", "a"])[classes],
        "MultiRMSE": np.c_[delay, -delay],
    }
    model = catboost.CatBoost(QUIET | {"depth": 4, "cat_features": ["pier"]} | settings)
    return model.fit(columns, labels.get(settings["loss_function"], delay))


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_each_encoding_has_its_figures(project, settings):
    model = train(settings)
    model.save_model("m.cbm")
    model.save_model("m.json", format="json")
    Path("m.pkl").write_bytes(pickle.dumps(model))
    leaves, values = model.get_tree_leaf_counts(), model.get_leaf_values()
    splits, seen = sum(leaves) - len(leaves), set()
    for name in ("m.cbm", "m.json", "m.pkl"):
        result, counted = inspected(name)
        assert counted._replace(max_depth=0) == (model.tree_count_, splits + sum(leaves), 0, splits + len(values))
        assert (names(result), result.objective) == (model.feature_names_, settings["loss_function"])
        assert [feature.type == "category" for feature in result.features] == [False, True, False, False]
        assert list(result.classes or ()) == list(map(str, model.classes_))
        assert result.library_version == pytest.importorskip("catboost").__version__
        assert libraries.errors(name) == []
        seen.add((counted.max_depth, result.features))
    ((depth, _),) = seen
    assert 2**depth == max(leaves) if "grow_policy" not in settings else depth <= 4
    assert b"".join(read("m.cbm").weights[1].values.read(2**20)) == values.tobytes()


def test_text_features_and_their_dictionaries(project, run):
    catboost = pytest.importorskip("catboost")
    columns, _, classes = libraries.table()
    columns["note"] = np.array(["calm sea today", "some wind today", "a heavy storm"])[classes]
    catboost.CatBoostClassifier(**QUIET, text_features=["note"]).fit(columns[["hour", "note"]], classes).save_model(
        "m.cbm"
    )
    hour, note = inspected("m.cbm")[0].features
    assert (note.type, note.importance > (hour.importance or 0)) == ("text", True)
    content = Path("m.cbm").read_bytes()
    Path("m.cbm").write_bytes(content[: content.rindex(b"text_process")])
    assert run("check", "m.cbm").code == 2
