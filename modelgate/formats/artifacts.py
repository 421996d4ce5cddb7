"""Which files are one model. Selection, globs, the hook and the base all ask here."""

import posixpath
from collections.abc import Iterable, Iterator
from functools import cached_property

from modelgate.core.errors import MissingFileError, NotAModelError, ReadError
from modelgate.core.read_options import ReadOptions
from modelgate.formats import dispatch, manifests
from modelgate.formats.reader import EVERYDAY, Layout, is_named_like_a_model
from modelgate.formats.registry import EVERYDAY_LAYOUT, HOLDERS, READERS, has_model_name, layouts
from modelgate.releases import registry as releases
from modelgate.sources import containers, content
from modelgate.sources.files import MemoryFile
from modelgate.sources.line_endings import is_text
from modelgate.sources.paths import ancestors, join, parent, relative, suffix
from modelgate.sources.tree import Tree

# What commits mostly touch, and exporters never write weights to.
_SOURCE_SUFFIXES = frozenset(
    ".c .cc .cfg .cpp .css .go .h .html .ini .ipynb .java .js .json .kt .lock .md "
    ".py .rs .rst .sh .toml .ts .yaml .yml".split()
)
# An error page or a report is small. Above this size, an edited file is not worth a look at its earlier version.
_LARGEST_REPLACEMENT = 2**22
HEAD_BYTES = 1024
_DATA_SUFFIXES = (".bin", ".data", ".onnx_data", ".weights")
_NEVER_DATA = frozenset(
    ".aar .apk .ckpt .csv .dll .flac .gif .gz .h5 .ico .jar .jpeg .jpg .mov .mp3 .mp4 .npz .otf .parquet .pdf .pkl "
    ".png .pt .pth .so .svg .ttf .txt .wav .webp .woff2 .zip".split()
)


class Artifact:
    """The files of one model, or of what may be one. Only `data_files` reads any of them."""

    def __init__(self, tree: Tree, path: str) -> None:
        # The main path: the file that names the model, or the folder that is one.
        self.tree, self.path = tree, path

    @cached_property
    def _layout(self) -> Layout | None:
        """The format's rules for which files belong together, or None if the model is a single file."""
        return next((layout for layout in layouts() if layout.owner(self.tree, self.main_file) == self.path), None)

    @cached_property
    def main_file(self) -> str:
        return dispatch.main_file(self.tree, self.path)

    @cached_property
    def members(self) -> list[str]:
        """The model's existing files, as far as their names tell."""
        return sorted(
            filter(self.tree.is_file, self._layout.members(self.tree, self.path) if self._layout else [self.path])
        )

    @cached_property
    def own_members(self) -> list[str]:
        """The model's files, except any that are models themselves, such as one among a SavedModel's assets."""
        return [member for member in self.members if locate(self.tree, member).path == self.path]

    @cached_property
    def data_files(self) -> frozenset[str]:
        """The further files that the model names inside itself."""
        try:
            return frozenset(dispatch.read(self.tree, self.path, ReadOptions()).files) - {self.path}
        except ReadError as error:
            # A data file may be the very thing that is missing or damaged.
            return frozenset({error.missing if isinstance(error, MissingFileError) else error.path}) - {self.path}

    @property
    def exists(self) -> bool:
        held = _written_into(self.tree, self.path) or _written_into(self.tree, posixpath.dirname(self.path))
        return self.path in held if held else self.tree.is_file(self.path) or self.main_file != self.path

    @property
    def is_shut_in(self) -> bool:
        """Whether the model would lie in an archive that cannot be opened, so that nothing is known of it."""
        return bool(self.tree.containers(self.path)) and self.tree.kind(self.path) == "other"

    @property
    def is_gone(self) -> bool:
        """Whether a model that had this path is certainly no longer there."""
        holds_none = bool(_holder(self.path)) and not self._layout
        return not self.is_shut_in and (holds_none or not (self.exists and self.members))

    @property
    def is_replaced(self) -> bool:
        """Whether a JSON or text file is no model, and so is never selected, though it may have overwritten one."""
        return may_be_replaced(self.tree, self.path) and not self.is_candidate and _has_content(self.tree, self.path)

    @property
    def is_plain_folder(self) -> bool:
        return self.tree.kind(self.path) == "folder" and self.main_file == self.path

    @cached_property
    def is_candidate(self) -> bool:
        """Whether the file's name suggests a model, so that a search should read it to find out."""
        return bool(self._layout) or (has_model_name(self.path) and self.tree.kind(self.path) in ("file", "other"))

    @property
    def names_data(self) -> bool:
        return _names_data(self.path)

    def could_name(self, path: str) -> bool:
        """Guesses whether a file is this model's external data, when the model itself is only an LFS or DVC pointer."""
        tree, ending = self.tree, suffix(path)
        if not (self.names_data and tree.once(_is_free_to_be_data, path)):
            return False
        if path.startswith(posixpath.splitext(self.path)[0]) or _has_data_suffix(path):
            return True
        # Data lies beside its own model, and is mostly named after it.
        beside = tree.once(_naming_data, parent(path))
        if beside and (
            self.path not in beside or any(path.startswith(posixpath.splitext(neighbour)[0]) for neighbour in beside)
        ):
            return False
        stored = tree.stored(path)
        return ending in _DATA_SUFFIXES or content.pointer_in(stored) is not None or not is_text(stored.head(4096))


def locate(tree: Tree, path: str) -> Artifact:
    """Returns the model that a file belongs to by its name. A file that no model claims is its own."""
    owner = _owner(tree, path)
    is_cargo = owner.path != path and owner._layout and owner._layout.only_carries(owner.path, path)
    return at(tree, path) if is_cargo and _is_a_model(tree, path) else owner


def found_in(tree: Tree, path: str, named: bool = False) -> list[Artifact]:
    """Returns the models to check for a file that a search found: the one that it belongs to, or those inside it.

    A file that the user `named` is looked at more closely: any archive is opened, and all of a source file is read.
    """
    if (holder := _holder(path)) and not (named or holder.may_hold(tree, path)):
        return []
    if (inside := held_by(tree, path, named)) is not None:
        return inside
    # Most files of a repository or an archive end here.
    if not (named or holder or has_model_name(path) or _claimed_by(tree, path)):
        return []
    found = locate(tree, path)
    return [found] if found.is_candidate or (named and _is_zip(tree, path)) else []


def held_by(tree: Tree, path: str, named: bool = False) -> list[Artifact] | None:
    """Returns the models inside an archive or a source file, or None if the file is to be checked as itself."""
    if _holder(path):
        held = _written_into(tree, path)
        return [at(tree, main) for main in held] if held[1:] else None
    if suffix(path) not in (containers.ZIPS if named else containers.BUNDLES) or not tree.once(_is_archive, path):
        return None
    return list(dict.fromkeys(model for member in tree.walk(path) for model in found_in(tree, member, named)))


def _holder(path: str) -> Layout | None:
    return next((layout for layout in HOLDERS if suffix(path) in layout.holder_suffixes), None)


def _written_into(tree: Tree, path: str) -> list[str]:
    return holder.held(tree, path) if (holder := _holder(path)) else []


def _is_zip(tree: Tree, path: str) -> bool:
    try:
        return suffix(path) in containers.ZIPS and containers.is_zip(tree.file(path).head(16))
    except ReadError:
        return True


def _is_archive(tree: Tree, path: str) -> bool:
    """Says whether a zip file is an archive of other files, and not itself a model, as PyTorch's and Keras's are."""
    try:
        if not tree.is_file(path) or not _is_zip(tree, path):
            return False
        tree.container(path)
        dispatch.read(tree, path, ReadOptions())
    except NotAModelError:
        return True
    except ReadError:
        pass
    return False


def at(tree: Tree, main: str) -> Artifact:
    """Returns the model whose main path this is."""
    return tree.once(Artifact, main)


def models_of(tree: Tree, path: str) -> list[Artifact]:
    """Returns the models that a file, present or deleted, belongs to: as a shard, external data or a config."""
    named = locate(tree, path)
    if (owner := _owner(tree, path)) is not named:
        return [named, owner]
    return [named] if named._layout else described_by(tree, path) or list(data_owners(tree, [path])) or [named]


def described_by(tree: Tree, path: str) -> list[Artifact]:
    """Returns the models that a file such as a config or a tokenizer describes. The file may have been deleted."""
    found = (locate(tree, model) for model in releases.models_described_by(tree, path))
    return list(dict.fromkeys(model for model in found if model.is_candidate and not _goes_with_a_model(model)))


def _goes_with_a_model(found: Artifact) -> bool:
    """Says whether a file is named like a server's config, and is not checked by itself."""
    return manifests.is_named(found.path) and not manifests.stands_alone(READERS, found.tree, found.path)


def data_owners(tree: Tree, paths: Iterable[str]) -> Iterator[Artifact]:
    """Yields the models that name any of these files inside themselves. Only reading them can tell."""
    by_folder: dict[str, set[str]] = {}
    for path in paths:
        if not _names_data(path) and not is_source_file(path):
            for folder in _folders_above(path):
                by_folder.setdefault(folder, set()).add(path)
    for folder, nearby in by_folder.items():
        models = [at(tree, path) for path in tree.once(_naming_data, folder)]
        wanted = {path for path in nearby if _may_be_data(tree, path)} if models else set()
        yield from (model for model in models if wanted and not wanted.isdisjoint(model.data_files))


def possible_owners(tree: Tree, path: str) -> Iterator[Artifact]:
    """Yields the models that might use a file as external data, and that are only pointers here."""
    for folder in _folders_above(path):
        is_beside_one = bool(tree.once(_naming_data, folder))
        if is_beside_one and tree.once(_is_free_to_be_data, path):
            yield from (model for model in tree.once(_pointers_naming_data, folder) if model.could_name(path))


def _pointers_naming_data(tree: Tree, folder: str) -> list[Artifact]:
    return [at(tree, model) for model in tree.once(_naming_data, folder) if not _has_content(tree, model)]


def _is_free_to_be_data(tree: Tree, path: str) -> bool:
    """Says whether a file is neither a model, nor a part of one by its name, nor of a kind that holds no weights."""
    if is_source_file(path) or suffix(path) in _NEVER_DATA or not tree.is_file(path):
        return False
    return not (locate(tree, path)._layout or dispatch.is_certain(tree, path))


def holds_a_model(tree: Tree, path: str) -> bool:
    """Says whether a file is a model, or a part of one."""
    if not tree.is_file(path) or not tree.stored(path).size:
        return False
    return _is_a_model(tree, path) or locate(tree, path).path != path or any(data_owners(tree, [path]))


def is_everyday(path: str) -> bool:
    """Says whether a file has a common suffix such as `.json`, and nothing in its name that suggests a model."""
    return any(suffix(path) in layout.everyday_suffixes for layout in layouts()) and not is_named_like_a_model(path)


def may_be_replaced(tree: Tree, path: str) -> bool:
    """Says, without reading it, whether a file is one that `Artifact.is_replaced` can be true of."""
    return path.lower().endswith(EVERYDAY) and tree.is_file(path) and tree.stored(path).size <= _LARGEST_REPLACEMENT


def starts_as_a_model(head: bytes) -> bool:
    """Says whether the first bytes of a JSON or text file are a model's, or a pointer's that may stand for one."""
    return EVERYDAY_LAYOUT.matches(head) or content.pointer_in(MemoryFile("", head)) is not None


def is_source_file(path: str) -> bool:
    return suffix(path) in _SOURCE_SUFFIXES


def _owner(tree: Tree, path: str) -> Artifact:
    return at(tree, _claimed_by(tree, path) or path)


def _claimed_by(tree: Tree, path: str) -> str | None:
    return next(filter(None, (layout.owner(tree, path) for layout in layouts())), None)


def _folders_above(path: str) -> Iterator[str]:
    for folder in ancestors(parent(path)):
        yield folder
        if relative(folder, ".") in (".", None):
            return


def _is_a_model(tree: Tree, path: str) -> bool:
    if not tree.is_file(path):
        return False
    try:
        return dispatch.is_certain(tree, path) or dispatch.recognise(tree.file(path)) is not None
    except ReadError:
        return has_model_name(path)


def _has_content(tree: Tree, path: str) -> bool:
    try:
        return bool(tree.file(path))
    except ReadError:
        return False


def _names_data(path: str) -> bool:
    return any(suffix(path) in reader.layout.names_data for reader in READERS)


def _has_data_suffix(path: str) -> bool:
    return any(suffix(path) in reader.layout.data_suffixes for reader in READERS)


def _naming_data(tree: Tree, folder: str) -> list[str]:
    suffixes = tuple(ending for reader in READERS for ending in reader.layout.names_data)
    paths = (join(folder, name) for name in tree.names(folder) if name.lower().endswith(suffixes))
    return [path for path in paths if locate(tree, path).path == path]


def _may_be_data(tree: Tree, path: str) -> bool:
    if not tree.is_file(path) or not has_model_name(path) or _has_data_suffix(path):
        return tree.kind(path) != "folder"
    try:
        return dispatch.recognise(tree.file(path)) is None
    except ReadError:
        return True
