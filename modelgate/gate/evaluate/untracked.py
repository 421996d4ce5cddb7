"""This module finds models that git tracks only in part, which read well here and do not load in a fresh clone."""

import os
import posixpath
from collections.abc import Iterator, Sequence

from modelgate.core.errors import ReadError
from modelgate.formats.registry import layouts
from modelgate.gate.evaluate.model import Evaluated
from modelgate.gate.select.selection import Selection
from modelgate.sources import git
from modelgate.sources.paths import normalize
from modelgate.sources.urls import is_url

_LITTER = (".DS_Store", "Thumbs.db")


def partly_tracked(
    selection: Selection, evaluated: Sequence[Evaluated], *, must_be_staged: bool
) -> Iterator[ReadError]:
    """Yields an error for each model of which git tracks one file, but ignores another or has not staged it."""
    needed = {model.path: files for model in evaluated if len(files := _needed_files(selection, model)) > 1}
    if not needed:
        return
    # A link in the commit stands for its target, which the commit must have as well.
    real = {path: normalize(os.path.realpath(path)) for files in needed.values() for path in files}
    tracked = git.tracked_among({*real, *real.values()})
    for main, files in needed.items():
        lacking = [path for path in files if path not in tracked and real[path] not in tracked]
        if len(lacking) == len(files):
            continue
        for path in (path for path in lacking if not selection.tree.recorded_id(path)):
            if git.is_ignored(path):
                remedy = "Track it, with Git LFS or DVC if it is large, or give the model `generated: true`."
                yield ReadError(main, f"git ignores its file {path}, so a fresh clone cannot load it", remedy)
            elif must_be_staged:
                remedy = "Add it, or remove the whole model."
                yield ReadError(main, f"this commit lacks its file {path}, so a fresh clone cannot load it", remedy)
            else:
                continue
            break


def _needed_files(selection: Selection, evaluated: Evaluated) -> list[str]:
    if len(evaluated.files) < 2 or is_url(evaluated.path) or selection.tree.containers(evaluated.path):
        return []
    if selection.configs.settings_for(evaluated.path).options.get("generated"):
        return []
    return sorted(
        path
        for path in evaluated.files
        if not (
            posixpath.basename(path) in _LITTER or any(layout.is_optional(evaluated.path, path) for layout in layouts())
        )
    )
