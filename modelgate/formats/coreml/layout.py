"""The files of a package."""

from collections.abc import Iterable

from modelgate.formats.reader import Layout
from modelgate.sources.paths import join
from modelgate.sources.tree import Tree

PACKAGE, MANIFEST = ".mlpackage", "Manifest.json"


def is_manifest(path: str) -> bool:
    return path.lower().endswith(f"{PACKAGE}/{MANIFEST.lower()}")


class Package(Layout):
    names_data = (".mlmodel",)

    def owner(self, tree: Tree, path: str) -> str | None:
        end = f"{path.lower()}/".find(f"{PACKAGE}/") + len(PACKAGE)
        return path[:end] if end >= len(PACKAGE) and self.main_file(tree, path[:end]) else None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        return tree.walk(main)

    def main_file(self, tree: Tree, folder: str) -> str | None:
        is_package = folder.lower().endswith(PACKAGE) and tree.kind(folder) == "folder"
        return join(folder, MANIFEST) if is_package and any(tree.walk(folder)) else None

    def is_certain(self, tree: Tree, path: str) -> bool:
        return is_manifest(path)
