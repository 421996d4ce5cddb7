"""What a format's folder gives the registry."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from modelgate.core.format import Format
from modelgate.core.read_options import ReadOptions
from modelgate.sources.files import File
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.model import Model

# Every repository is full of these, so only their content makes them candidates.
EVERYDAY = (".json", ".txt")
WEB_PAGE = rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|\?xml[^>]*>\s*<error)"
_CALLED_MODEL = r"(?i)(?!.*dump)([\w.-]*[_.-])?(model|booster|xgb|xgboost|lgbm?|lightgbm|catboost)([_-]?v?[\d.]+)?\.\w+"


class Layout:
    """Which files make up one model, as far as names tell. By default a model is one file."""

    # A model with one of these suffixes may name further files inside itself.
    names_data: tuple[str, ...] = ()
    # Files with these suffixes may be such data, though they read by themselves.
    data_suffixes: tuple[str, ...] = ()
    # Files with these suffixes are no models themselves, but may have some written into them.
    holder_suffixes: tuple[str, ...] = ()
    # A model can have one of these suffixes, but nearly all files that do are something else.
    everyday_suffixes: tuple[str, ...] = ()

    def owner(self, tree: Tree, path: str) -> str | None:
        """Returns the main path of the model that a file belongs to, if it has several. The file may be gone."""
        return None

    def members(self, tree: Tree, main: str) -> Iterable[str]:
        siblings = (join(parent(main), name) for name in tree.names(parent(main)))
        return (path for path in siblings if path == main or self.owner(tree, path) == main)

    def held(self, tree: Tree, path: str) -> list[str]:
        """Returns the main paths of the models inside a file with one of `holder_suffixes`."""
        return []

    def may_hold(self, tree: Tree, path: str) -> bool:
        """Says, from a quick look, whether a search should read all of a file with one of `holder_suffixes`."""
        return True

    def is_optional(self, main: str, member: str) -> bool:
        """Says whether the model loads without one of its members."""
        return False

    def only_carries(self, main: str, member: str) -> bool:
        """Says whether a member only travels with the model, as an asset does, and so may be a model of its own."""
        return False

    def main_file(self, tree: Tree, folder: str) -> str | None:
        """Returns the file to read, if the folder as a whole is a model."""
        return None

    def is_certain(self, tree: Tree, path: str) -> bool:
        """Says whether a file's name or neighbours leave no doubt that it is a model, whatever is in it."""
        return False

    def stands_alone(self, path: str) -> bool:
        """Says whether a user who names this member, to look at it, means it and not its whole model."""
        return False

    def adopt(self, tree: Tree, path: str, model: Model) -> Model:
        """Returns a model that was just read, updated with what its location adds, such as its main path."""
        return model

    def require_whole(self, tree: Tree, path: str) -> None:
        """Raises ReadError if a file that reads by itself is only a part of a model."""


class Reader(NamedTuple):
    """A format's row in the registry. It must be cheap to import: `read` loads the format's libraries."""

    # For the list of what modelgate reads.
    title: str | None
    # The formats that `read` can give.
    formats: tuple[Format, ...]
    # Whether the content is of this format, damaged or not. It gets the file and its first 4 KiB, and never raises.
    sniff: Callable[[File, bytes], bool]
    # Skips the weights, and raises only ReadError.
    read: Callable[[Tree, File, ReadOptions], Model]
    # Suffixes that can only mean a model, and those that other things use too.
    own_suffixes: tuple[str, ...] = ()
    shared_suffixes: tuple[str, ...] = ()
    layout: Layout = Layout()
    # Of the shared suffixes, those of a file that can only be a lost model if it is empty, or starts with zeros.
    never_empty: tuple[str, ...] = ()
    never_zeroed: tuple[str, ...] = ()
    # Whether programs carry it as a C array. Its first bytes must then be enough for `sniff`.
    is_embedded: bool = False
    # Whether a name that no suffix covers may be a model's.
    may_be_named: Callable[[str], bool] | None = None
    # How its files start that have an everyday suffix, such as `.json`.
    everyday_start: bytes = b""


class Fallback(NamedTuple):
    """The reader of what is recognised and not read. It also gets each file that a config calls `opaque`."""

    reader: Reader
    # Says whether a name alone tells what a file is, so that a pointer's content is not needed.
    knows_name: Callable[[str], bool]
    # Given a main path and the model's files, returns a model that has only their sizes.
    read_sizes: Callable[[Tree, str, Iterable[str]], Model]


def is_named_like_a_model(path: str) -> bool:
    return re.search("model|weight|ckpt|checkpoint", posixpath.basename(path), re.IGNORECASE) is not None


def is_called_model(path: str) -> bool:
    """Says whether a file's name says that it is the model, as `model.json` does and `model_card.json` does not."""
    return re.fullmatch(_CALLED_MODEL, posixpath.basename(path)) is not None
