"""This module keeps an output path from overwriting a file that the run reads, or would read."""

import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from modelgate.config.finder import NAMES, Configs
from modelgate.core.errors import ModelgateError
from modelgate.formats import artifacts
from modelgate.gate.hook import affected_models
from modelgate.gate.request import Request
from modelgate.sources import git
from modelgate.sources.content import is_pointer_name
from modelgate.sources.line_endings import is_text
from modelgate.sources.paths import ancestors, normalize
from modelgate.sources.stack import Stack


def require_replaceable(path: str, request: Request, named: Iterable[str]) -> None:
    """Raises ModelgateError if writing to `path` would destroy an input. `named` has the paths that the user gave."""
    if os.path.isfile(path) and (reason := next(_reasons(path, request, list(named)), None)):
        raise ModelgateError(f"{path}: not overwritten, since {reason}. Choose another path.")


def _reasons(path: str, request: Request, named: list[str]) -> Iterator[str]:
    # A model inside an archive is read from the archive.
    read = (place for given in named if given for place in (given, *ancestors(normalize(given))))
    if any(os.path.isfile(place) and os.path.samefile(place, path) for place in read):
        yield "this command reads it"
    # Writing follows links.
    for name in dict.fromkeys((normalize(path), normalize(os.path.realpath(path)))):
        tree = Stack()
        if posixpath.basename(name) in NAMES:
            yield "it is a config"
        if artifacts.holds_a_model(tree, name) or artifacts.held_by(tree, name, named=True) or is_pointer_name(name):
            yield "it is a model, or part of one"
        if artifacts.described_by(tree, name):
            yield "it describes a model"
        if not is_text(tree.stored(name).head(4096)):
            yield "it is not text, and so no report"
        with suppress(ModelgateError):
            for configs in request.configs():
                yield from _by_config(configs, name, named)


def _by_config(configs: Configs, path: str, named: list[str]) -> Iterator[str]:
    """Yields the models and configs whose check reads a file, found as the hook finds them."""
    with closing(git.Index()) as index:
        selection = affected_models.select(configs, [path], [], index, near=[".", *map(normalize, filter(None, named))])
    if path in configs.files:
        yield "it is a config or a pack"
    for main, must_read in selection.models.items():
        if main != path:
            yield f"the check of {main} reads it"
        elif must_read:
            yield "a config names it as a model"
    # What a broken config would read is not known, but its text may name the file.
    for error in configs.errors:
        for file in {mistake.location.file for mistake in error.mistakes}:
            with suppress(ModelgateError):
                if file == path or os.fsencode(posixpath.basename(path)) in configs.tree.file(file).head(2**22):
                    yield f"{file} names it"
