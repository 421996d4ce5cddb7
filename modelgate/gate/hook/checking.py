"""The hook's check: it selects the models that a commit touches, and compares them with the commit before."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from modelgate.gate.request import HOOK, Request
from modelgate.sources import git
from modelgate.sources.content import is_pointer_name
from modelgate.sources.paths import normalize

if TYPE_CHECKING:
    from modelgate.core.results.check import CheckResult


def check(files: Sequence[str], request: Request) -> CheckResult | None:
    """Checks the models that a commit's files affect, or returns None if there are none.

    The base is HEAD, or the start of the range that pre-commit was given.
    """
    start = os.environ.get("PRE_COMMIT_FROM_REF") if os.environ.get("PRE_COMMIT_TO_REF") else None
    base = (start and git.ask_text("merge-base", "--end-of-options", start, "HEAD")) or "HEAD"
    # Git works on each question while the next stage is imported.
    changes = git.Command("diff-index", "-z", "--cached", "--raw", "--no-renames", "--relative", base, "--")
    from modelgate.gate.hook import staged

    deleted, withheld = staged.not_passed(changes.paths)
    given = list(dict.fromkeys([*map(normalize, files), *(deleted or ()), *withheld]))
    since = None if deleted is None else base
    if any(map(is_pointer_name, given)):
        outputs, gone = staged.outputs_of(list(filter(is_pointer_name, given)), since)
        given, deleted = [*given, *outputs, *gone], None if deleted is None else [*deleted, *gone]
    concerned = {
        configs: [path for path in given if staged.may_matter(configs, path)] for configs in request.configs(since)
    }
    if not any(concerned.values()):
        return None
    if deleted is not None:
        deleted += staged.overwritten(changes.paths, next(iter(concerned)).tree)
    with closing(git.Index()) as index:
        from modelgate.core.results.check import CheckResult
        from modelgate.gate.hook import affected_models
        from modelgate.gate.select.renamed import follow_renames

        selections = [
            affected_models.select(configs, paths, deleted or [], index) for configs, paths in concerned.items()
        ]
    has_work = any(selection.models or selection.folders or selection.deleted for selection in selections)
    if not (has_work or any(selection.errors for selection in selections)):
        return CheckResult("pass", (), (*selections[0].notes, *follow_renames(selections[0], {})))
    commit = git.which_commit(base) if has_work and deleted is not None else None
    from modelgate.gate import engine

    return engine.run(selections, request._replace(mode=HOOK, changed=tuple(given)), commit.text if commit else None)
