"""Create or update the one comment on a pull request or a merge request, from saved `check` JSON.

On GitHub it reads GITHUB_TOKEN, GITHUB_REPOSITORY, GITHUB_EVENT_PATH and GITHUB_API_URL; on GitLab, GITLAB_TOKEN and
the pipeline's variables. Exits 0 whatever the reports' verdict is, and also when the token may not write; 2 when it
could not do its work.
"""

import argparse
import os
import re
from contextlib import closing

from modelgate.cli import output
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import CheckResult
from modelgate.gate.ci import github_event
from modelgate.gate.ci.github_event import field, follows_a_fork
from modelgate.report import saved
from modelgate.report.check import markdown

_DEFAULT_KEY = "default"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="written by `check --format json`; - is stdin")
    parser.add_argument("--key", default="", help="keep a comment of its own for each key")
    parser.add_argument("--pr", type=_number, metavar="NUMBER", help="the pull or merge request (default: the job's)")


def run(arguments: argparse.Namespace) -> int:
    from modelgate.report.comment.api import ForbiddenError

    result = saved.load(arguments.files)
    # A GitLab pipeline can build a repository that lives on GitHub.
    is_gitlab = os.environ.get("CI_API_V4_URL") and not os.environ.get("GITHUB_REPOSITORY")
    try:
        (_on_gitlab if is_gitlab else _on_github)(result, arguments)
    except ForbiddenError as error:
        output.tell(f"warning: no comment was written: {error}")
    return 0


def _on_github(result: CheckResult, arguments: argparse.Namespace) -> None:
    from modelgate.report.comment.api import Api
    from modelgate.report.comment.github import GITHUB, PullRequest, pull_requests_of

    event = github_event.current()
    if event is None and not arguments.pr:
        raise ModelgateError("which pull request? GITHUB_EVENT_PATH names no event. Give --pr NUMBER.")
    number, other_run = arguments.pr or _event_number(event), field(event, "workflow_run")
    if not number and field(other_run, "event") != "pull_request":
        output.tell("this event has no pull request, so there is no comment")
        return
    repository = _variable("GITHUB_REPOSITORY", "the repository, as OWNER/NAME")
    if not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", repository, re.ASCII):
        raise ModelgateError("GITHUB_REPOSITORY is not a repository's name. Set it to OWNER/NAME.")
    token = _variable("GITHUB_TOKEN", "a token with `pull-requests: write`")
    text = markdown.render(result, arguments.key, markdown.SELF_REPORTED if follows_a_fork(event) else None)
    with closing(Api(GITHUB, os.environ.get("GITHUB_API_URL") or "https://api.github.com", token, output.tell)) as api:
        numbers = [number] if number else pull_requests_of(api, repository, other_run)
        for thread in (PullRequest(api, repository, number) for number in numbers):
            output.tell(thread.publish(arguments.key or _DEFAULT_KEY, text, create=_is_news(result)))
        if not numbers:
            output.tell("no open pull request has this run's commit as its head, so there is no comment")


def _on_gitlab(result: CheckResult, arguments: argparse.Namespace) -> None:
    from modelgate.report.comment.api import Api
    from modelgate.report.comment.gitlab import GITLAB, MergeRequest

    number = arguments.pr or _pipeline_number()
    if not number:
        output.tell("this pipeline has no merge request, so there is no comment")
        return
    # A fork's pipeline runs in another project than the merge request is in.
    project = os.environ.get("CI_MERGE_REQUEST_PROJECT_ID") or _variable("CI_PROJECT_ID", "the project's id or path")
    token = _variable(
        "GITLAB_TOKEN", "an access token with the scope `api`, in a variable that is masked but not protected"
    )
    text = markdown.render(result, arguments.key)
    with closing(Api(GITLAB, os.environ["CI_API_V4_URL"], token, output.tell)) as api:
        thread = MergeRequest(api, project, number)
        output.tell(thread.publish(arguments.key or _DEFAULT_KEY, text, create=_is_news(result)))


def _is_news(result: CheckResult) -> bool:
    """Says whether a result deserves a comment: it has a finding, changed a model or a setting, or had no base."""
    changed = any(model.change != "unchanged" or model.findings for model in result.models)
    return changed or not result.passed or bool(result.limit_changes or result.findings)


def _event_number(event: object) -> int | None:
    about_one = field(event, "issue", "pull_request") is not None
    number = field(event, "issue" if about_one else "pull_request", "number")
    return number if isinstance(number, int) else None


def _pipeline_number() -> int | None:
    text = os.environ.get("CI_MERGE_REQUEST_IID", "").strip()
    try:
        return _number(text) if text else None
    except argparse.ArgumentTypeError as error:
        raise ModelgateError(f"CI_MERGE_REQUEST_IID: {error}. Correct it, or give --pr NUMBER.") from error


def _variable(name: str, meaning: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise ModelgateError(f"{name} is not set. Set it to {meaning}.")


def _number(text: str) -> int:
    if not re.fullmatch(r"[#!]?[1-9][0-9]{0,11}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not the number of a pull or merge request")
    return int(text.lstrip("#!"))
