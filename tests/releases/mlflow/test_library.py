"""The verdict on an MLflow model against what MLflow does with it."""

from pathlib import Path

import pytest

from tests.formats import libraries

pytestmark = [pytest.mark.frameworks, pytest.mark.filterwarnings("ignore")]
ESTIMATORS = ["sklearn.linear_model.Ridge", "xgboost.XGBRegressor", "catboost.CatBoostRegressor"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("stated", [["wind", "hour"], ["hour", "wind"], ["wind"], ["wind", "hour", "swell"]], ids=str)
def test_a_signature_fails_if_mlflow_cannot_predict_with_it(project, monkeypatch, estimator, stated):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow, (module, _, name) = pytest.importorskip("mlflow"), estimator.rpartition(".")
    columns, delay, _ = libraries.table()
    quiet = {"iterations": 3, "verbose": 0, "allow_writing_files": False} if module == "catboost" else {}
    model = getattr(pytest.importorskip(module), name)(**quiet).fit(columns[["wind", "hour"]], delay)
    signature = mlflow.models.infer_signature(columns[stated], delay)
    getattr(mlflow, module.partition(".")[0]).save_model(model, "m", signature=signature, pip_requirements=[])
    try:
        predicted = mlflow.pyfunc.load_model(str(Path("m").resolve())).predict(columns[stated])
        works = list(predicted) == list(model.predict(columns[["wind", "hour"]]))
    except Exception:
        works = False
    assert (libraries.errors("m") == []) == works
