"""This module shares out the files of a diffusers pipeline among its models, so that a change is reported once.

The denoiser gets `model_index.json`, the schedulers and the image processors. Each text encoder gets its tokenizer.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.releases.diffusers.files import INDEX, PROCESSOR, SCHEDULER
from modelgate.releases.hub.files import TEXT_FILES, files_in, is_weights, weights_in
from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

_DENOISERS = ("unet", "transformer", "prior", "decoder")
# By the end of a component's name, the file that it consists of.
_WITHOUT_WEIGHTS = {"scheduler": SCHEDULER, "feature_extractor": PROCESSOR, "image_processor": PROCESSOR}


def _companions(tree: Tree, main: str) -> list[str]:
    if not is_weights(main):
        return []
    root, component = parent(parent(main)), posixpath.basename(parent(main))
    if re.fullmatch(r"(\w+_)?text_encoder(_[0-9]+)?", component):
        return files_in(tree, join(root, component.replace("text_encoder", "tokenizer")), TEXT_FILES)
    if not _is_denoiser(tree, main):
        return []
    paths = [join(root, INDEX)]
    # A URL may have no listing.
    for name in sorted({"scheduler", *tree.names(root)}):
        paths += (join(join(root, name), file) for ending, file in _WITHOUT_WEIGHTS.items() if name.endswith(ending))
    return paths


def _is_denoiser(tree: Tree, main: str) -> bool:
    """Says whether a model is its pipeline's denoiser. Where no component has a usual name, each of diffusers' is."""
    root, component = parent(parent(main)), posixpath.basename(parent(main))
    if component in _DENOISERS:
        return True
    is_from_diffusers = posixpath.basename(main).startswith("diffusion_pytorch_model") and root != parent(main)
    return is_from_diffusers and tree.among(root, (INDEX, *_DENOISERS)) == [INDEX]


def _models(tree: Tree, path: str) -> list[str]:
    folder, name = parent(path), posixpath.basename(path)
    component = posixpath.basename(folder)
    if name in TEXT_FILES and "tokenizer" in component:
        return weights_in(tree, join(parent(folder), component.replace("tokenizer", "text_encoder")))
    if name != INDEX and not (name in (SCHEDULER, PROCESSOR) and component.endswith(tuple(_WITHOUT_WEIGHTS))):
        return []
    root = folder if name == INDEX else parent(folder)
    models = (model for below in tree.names(root) for model in weights_in(tree, join(root, below)))
    return [model for model in models if _is_denoiser(tree, model)]


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.diffusers.description import describe

    return describe(tree, model, companions)


DIFFUSERS = Release(_companions, _models, _describe)
