"""The numbered folders of a model in Triton's repository."""

import posixpath
import re

from modelgate.sources.paths import absolute, join
from modelgate.sources.tree import Tree

CONFIG = "config.pbtxt"
MOST_CONFIG_BYTES = 2**20


def model_name(folder: str) -> str:
    return posixpath.basename(absolute(folder).replace("\\", "/"))


def number_of(name: str) -> int | None:
    """Returns the version that a folder's name stands for. Triton ignores a name with a leading zero."""
    return int(name) if re.fullmatch("0|[1-9][0-9]{0,17}", name) else None


def versions_in(tree: Tree, folder: str) -> list[int]:
    """Returns the versions that have a folder, the newest last."""
    numbers = (number for number in map(number_of, tree.names(folder)) if number is not None)
    return sorted(number for number in numbers if tree.kind(join(folder, str(number))) == "folder")
