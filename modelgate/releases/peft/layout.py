"""This module says which weights `adapter_config.json` belongs to."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import TYPE_CHECKING

from modelgate.releases.hub.files import is_weights, weights_in
from modelgate.releases.peft.files import CONFIG
from modelgate.releases.release import Release
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model


def _companions(tree: Tree, main: str) -> list[str]:
    # transformers applies an adapter that it finds beside a whole model, so the file belongs to that model too.
    return [join(parent(main), name) for name in tree.among(parent(main), (CONFIG,))] if is_weights(main) else []


def _models(tree: Tree, path: str) -> list[str]:
    return weights_in(tree, parent(path)) if posixpath.basename(path) == CONFIG else []


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.peft.description import AdapterDescription

    return AdapterDescription(tree, model, companions)


PEFT = Release(_companions, _models, _describe)
