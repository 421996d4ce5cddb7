"""This module reads what the CI's event says about the base, from the environment alone."""

import os
import re
from typing import NamedTuple

from modelgate.gate.ci import github_event


class Event(NamedTuple):
    """A CI event, with the ways to find its base commit in the order to try them."""

    # The event's name in messages, such as `the schedule event`.
    title: str
    # HEAD is the CI's trial merge, whose first parent is the base, if it is this commit or has this second parent.
    merge: str | None = None
    head: str | None = None
    commit: str | None = None
    # The base is where HEAD left this branch.
    branch: str | None = None
    # Whether to go on without a base if none of these fields gives one.
    optional: bool = True
    # Whether the base is only valid if HEAD is the pull request's own code.
    needs_head: bool = False
    # `commit` is the branch's old tip, and a force push may have left it out of the history.
    may_be_rewritten: bool = False
    # For an event that is about no change: the repository's default branch, if the event names it.
    default_branch: str | None = None


def current() -> Event | None:
    if name := os.environ.get("GITHUB_EVENT_NAME"):
        return _github(name)
    if os.environ.get("GITLAB_CI") or os.environ.get("CI_MERGE_REQUEST_DIFF_BASE_SHA"):
        return _gitlab()
    return None


def _github(name: str) -> Event:
    title = f"the {name} event"
    if name not in ("push", "merge_group") and not name.startswith("pull_request"):
        return Event(title, default_branch=_field(github_event.current(), "repository", "default_branch"))
    payload = github_event.read("name the base: `--base origin/main`")
    if name == "merge_group":
        return Event(title, commit=_commit(_field(payload, "merge_group", "base_sha")), optional=False)
    if name == "push":
        default = _field(payload, "repository", "default_branch")
        elsewhere = _field(payload, "ref") != f"refs/heads/{default}"
        return Event(
            title,
            commit=_commit(_field(payload, "before")),
            branch=default if elsewhere else None,
            may_be_rewritten=github_event.field(payload, "forced") is not False,
        )
    # `base.sha` can lag behind the merge's first parent, which would blame this change for other people's.
    on_target = name == "pull_request_target"
    return Event(
        title,
        merge=None if on_target else _commit(os.environ.get("GITHUB_SHA")),
        head=_commit(_field(payload, "pull_request", "head", "sha")),
        branch=_field(payload, "pull_request", "base", "ref") or os.environ.get("GITHUB_BASE_REF"),
        optional=False,
        needs_head=on_target,
    )


def _gitlab() -> Event:
    variable = os.environ.get
    if fork_point := _commit(variable("CI_MERGE_REQUEST_DIFF_BASE_SHA")):
        merged = variable("CI_MERGE_REQUEST_EVENT_TYPE") in ("merged_result", "merge_train")
        merge = (_commit(variable("CI_COMMIT_SHA")) or "HEAD") if merged else None
        # In a fast-forward project the ref is no merge, but the request's commits rebased onto this one.
        target = _commit(variable("CI_MERGE_REQUEST_TARGET_BRANCH_SHA")) if merged else None
        return Event("the merge request", merge=merge, commit=target or fork_point, optional=False)
    source = variable("CI_PIPELINE_SOURCE", "push")
    default = variable("CI_DEFAULT_BRANCH")
    if source != "push":
        return Event(f"a {source} pipeline", default_branch=default)
    branch = default if variable("CI_COMMIT_BRANCH") != default else None
    # No variable says whether the push was forced.
    return Event("the push", commit=_commit(variable("CI_COMMIT_BEFORE_SHA")), branch=branch, may_be_rewritten=True)


def _field(payload: object, *keys: str) -> str | None:
    text = github_event.field(payload, *keys)
    return text if isinstance(text, str) and "\0" not in text else None


def _commit(text: str | None) -> str | None:
    """Returns a commit id from an event, or None for all zeros, which stands for a branch that did not exist."""
    return text if text and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", text) and text.strip("0") else None
