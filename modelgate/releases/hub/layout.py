"""This module says which files describe the weights in their folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

# The vocabulary files, in the order that loading prefers them.
VOCABULARIES = (
    *("tokenizer.json", "vocab.json", "vocab.txt", "tekken.json"),
    *(
        "tokenizer.model",
        "spiece.model",
        "sentencepiece.bpe.model",
        "sentencepiece.model",
        "spm.model",
        "tokenizer.bin",
    ),
)
TOKENIZER_FILES = frozenset(
    {*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}
)
TEXT_FILES = TOKENIZER_FILES | {"chat_template.jinja", "chat_template.json", "generation_config.json"}
PROCESSOR_FILES = frozenset({"preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"})
MORE_TEMPLATES = "additional_chat_templates"
# The folders in which a release keeps its exports, below the config and the tokenizer that they share.
EXPORT_FOLDERS = ("onnx", "openvino")
_NAMES = TEXT_FILES | PROCESSOR_FILES | {"config.json"}
# The names that the libraries save weights under. They would not load any other weights file in the folder.
_WEIGHTS = (
    r"((pytorch|tf|flax|adapter|diffusion_pytorch|openvino)_)?model([.-][\w.-]*)?\.(safetensors|bin|h5|msgpack|json|xml)"
    r"|(\w+_)?model(_\w+)?\.onnx"
)
# The libraries prefer safetensors to these, where a folder has both.
_OLDER_WEIGHTS = r"((?:diffusion_)?pytorch_model|adapter_model)\.bin(\.index\.json)?"


def is_export(main: str) -> bool:
    """Says whether a model is an export in a folder such as `onnx/`, whose companions may lie one folder up."""
    return main.endswith((".onnx", ".ort", ".xml")) and posixpath.basename(parent(main)) in EXPORT_FOLDERS


def is_weights(main: str) -> bool:
    """Says whether a library would load this file as the model of its folder."""
    return re.fullmatch(_WEIGHTS, posixpath.basename(main)) is not None or is_export(main)


def weights_in(tree: Tree, folder: str) -> list[str]:
    """Returns the paths of the files in a folder that a library would load as its model."""
    return [path for name in tree.names(folder) if is_weights(path := join(folder, name))]


def files_in(tree: Tree, folder: str, names: Collection[str]) -> list[str]:
    """Returns the paths of those of the names that a folder has, and of its further chat templates."""
    found = tree.among(folder, {*names, MORE_TEMPLATES})
    paths = [join(folder, name) for name in found if name != MORE_TEMPLATES]
    if MORE_TEMPLATES in found:
        templates = join(folder, MORE_TEMPLATES)
        paths += (join(templates, name) for name in tree.names(templates) if name.endswith(".jinja"))
    return paths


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
