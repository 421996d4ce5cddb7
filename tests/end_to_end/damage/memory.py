"""Files that lie in memory, so that a damaged one costs no writing."""

from modelgate.sources.files import MemoryFile
from modelgate.sources.tree import Tree


class MemoryTree(Tree):
    def __init__(self, files):
        """Takes each file's content by its path."""
        self._files, self._folders = files, {}
        for path in files:
            while path:
                path, _, name = path.rpartition("/")
                self._folders.setdefault(path or ".", set()).add(name)

    def kind(self, path):
        return "file" if path in self._files else "folder" if path in self._folders else None

    def names(self, folder):
        return sorted(self._folders.get(folder, ()))

    def stored(self, path):
        return MemoryFile(path, self._files[path])
