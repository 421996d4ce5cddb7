"""The work of `diff`, which compares two versions of a model, each named by a path or `REV:path`."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace

from modelgate.analysis.analysis import Analysis, InputShapes
from modelgate.analysis.compare.capture import capture, of_copy, of_same_files
from modelgate.analysis.compare.comparison import Comparison
from modelgate.analysis.compare.joint_read import read_together
from modelgate.analysis.compare.result import diff_result
from modelgate.analysis.compare.snapshot import Snapshot
from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ModelgateError, ReadError
from modelgate.core.model import Port
from modelgate.core.read_options import ReadOptions
from modelgate.core.results.diff import Behaviour, DiffResult
from modelgate.formats import loading
from modelgate.sources import content, git
from modelgate.sources.paths import given, normalize, parent, relative, seen_from
from modelgate.sources.revision import GitTree
from modelgate.sources.stack import Stack
from modelgate.sources.tree import Tree

# A revision can hold colons of its own, in braces: `main@{10:30}`.
_AT_REVISION = re.compile(r"((?:[^:{]|\{[^}]*\})+):(.*)", re.DOTALL)
# The relative error up to which two models agree: `output-drift`'s default.
_AGREEMENT = 0.05


def diff(
    old: str,
    new: str,
    options: ReadOptions,
    input_shapes: InputShapes,
    fetch: bool,
    samples: str | None = None,
    labels: str | None = None,
    with_weights: bool = True,
) -> DiffResult:
    if labels and not samples:
        raise ModelgateError("labels need their samples. Give those with --inputs FILE.npz.")
    # The change may be that an input was renamed.
    inputs: list[Port] = []

    def read(tree: Tree | None, path: str) -> Analysis:
        stack = Stack(tree, fetch=fetch)
        model = loading.load(stack, path, options).model
        inputs.extend(model.inputs or ())
        return loading.analyse(stack, model, loading.shapes_for(model, input_shapes))

    def analysis(name: str) -> tuple[str, Analysis]:
        """Reads the model that a name stands for. Returns the prefix to show its path with, and its analysis."""
        match = _AT_REVISION.fullmatch(name)
        if (
            match is None
            or "://" in name
            or os.path.lexists(name)
            or os.path.isabs(name)
            or os.path.splitdrive(name)[0]
        ):
            return "", read(None, given(name))
        tree, path = _at_revision(name, match[1], match[2])
        revisions.callback(tree.close)
        try:
            return f"{match[1]}:", read(tree, path)
        except ReadError as error:
            raise ModelgateError(f"{match[1]}:{error}") from error

    with ExitStack() as revisions:
        sides = [analysis(old), analysis(new)]
        size = 0 if fetch else sum(content.to_download(side.tree, side.model.files) for _, side in sides)
        unread = f"comparing values takes a download of {display.size(size)}; `--fetch` allows that" if size else None
        comparison = Comparison(*_snapshots(sides, digests=not size), unread=unread)
        loading.require_used(input_shapes, inputs, "neither model")
        result = diff_result(comparison, in_full=True, with_weights=with_weights)
        return replace(result, behaviour=_behaviour(comparison, samples, labels, fetch)) if samples else result


def compare(old: tuple[str, Analysis], new: tuple[str, Analysis]) -> DiffResult:
    """Compares two models that are at hand. Each comes after the prefix to show its path with."""
    return diff_result(Comparison(*_snapshots([old, new], digests=True)), in_full=True, with_weights=False)


def _snapshots(sides: list[tuple[str, Analysis]], digests: bool) -> Iterator[Snapshot]:
    (_, old), (_, new) = sides
    found: Iterable[Snapshot] = (capture(side, digests) for side in (old, new))
    if digests and _have_same_files(old, new):
        original = capture(old, digests=False)
        found = of_same_files(original, of_copy(original, new))
    elif digests:
        read_together(old, new)
    for (prefix, analysis), snapshot in zip(sides, found, strict=True):
        digest = snapshot.digest or (
            content.digest(analysis.tree, analysis.model.files) if analysis.model.seems else None
        )
        yield replace(snapshot, path=prefix + snapshot.path, digest=digest)


def _have_same_files(old: Analysis, new: Analysis) -> bool:
    """True if two models have the same content, and the same file names where one file finds another by name."""
    before, after = (
        {relative(path, main) or seen_from(path, parent(main)): side.tree.file(path) for path in side.model.files}
        for side, main in ((old, old.model.path), (new, new.model.path))
    )
    is_alike = old.format == new.format and before.keys() == after.keys()
    return is_alike and all(content.same(before[place], after[place]) for place in before)


def _behaviour(comparison: Comparison, samples: str, labels: str | None, fetch: bool) -> Behaviour:
    from modelgate.analysis.behaviour.trial import Trial

    assert comparison.old.origin and comparison.new.origin
    # The samples are those on disk, whichever revision a model is from.
    trial = Trial(comparison.new.origin, samples if samples == RANDOM else given(samples), labels, Stack(fetch=fetch))
    found = trial.beside(comparison.old.origin, "base").explained()
    errors = [output.relative_error for output in found.outputs]
    agree = all(error is not None and error <= _AGREEMENT for error in errors)
    return replace(found, diverges_at=None, explanation=None) if agree else found


def _at_revision(name: str, revision: str, path: str) -> tuple[GitTree, str]:
    root, commit = git.root(), git.commit_id(revision)
    if root is None or commit is None:
        if problem := git.ownership_problem():
            raise ModelgateError(f"{name}: {problem}")
        cause = f"this clone has no commit {revision}" if root else "this folder is in no git repository"
        raise ModelgateError(f"{name}: no such file, and {cause}. Give a path, or REV:path.")
    tree = GitTree(commit, root)
    # Git starts such a path at the root, unless it starts with a dot. People start it where they stand.
    from_root, from_here = normalize(os.path.join(root, path)), normalize(path)
    is_relative = path.replace("\\", "/").startswith(("./", "../"))
    return tree, from_root if not is_relative and tree.kind(from_root) else from_here
