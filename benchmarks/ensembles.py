"""A tree ensemble is checked faster than its library loads it, and JSON files that are no models cost little."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.harness import Row, adds, at_most, faster, modelgate, python, race, run_once

TREES = 5000
SMALL = Path(__file__).parent.parent / "tests/fixtures/core/kws.tflite"
TRAIN = """
import pickle, sys
import catboost, joblib, lightgbm, numpy, xgboost
from sklearn.ensemble import RandomForestRegressor
count, chance = int(sys.argv[1]), numpy.random.default_rng(0)
rows = chance.normal(size=(1000, 20))
target = rows[:, 0] + chance.normal(size=1000)
model = xgboost.XGBRegressor(n_estimators=count, learning_rate=0.002, max_bin=32, subsample=0.7).fit(rows, target)
model.save_model(f"{count}.xgboost.json")
model.save_model(f"{count}.ubj")
model = lightgbm.LGBMRegressor(n_estimators=count, learning_rate=0.002, max_bin=32, verbose=-1).fit(rows, target)
model.booster_.save_model(f"{count}.txt")
model = catboost.CatBoostRegressor(count, border_count=32, verbose=0, allow_writing_files=False).fit(rows, target)
model.save_model(f"{count}.cbm")
model.save_model(f"{count}.catboost.json", format="json")
model = RandomForestRegressor(count, max_depth=6, max_features=3).fit(rows, target)
joblib.dump(model, f"{count}.joblib")
with open(f"{count}.pkl", "wb") as stream:
    pickle.dump(model, stream)
"""
XGBOOST = "import sys, xgboost; xgboost.Booster(model_file=sys.argv[1])"
CATBOOST = "import sys, catboost; catboost.CatBoost().load_model(sys.argv[1], sys.argv[1].rpartition('.')[2])"
# By the end of a file's name, its title and the code that loads it.
LOADERS = {
    "xgboost.json": ("XGBoost, JSON", XGBOOST),
    "ubj": ("XGBoost, UBJSON", XGBOOST),
    "txt": ("LightGBM", "import sys, lightgbm; lightgbm.Booster(model_file=sys.argv[1])"),
    "cbm": ("CatBoost, .cbm", CATBOOST),
    "catboost.json": ("CatBoost, JSON", CATBOOST),
    "joblib": ("scikit-learn, joblib", "import sys, joblib; joblib.load(sys.argv[1])"),
    "pkl": ("scikit-learn, pickle", "import sys, pickle; pickle.load(open(sys.argv[1], 'rb'))"),
}
READ = "import os\nfor name in os.listdir('json'): open('json/' + name, 'rb').read(16384)"


def everyday(scratch):
    content = json.dumps({f"key{number}": [number, "text"] for number in range(200)})
    for suffix in ("json", "py"):
        (scratch / suffix).mkdir()
        shutil.copy(SMALL, scratch / suffix)
        for number in range(5000):
            (scratch / suffix / f"file{number}.{suffix}").write_text(content)
    checks = modelgate("check", "json"), modelgate("check", "py")
    costs = race(*checks, [sys.executable, "-c", READ], [sys.executable, "-c", "pass"], cwd=scratch)
    yield adds("search 5,000 JSON files, in place of as many others", costs, 12, "reading 16 KiB of each")


def run(scratch):
    yield from everyday(scratch)
    for count in (TREES // 10, TREES):
        run_once(python(TRAIN, count), scratch)
    for ending, (title, load) in LOADERS.items():
        large, small = f"{TREES}.{ending}", f"{TREES // 10}.{ending}"
        checks = (modelgate("check", name, "--format", "json") for name in (large, small))
        ours, tenth, theirs = race(*checks, python(load, large), cwd=scratch)
        assert json.loads(ours.output)["models"][0]["metrics"]["trees"] == TREES
        case = f"check {TREES:,} trees ({title})"
        yield faster(case, ours, theirs, 2, "its library imports and loads them")
        sizes = f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f} MB"
        yield Row(case, sizes, "less memory than its library", ours.megabytes < theirs.megabytes)
        yield at_most(case, ours, tenth, 10, "a tenth of the trees")
