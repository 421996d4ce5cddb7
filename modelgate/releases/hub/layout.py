"""This module says which files describe the weights in their folder."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

NAMES = frozenset(
    "config.json generation_config.json adapter_config.json preprocessor_config.json processor_config.json "
    "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json vocab.json vocab.txt merges.txt "
    "tokenizer.model spiece.model sentencepiece.bpe.model spm.model chat_template.jinja chat_template.json".split()
)
# The names that the libraries save weights under. They would not load any other weights file in the folder.
_WEIGHTS = (
    r"((pytorch|tf|flax|adapter|diffusion_pytorch|openvino)_)?model([.-][\w.-]*)?\.(safetensors|bin|h5|msgpack|json|xml)"
    r"|(\w+_)?model(_\w+)?\.onnx"
)
# The libraries prefer safetensors to these, where a folder has both.
_OLDER_WEIGHTS = r"((?:diffusion_)?pytorch_model|adapter_model)\.bin(\.index\.json)?"


def _companions(tree: Tree, main: str) -> list[str]:
    names = tree.among(parent(main), NAMES) if re.fullmatch(_WEIGHTS, posixpath.basename(main)) else ()
    return [join(parent(main), name) for name in names]


def _models(tree: Tree, path: str) -> list[str]:
    names = tree.names(parent(path)) if posixpath.basename(path) in NAMES else ()
    return [join(parent(path), name) for name in names if re.fullmatch(_WEIGHTS, name)]


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.hub.description import HubDescription

    return HubDescription(tree, model, companions)


def _is_superseded(tree: Tree, main: str) -> bool:
    match = re.fullmatch(_OLDER_WEIGHTS, posixpath.basename(main))
    stem = match and match[1].removeprefix("pytorch_")
    return bool(stem and tree.among(parent(main), (f"{stem}.safetensors", f"{stem}.safetensors.index.json")))


HUB = Release(_companions, _models, _describe, _is_superseded)
