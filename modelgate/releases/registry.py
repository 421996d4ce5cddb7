"""The release layouts that modelgate knows. A new one is a module or a folder here, and a row."""

from modelgate.releases.hub.layout import HUB
from modelgate.releases.release import Release
from modelgate.releases.saved_model import DEBUG_INFO
from modelgate.sources.tree import Tree

RELEASES: list[Release] = [HUB, DEBUG_INFO]


def companions(tree: Tree, main: str) -> list[str]:
    """Returns the existing files that libraries save with a model, such as config.json and the tokenizer."""
    return [path for release in RELEASES for path in companions_in(release, tree, main)]


def companions_in(release: Release, tree: Tree, main: str) -> list[str]:
    return list(filter(tree.is_file, release.companions(tree, main)))


def models_described_by(tree: Tree, path: str) -> list[str]:
    """Returns the paths of the models that a config or tokenizer file, present or deleted, may belong to."""
    return [model for release in RELEASES for model in release.models(tree, path)]


def is_superseded(tree: Tree, main: str) -> bool:
    return any(release.is_superseded(tree, main) for release in RELEASES if release.is_superseded)
