"""This module says which files describe the weights in their folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from modelgate.releases.hub.files import (
    EXPORT_FOLDERS,
    MORE_TEMPLATES,
    PROCESSOR_FILES,
    TEXT_FILES,
    TOKENIZER_FILES,
    files_in,
    is_export,
    is_weights,
    weights_in,
)
from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

_NAMES = TEXT_FILES | PROCESSOR_FILES | {"config.json"}
# The libraries prefer safetensors to these, where a folder has both.
_OLDER_WEIGHTS = r"((?:diffusion_)?pytorch_model|adapter_model)\.bin(\.index\.json)?"


def _companion_names(main: str) -> Collection[str]:
    if is_weights(main):
        return _NAMES
    if main.endswith(".pte"):
        return TEXT_FILES
    # Mistral's own layout.
    if re.fullmatch(r"consolidated([.-][\w.-]*)?\.(safetensors|json)", posixpath.basename(main)):
        return TOKENIZER_FILES | {"params.json"}
    return ()


def _companions(tree: Tree, main: str) -> list[str]:
    if not (names := _companion_names(main)):
        return []
    own = files_in(tree, parent(main), names)
    if not is_export(main):
        return own
    taken = set(map(posixpath.basename, own))
    return own + [path for path in files_in(tree, parent(parent(main)), names) if posixpath.basename(path) not in taken]


def _models(tree: Tree, path: str) -> list[str]:
    folder, name = parent(path), posixpath.basename(path)
    if name.endswith(".jinja") and posixpath.basename(folder) == MORE_TEMPLATES:
        folder, name = parent(folder), "chat_template.jinja"
    if name not in _NAMES and name != "params.json":
        return []
    beside = (join(folder, other) for other in tree.names(folder))
    exports = (model for below in tree.among(folder, EXPORT_FOLDERS) for model in weights_in(tree, join(folder, below)))
    return [*(model for model in beside if name in _companion_names(model)), *filter(is_export, exports)]


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.hub.description import HubDescription

    return HubDescription(tree, model, companions)


def _is_superseded(tree: Tree, main: str) -> bool:
    match = re.fullmatch(_OLDER_WEIGHTS, posixpath.basename(main))
    stem = match and match[1].removeprefix("pytorch_")
    return bool(stem and tree.among(parent(main), (f"{stem}.safetensors", f"{stem}.safetensors.index.json")))


HUB = Release(_companions, _models, _describe, _is_superseded)
