"""This module says which files make up a model that MLflow saved."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.releases.release import Manifest, Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

MANIFEST = "MLmodel"
_COMPANIONS = (MANIFEST, "conda.yaml", "python_env.yaml", "requirements.txt")
# What MLflow's flavors call the model. Those for neural networks put it in the folder `data`.
_MODEL = r"model(\.\w+)?|tf2?model"
_DATA = "data"


def _folder_of(main: str) -> str:
    folder = parent(main)
    return parent(folder) if posixpath.basename(folder) == _DATA else folder


def _companions(tree: Tree, main: str) -> list[str]:
    name = posixpath.basename(main)
    is_ours = _original(tree, main) == main if name == MANIFEST else re.fullmatch(_MODEL, name)
    if not is_ours:
        return []
    for folder in dict.fromkeys((parent(main), _folder_of(main))):
        if MANIFEST in (names := tree.among(folder, _COMPANIONS)):
            return [join(folder, name) for name in sorted(names)]
    return []


def _original(tree: Tree, manifest: str) -> str:
    """Returns the MLmodel that counts. Some releases keep a copy of it, without the model, in the folder `metadata`."""
    above = join(parent(parent(manifest)), MANIFEST)
    return above if posixpath.basename(parent(manifest)) == "metadata" and tree.is_file(above) else manifest


def _inner_models(tree: Tree, manifest: str) -> list[str]:
    manifest = _original(tree, manifest)
    folders = parent(manifest), join(parent(manifest), _DATA)
    return [join(folder, name) for folder in folders for name in tree.names(folder) if re.fullmatch(_MODEL, name)]


def _models(tree: Tree, path: str) -> list[str]:
    name, manifest = posixpath.basename(path), join(parent(path), MANIFEST)
    if name == MANIFEST or (name in _COMPANIONS and tree.is_file(manifest)):
        return [*_inner_models(tree, manifest), manifest]
    return []


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.mlflow.description import MlflowDescription

    return MlflowDescription(tree, model, companions[0])


MLFLOW = Release(
    _companions, _models, _describe, manifest=Manifest(MANIFEST, "mlflow", lambda head: True, _inner_models)
)
