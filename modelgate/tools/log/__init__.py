"""The work of `log`, which measures a model at each commit that changed it, or at each tag."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from modelgate.config.settings import Settings
from modelgate.core.errors import ModelgateError
from modelgate.core.results.log import LogResult, Revision, Step
from modelgate.gate.request import Request
from modelgate.sources import git
from modelgate.sources.history import History
from modelgate.sources.paths import given, relative
from modelgate.sources.urls import is_url
from modelgate.tools.log import scores
from modelgate.tools.log.versions import Versions
from modelgate.tools.log.walk import Walk


def log(path: str, request: Request, *, at_tags: bool = False, limit: int | None = None) -> LogResult:
    path, asked_head, root = given(path), git.which_commit("HEAD"), git.root()
    if root is None or asked_head.text is None:
        raise ModelgateError(git.ownership_problem() or "`log` needs a git repository with a commit. Run it in one.")
    if is_url(path) or relative(path, root) is None:
        raise ModelgateError(f"{path}: it lies outside this repository. Run `log` in the repository that holds it.")
    asked_depth, history = git.Command("rev-parse", "--is-shallow-repository"), History(asked_head.text, root)
    try:
        versions = Versions(history, request)
        walk = Walk(history, versions, asked_head.text, path)
        found = list(islice(walk.at_tags() if at_tags else walk.at_changes(), limit))
        settings = versions.settings_for(walk.path)
        revisions = tuple(scores.with_scores(found, settings))
        is_shallow = asked_depth.text == "true"
    finally:
        asked_depth.close()
        history.end()
    if not revisions:
        raise ModelgateError(f"{path}: no tag that leads up to HEAD has it. Leave out `--tags`, or `git fetch --tags`.")
    notes = ["this clone is shallow, so older versions may be missing; `git fetch --unshallow` gets them"] * is_shallow
    notes += [f"{walk.path} is not in HEAD any more"] if walk.is_deleted else []
    bounds = (
        (name, own.bounds.get("min") or own.bounds.get("max")) for name, own in scores.limits_of(settings).items()
    )
    edges = {name: bound.amount for name, bound in bounds if bound}
    return LogResult(walk.path, revisions, dict(_budgets(settings)), _largest_steps(revisions), tuple(notes), edges)


def _budgets(settings: Settings) -> Iterator[tuple[str, float]]:
    for setting in settings.rules.values():
        if setting.rule.total_limits and setting.rule.scope == "model":
            yield from ((limit.metric, limit.amount) for limit in setting.rule.total_limits(**setting.arguments))


def _largest_steps(revisions: Sequence[Revision]) -> dict[str, Step]:
    """Returns the step that added most to each metric that ever grew. Lower bounds and unknown figures give no step."""
    steps: dict[str, Step] = {}
    for new, old in pairwise(revisions):
        for metric in (name for name in new.metrics if name not in new.incomplete and name not in old.incomplete):
            before, after = old.metrics.get(metric), new.metrics[metric]
            if before is not None and after is not None and after - before > steps.get(metric, Step("", 0)).amount:
                steps[metric] = Step(new.commit, after - before)
    return steps
