"""Holds a config against the files around it: the folder's name, the versions, their model files and the labels."""

import posixpath
from collections.abc import Iterator
from typing import Any

from modelgate.analysis.companions import labels_in
from modelgate.core import display, dtypes
from modelgate.core.description import Mismatch
from modelgate.core.errors import ReadError
from modelgate.releases.triton import config as configs
from modelgate.releases.triton.backends import SCRIPT, Backend
from modelgate.releases.triton.config import REFUSED
from modelgate.releases.triton.folders import CONFIG, model_name, versions_in
from modelgate.sources.paths import join, relative
from modelgate.sources.tree import Tree

_UNLESS_ADDED = f"{REFUSED}, unless that is added when it is deployed"
# What lies in a version's folder only to keep it in git, or to say where the model comes from.
_PLACEHOLDERS = (".md", ".txt", ".sh", ".dvc", ".py", ".json", ".yaml", ".yml", "")
_TEXT_MODELS = (SCRIPT, "model.txt", "model.json", "xgboost.json")


def file_name(config: Any, backend: Backend | None) -> str | None:
    """Returns the name of what a version's folder must hold, or None if that is not known."""
    return (config.default_model_filename or backend.file) if backend else None


def mismatches(tree: Tree, folder: str, config: Any, backend: Backend | None) -> Iterator[Mismatch]:
    present = versions_in(tree, folder)
    # Without a version, the folder may only keep a config that is copied to the repository.
    if config.name and config.name != model_name(folder) and present:
        message = f"{CONFIG} names the model {display.shorten(config.name)}, but its folder is {model_name(folder)}"
        # A checkout's own folder can have any name.
        yield Mismatch("name", message, REFUSED, doubtful=tree.kind(join(folder, ".git")) is not None)
    if present:
        yield from _versions(tree, folder, config, backend, present)
    elif ignored := [name for name in tree.names(folder) if name.lstrip("vV").isdecimal()]:
        # With no such folder at all, the model is fetched when it is deployed.
        message = f"{CONFIG} has no folder of a version beside it, since Triton ignores {display.listing(ignored)}"
        yield Mismatch("version", message, f"{REFUSED}; name the folder by a plain number, such as 1")
    for tensor in config.output:
        if tensor.label_filename:
            yield from _labels(tree, folder, tensor, is_deployed=bool(present))


def _versions(tree: Tree, folder: str, config: Any, backend: Backend | None, present: list[int]) -> Iterator[Mismatch]:
    served = configs.served_versions(config, present)
    absent = [str(number) for number in config.version_policy.specific.versions if number not in present]
    if absent or not served:
        asked = f"asks for version {display.listing(absent)}" if absent else "selects no version"
        message = (
            f"the version_policy in {CONFIG} {asked}, and the folder has {display.listing(list(map(str, present)))}"
        )
        yield Mismatch("version_policy", message, "Triton serves only the others" if served else REFUSED)
    if backend is None and not (config.backend or config.platform or "." in model_name(folder)):
        held = _contents(tree, join(folder, str(present[0])))
        message = (
            f"{CONFIG} names no backend, and Triton cannot tell one from {display.listing(held) or 'an empty version'}"
        )
        yield Mismatch("backend", message, REFUSED if held else _UNLESS_ADDED, doubtful=not held)
    for number in served:
        yield from _model_file(tree, join(folder, str(number)), config, backend)


def _model_file(tree: Tree, version: str, config: Any, backend: Backend | None) -> Iterator[Mismatch]:
    name = file_name(config, backend)
    # A handler or a runtime of Python's, and a file for each kind of GPU, replace the usual file.
    if (
        not (name and backend)
        or config.runtime
        or config.cc_model_filenames
        or (backend.file == SCRIPT and config.platform)
    ):
        return
    names = tree.names(version)
    if name in names or ("/" in name and tree.kind(join(version, name))) or (backend.needs_program and SCRIPT in names):
        return
    held, number = _contents(tree, version), posixpath.basename(version)
    key = "default_model_filename" if config.default_model_filename else f"backend {backend.name}"
    message = f"the {key} of {CONFIG} loads {display.shorten(name)}, which version {number} lacks"
    if held:
        remedy = f"{REFUSED}; rename the file, or correct the backend or default_model_filename"
        yield Mismatch(name, f"{message}: it has {display.listing(held)}", remedy)
    else:
        yield Mismatch(name, message, _UNLESS_ADDED, doubtful=True)


def _contents(tree: Tree, version: str) -> list[str]:
    """Returns the names in a version's folder that may be a model."""
    names = tree.names(version)
    return [name for name in names if posixpath.splitext(name)[1] not in _PLACEHOLDERS or name in _TEXT_MODELS]


def _labels(tree: Tree, folder: str, tensor: Any, *, is_deployed: bool) -> Iterator[Mismatch]:
    name, path = display.shorten(tensor.label_filename), join(folder, tensor.label_filename.replace("\0", ""))
    of_output = f"the label file {name} of output {display.shorten(tensor.name)}"
    if relative(path, folder) is None or tree.leaves_folder(path, join(folder, CONFIG)):
        yield Mismatch(name, f"{of_output} lies outside the model's folder", REFUSED)
        return
    if not tree.is_file(path):
        yield Mismatch(name, f"{of_output} is missing", REFUSED, doubtful=not is_deployed)
        return
    try:
        count = len(labels_in(tree.file(path)))
    except ReadError as error:
        yield Mismatch.of_unreadable(name, of_output, error)._replace(doubtful=True)
        return
    wide = [size for size in tensor.dims if size != 1]
    # An output of whole numbers holds the indices of classes, and not a score for each.
    if len(wide) == 1 and wide[0] not in (count, configs.ANY_SIZE) and dtypes.is_float(configs.dtype_of(tensor) or ""):
        message = f"{of_output} has {display.plural(count, 'label')}, but the output has {wide[0]:,} classes"
        yield Mismatch(name, message, "clients that ask for classes get wrong names, or none")
