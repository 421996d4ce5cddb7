"""This module explains one changed file to git. Whatever the file holds, there is something to say."""

from collections.abc import Iterator
from typing import NamedTuple

from modelgate.analysis.analysis import Analysis
from modelgate.core import display
from modelgate.core.errors import ModelgateError, ReadError, pointer_behind
from modelgate.core.read_options import ReadOptions
from modelgate.core.results.base import Result
from modelgate.formats import artifacts, loading
from modelgate.sources import content, git
from modelgate.sources.loose import LooseFile
from modelgate.sources.stack import Stack
from modelgate.tools import diff
from modelgate.tools.git_diff import whole_model
from modelgate.tools.git_diff.whole_model import Blob
from modelgate.tools.inspect import inspection

# A line of text, or a report.
Said = str | Result


class _Side(NamedTuple):
    blob: Blob
    tree: Stack
    # The models in the file by their path inside it, which is empty unless it is an archive.
    models: dict[str, Analysis]
    error: ReadError | None


def explain(old: Blob | None, new: Blob | None) -> Iterator[Said]:
    """Yields what happened to a file. A side is None where the file is added or deleted."""
    sides = [_read(blob) for blob in (old, new) if blob]
    path = sides[-1].blob.path
    name = f"{old.path} -> {path}" if old and old.path != path else path
    if old and new and old.id == new.id and old.id.strip("0"):
        yield f"{name}: {'renamed' if old.path != path else f'mode {old.mode} -> {new.mode}'}, with the same content"
        return
    if any(side.blob.mode == git.LINK for side in sides):
        yield f"{name}: {_verb(old, new)} link: {' -> '.join(map(_link_target, sides))}"
        return
    heading = f"{name}: {_verb(old, new)}, {' -> '.join(map(_size, sides))}"
    errors = [side.error for side in sides if side.error]
    if pointer := next(filter(None, map(pointer_behind, errors)), None):
        yield f"{heading}; not read, since its {pointer.system} object is not here"
    elif (errors or _is_part(path)) and (whole := whole_model.find(old, new)):
        yield from whole_model.explain(whole, heading)
    elif errors:
        which = "" if len(errors) == len(sides) else " the old version" if sides[0].error else " the new version"
        yield f"{heading}; cannot read{which or ' it'}: {errors[-1].cause}"
    else:
        yield from _explain_models(heading, sides[0].models if old else {}, sides[-1].models if new else {})


def _explain_models(heading: str, old: dict[str, Analysis], new: dict[str, Analysis]) -> Iterator[Said]:
    is_archive = "" not in (*old, *new)
    yield from [heading] if is_archive or not (old and new) else []
    for inner in sorted(old.keys() | new.keys()):
        if inner in old and inner in new:
            yield diff.compare(("a/", old[inner]), ("b/", new[inner]))
        else:
            model = new.get(inner) or old[inner]
            yield from [f"{model.model.path}: {'added' if inner in new else 'deleted'}"] if is_archive else []
            yield inspection.inspect(model)


def _read(blob: Blob) -> _Side:
    tree = Stack(LooseFile(blob.path, blob.place))
    try:
        inside = artifacts.held_by(tree, blob.path, named=True)
        paths = [model.path for model in inside] if inside else [blob.path]
        models = {path.removeprefix(blob.path): loading.load(tree, path, ReadOptions()) for path in paths}
    except ReadError as error:
        return _Side(blob, tree, {}, error)
    return _Side(blob, tree, models, None)


def _is_part(path: str) -> bool:
    """True if a file that reads by itself belongs with others in the work tree, as a SavedModel's graph does."""
    try:
        return len(artifacts.locate(Stack(), path).members) > 1
    except ModelgateError:
        return False


def _verb(old: Blob | None, new: Blob | None) -> str:
    return "added" if old is None else "deleted" if new is None else "modified" if old.path == new.path else "renamed"


def _size(side: _Side) -> str:
    return display.size(content.size(side.tree.stored(side.blob.path)))


def _link_target(side: _Side) -> str:
    is_link = side.blob.mode == git.LINK
    return side.tree.stored(side.blob.path).head(4096).decode(errors="replace") if is_link else "a file"
