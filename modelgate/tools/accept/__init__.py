"""The work of `accept`, which edits the configs so that an intended change passes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from modelgate.config.drafts import Drafts, refusing_mistakes
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.gate import engine
from modelgate.gate.ci import base_commit
from modelgate.gate.request import Request
from modelgate.sources import git
from modelgate.tools.accept.accept_lines import update_accept_lines
from modelgate.tools.accept.entry_paths import follow_models
from modelgate.tools.accept.limits import move_limits
from modelgate.tools.accept.scope import Scope

# One edit can bring out another finding, as when a port leaves a pin and falls to the rules on changes.
_MOST_ROUNDS = 4


class Accepted(NamedTuple):
    drafts: Drafts
    # The check as it comes out with the edits.
    result: CheckResult
    # Why what still fails was not accepted, a sentence for each reason.
    refusals: Sequence[str]


def accept(paths: Sequence[str], request: Request) -> Accepted:
    """Works out the edits, and checks the models again under the edited configs. It writes nothing."""
    if not (request.base or request.baseline or request.against):
        request = request._replace(base=_default_base())
    drafts, result = Drafts(), engine.check(paths, request)
    for _ in range(_MOST_ROUNDS):
        before, seen = request.drafts, result
        if result.status == "error" and Scope(paths, request, result).selection.errors:
            # The error of an entry that lost its model hides whether that was renamed or removed.
            with suppress(ModelgateError):
                seen = engine.check(paths, request._replace(entries_are_optional=True))
        for edit in (follow_models, move_limits, update_accept_lines):
            edit(Scope(paths, request, seen), drafts)
            drafts.settle()
            request = request._replace(drafts=dict(drafts.contents))
        if request.drafts == before:
            break
        configs = request.configs()[0]
        for file in request.drafts:
            with refusing_mistakes(file):
                configs.load(file)
        result = engine.check(paths, request)
    return Accepted(drafts, result, list(dict.fromkeys(Scope(paths, request, result).refusals())))


def _default_base() -> str | None:
    """Returns the merge base with the default branch; HEAD if there is no such branch; None if there is no commit."""
    if git.commit_id("HEAD") is None:
        return None
    found = base_commit.resolve(base_commit.AUTO)
    if isinstance(found, base_commit.NoBase):
        return "HEAD"
    return found if isinstance(found, str) else found.commit
