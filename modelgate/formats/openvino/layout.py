"""Which XML files are graphs, and the weights file of each."""

import posixpath
import re
from collections.abc import Iterable

from modelgate.core.errors import PointerError, ReadError
from modelgate.formats.reader import Layout
from modelgate.sources.files import File
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree

_PASSED_OVER = rb"(?:\s|<!--(?:(?!-->).)*-->|<(?:\?|![A-Z])[^>]*>|\]\s*>)*"
_ROOT = rb"(?s)(?:\xef\xbb\xbf)?%b<net\s[^>]*" % _PASSED_OVER
_START = rb"%b>%b<(?:layers|input|rt_info|meta_data)\b" % (_ROOT, _PASSED_OVER)
_CUT_START = rb"%b(?:(?<!/)>\s*(?:<\w*)?)?\Z" % _ROOT


def weights_path(path: str) -> str:
    return posixpath.splitext(path)[0] + ".bin"


def sniff(file: File, head: bytes) -> bool:
    return b"<net" in head and bool(re.match(_START, head) or (len(head) == file.size and re.match(_CUT_START, head)))


def _is_graph(tree: Tree, path: str) -> bool:
    try:
        return tree.is_file(path) and sniff(file := tree.file(path), file.head(4096))
    except PointerError:
        return tree.is_file(weights_path(path))
    except ReadError:
        return False


class XmlAndBin(Layout):
    everyday_suffixes = (".xml",)

    def owner(self, tree: Tree, path: str) -> str | None:
        graph = f"{path[:-4]}.xml" if path.endswith(".bin") else path
        return graph if suffix(graph) == ".xml" and tree.once(_is_graph, graph) else None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        return main, weights_path(main)

    def is_certain(self, tree: Tree, path: str) -> bool:
        return self.owner(tree, path) == path
