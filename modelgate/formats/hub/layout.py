"""Which files describe the weights in their folder."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

from modelgate.core.description import Description
from modelgate.core.model import Model
from modelgate.formats.hub.names import NAMES
from modelgate.formats.reader import Layout
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

# As the libraries name what they save. Any other weights file in the folder is not what they would load.
_WEIGHTS = re.compile(
    r"((pytorch|tf|flax|adapter|diffusion_pytorch|openvino)_)?model([.-][\w.-]*)?\.(safetensors|bin|h5|msgpack|json|xml)"
    r"|(\w+_)?model(_\w+)?\.onnx"
)
# The libraries prefer safetensors to these, where a folder has both.
_OLDER_WEIGHTS = re.compile(r"((?:diffusion_)?pytorch_model|adapter_model)\.bin(\.index\.json)?")


def described_by(tree: Tree, path: str) -> list[str]:
    """Returns the files beside a companion that may be its models'. The companion may be gone."""
    names = tree.names(parent(path)) if posixpath.basename(path) in NAMES else ()
    return [join(parent(path), name) for name in names if _WEIGHTS.fullmatch(name)]


class Hub(Layout):
    def companions(self, tree: Tree, main: str) -> Iterable[str]:
        names = tree.among(parent(main), NAMES) if _WEIGHTS.fullmatch(posixpath.basename(main)) else ()
        return [join(parent(main), name) for name in names]

    def is_superseded(self, tree: Tree, main: str) -> bool:
        match = _OLDER_WEIGHTS.fullmatch(posixpath.basename(main))
        stem = match and match[1].removeprefix("pytorch_")
        return bool(stem and tree.among(parent(main), (f"{stem}.safetensors", f"{stem}.safetensors.index.json")))

    def adopt(self, tree: Tree, path: str, model: Model) -> Model:
        def describe(model: Model) -> Description:
            from modelgate.formats.hub.description import Release

            return Release(tree, model)

        return replace(model, descriptions=(*model.descriptions, describe)) if self.companions(tree, path) else model


HUB = Hub()
