"""A slip on the command line must not cost a model."""

import os
import posixpath

from modelgate.config.finder import NAMES
from modelgate.core.errors import ModelgateError
from modelgate.formats import artifacts
from modelgate.sources.paths import normalize
from modelgate.sources.stack import Stack


def require_replaceable(path: str, *inputs: str | None) -> None:
    """Raises ModelgateError if writing to `path` would destroy a model, a config, or one of the command's inputs."""
    if not os.path.isfile(path):
        return
    # Writing follows links.
    names = {normalize(path), normalize(os.path.realpath(path))}
    if any(each and os.path.isfile(each) and os.path.samefile(each, path) for each in inputs):
        what = "this command reads it"
    elif any(posixpath.basename(name) in NAMES for name in names):
        what = "it is a config"
    elif any(artifacts.holds_a_model(Stack(), name) for name in names):
        what = "it is a model, or part of one"
    else:
        return
    raise ModelgateError(f"{path}: not overwritten, since {what}. Choose another path.")
