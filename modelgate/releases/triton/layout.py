"""This module says which files make up a model in Triton's repository."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from modelgate.core.errors import ReadError
from modelgate.releases.release import Manifest, Release, Version
from modelgate.releases.triton.folders import CONFIG, MOST_CONFIG_BYTES, model_name, number_of, versions_in
from modelgate.sources.paths import join, parent, relative, suffix
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.description import Description
    from modelgate.core.model import Model

# Triton serves these with no config at all. A large ONNX model may be a folder of the first name.
_SELF_DESCRIBING = ("model.onnx", "model.savedmodel", "model.plan", "model.xml")
# Without a config, a folder named `224` is more likely an input size than a version. Timestamps are larger.
_UNLIKELY_VERSIONS = range(100, 10**5)
_NEVER_MODELS = ("", ".py", ".md", ".pbtxt", ".so", ".yaml", ".yml")
_TRITON_KEYS = rb"""(?m)^[^#\n]*?\b((platform|backend)\s*:\s*["']|max_batch_size\s*:|data_type\s*:\s*TYPE_)"""
_LABEL_FILE = rb"""label_filename\s*:\s*["']([^"'\n\0]+)"""


def _place(main: str) -> Version | None:
    """Returns the place that a path would have in a model's folder, by its name alone."""
    above, inner = posixpath.split(main)
    if inner == posixpath.basename(above) == _SELF_DESCRIBING[0]:
        above, inner = posixpath.dirname(above), f"{inner}/{inner}"
    # The current folder may be the version's.
    name = posixpath.basename(above)
    number = number_of(model_name(above or ".") if name in ("", ".", "..") else name)
    return None if number is None else Version(parent(above or "."), number, inner)


def _has_config(tree: Tree, folder: str) -> bool:
    return bool(tree.among(folder, (CONFIG,)))


def _version(tree: Tree, main: str) -> Version | None:
    place = _place(main)
    if place is None:
        return None
    is_usual = place.inner.partition("/")[0] in _SELF_DESCRIBING and place.number not in _UNLIKELY_VERSIONS
    is_usual = is_usual and "/" in main
    return place if is_usual or _has_config(tree, place.folder) else None


def _config_text(tree: Tree, folder: str) -> bytes:
    with suppress(ReadError):
        return tree.file(join(folder, CONFIG)).head(MOST_CONFIG_BYTES)
    return b""


def _label_files(tree: Tree, folder: str) -> list[str]:
    names = (name.decode("utf-8", "replace") for name in re.findall(_LABEL_FILE, _config_text(tree, folder)))
    paths = (join(folder, name) for name in names)
    return sorted(
        {path for path in paths if relative(path, folder) and not tree.leaves_folder(path, join(folder, CONFIG))}
    )


def _companions(tree: Tree, main: str) -> list[str]:
    if posixpath.basename(main) == CONFIG:
        # A graph in text may have this name too.
        folder = parent(main) if _is_config(_config_text(tree, parent(main))) else None
    else:
        place = _place(main)
        folder = place.folder if place and _has_config(tree, place.folder) else None
    return [] if folder is None else [join(folder, CONFIG), *tree.once(_label_files, folder)]


def _is_config(head: bytes) -> bool:
    return re.search(_TRITON_KEYS, head) is not None


def _models_in(tree: Tree, version_folder: str) -> Iterator[str]:
    for name in tree.names(version_folder):
        path = join(version_folder, name)
        if tree.is_file(inner := join(path, name)):
            yield inner
        elif suffix(name) not in _NEVER_MODELS:
            yield path


def _newest_models(tree: Tree, config: str) -> list[str]:
    """Returns the models of the newest version, whose check covers the config as a whole."""
    versions = versions_in(tree, parent(config))
    return list(_models_in(tree, join(parent(config), str(versions[-1])))) if versions else []


def _models(tree: Tree, path: str) -> list[str]:
    if posixpath.basename(path) == CONFIG:
        folders, others = [parent(path)], _ensembles_with(tree, parent(path))
    elif suffix(path) in ("", ".txt", ".csv", ".names", ".labels", ".json"):
        nearby = tree.once(_configured_around, posixpath.dirname(path) or ".")
        folders, others = [folder for folder in nearby if path in tree.once(_label_files, folder)], []
    else:
        return []
    versions = (join(folder, str(number)) for folder in folders for number in versions_in(tree, folder))
    models = [model for version in versions for model in _models_in(tree, version)]
    return [*models, *(join(folder, CONFIG) for folder in folders), *others]


def _configured_around(tree: Tree, folder: str) -> list[str]:
    """Returns those of a folder and the one above it that have a config, which may name a file in it as its labels."""
    return [nearby for nearby in (folder, parent(folder)) if tree.is_file(join(nearby, CONFIG))]


def _ensembles_with(tree: Tree, folder: str) -> list[str]:
    """Returns the configs of the ensembles that have a model as a step."""
    step = rb"""model_name\s*:\s*["']%b["']""" % re.escape(model_name(folder).encode("utf-8", "replace"))
    repository = parent(folder)
    others = (join(repository, name) for name in tree.names(repository)) if folder != "." else ()
    return [join(other, CONFIG) for other in others if re.search(step, tree.once(_config_text, other))]


def _describe(tree: Tree, companions: Sequence[str], model: Model) -> Description:
    from modelgate.releases.triton.description import TritonDescription

    return TritonDescription(tree, model, parent(companions[0]), _place(model.path), companions[1:])


def _is_superseded(tree: Tree, main: str) -> bool:
    """Says whether a removed version is older than one that stays."""
    version = _version(tree, main)
    newer = [number for number in versions_in(tree, version.folder) if number > version.number] if version else []
    return bool(version and newer and any(_models_in(tree, join(version.folder, str(newer[-1])))))


TRITON = Release(
    _companions, _models, _describe, _is_superseded, _version, Manifest(CONFIG, "triton", _is_config, _newest_models)
)
