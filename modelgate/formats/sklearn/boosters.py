"""The boosters of XGBoost, LightGBM and CatBoost, which a pickle holds in their own formats."""

from dataclasses import replace
from typing import Any

from modelgate.formats.common.trees.booster import Booster
from modelgate.formats.sklearn.objects import Instance, Objects, bytes_of

# A booster that is pickled without a wrapper has its package's name as its format.
PACKAGES = ("xgboost", "lightgbm", "catboost")


def stored_model(instance: Instance) -> Any:
    """Returns the serialized model in a booster's own object, or None if this is none or was never trained."""
    if instance.kind == "Booster" and instance.package in PACKAGES:
        return instance.get("handle") or instance.get("_handle")
    return instance.get("__model")


def read(path: str, objects: Objects, instance: Instance) -> Booster | None:
    """Reads the model in a booster's own object. Returns None if it is in a format that modelgate does not read."""
    stored = stored_model(instance)
    is_text = instance.package == "lightgbm" and isinstance(stored, str)
    content = stored.encode("utf-8", "replace") if is_text else bytes_of(stored) or b""
    objects.spend(len(content))
    if is_text:
        from modelgate.formats.lightgbm import model as lightgbm

        categories = [objects.texts(column) for column in objects.items(instance.get("pandas_categorical"))]
        return lightgbm.read(path, content, categories)
    if instance.package == "xgboost" and content.startswith(b"{"):
        from modelgate.formats.xgboost import model as xgboost

        found = xgboost.read(path, content)
        # Releases before 1.4 keep the names beside the model.
        names = found.tabular.feature_names or objects.texts(instance.get("feature_names"))
        is_whole = len(names) == found.tabular.feature_count
        return found._replace(tabular=replace(found.tabular, feature_names=names if is_whole else ()))
    if content.startswith(b"CBM1"):
        from modelgate.formats.catboost import binary as catboost

        return catboost.read(path, content)
    return None
