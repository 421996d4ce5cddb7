"""This module says which files of a sentence-transformers folder belong to its transformer's weights."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.releases.hub.files import EXPORT_FOLDERS, is_weights, weights_in
from modelgate.releases.release import Release
from modelgate.releases.sentence_transformers.files import MODULES, SETTINGS, TRANSFORMER, root_of, transformer_folder
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

_MODULE_FOLDER = r"[0-9]+_\w+"


def _companions(tree: Tree, main: str) -> list[str]:
    if not is_weights(main):
        return []
    root, own = root_of(main), transformer_folder(main)
    paths = [join(root, name) for name in tree.among(root, (MODULES, SETTINGS))]
    if paths:
        # A URL may have no listing, and nearly every model pools in this folder.
        names = sorted({"1_Pooling", *tree.names(root)})
        modules = (join(root, name) for name in names if re.fullmatch(_MODULE_FOLDER, name))
        # A module with weights is a model of its own, and its config is that model's companion.
        paths += (join(folder, "config.json") for folder in modules if folder != own and not weights_in(tree, folder))
    return paths + [join(own, name) for name in tree.among(own, (TRANSFORMER,))]


def _models(tree: Tree, path: str) -> list[str]:
    root, name = parent(path), posixpath.basename(path)
    if name == "config.json" and re.fullmatch(_MODULE_FOLDER, posixpath.basename(root)):
        root = parent(root)
    elif name not in (MODULES, SETTINGS, TRANSFORMER):
        return []
    below = (join(root, name) for name in tree.names(root) if name in EXPORT_FOLDERS or name.startswith("0_"))
    return [model for folder in (root, *below) for model in weights_in(tree, folder)]


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.sentence_transformers.description import EmbedderDescription

    return EmbedderDescription(tree, model, companions)


SENTENCE_TRANSFORMERS = Release(_companions, _models, _describe)
