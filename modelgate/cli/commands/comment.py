"""Create or update the pull request's one comment, from saved `check` JSON.

Reads GITHUB_TOKEN, GITHUB_REPOSITORY, GITHUB_EVENT_PATH and GITHUB_API_URL. Exits 0 whatever the reports' verdict is,
and also when the token may not write; 2 when it could not do its work.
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
    parser.add_argument("--pr", type=_number, metavar="NUMBER", help="the pull request (default: the event's)")


def run(arguments: argparse.Namespace) -> int:
    result, event = saved.load(arguments.files), github_event.current()
    if event is None and not arguments.pr:
        raise ModelgateError("which pull request? GITHUB_EVENT_PATH names no event. Give --pr NUMBER.")
    number, other_run = arguments.pr or _event_number(event), field(event, "workflow_run")
    if not number and field(other_run, "event") != "pull_request":
        output.tell("this event has no pull request, so there is no comment")
        return 0
    repository = _variable("GITHUB_REPOSITORY", "the repository, as OWNER/NAME")
    if not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", repository, re.ASCII):
        raise ModelgateError("GITHUB_REPOSITORY is not a repository's name. Set it to OWNER/NAME.")
    token = _variable("GITHUB_TOKEN", "a token with `pull-requests: write`")
    text = markdown.render(result, arguments.key, markdown.SELF_REPORTED if follows_a_fork(event) else None)

    from modelgate.report.comment.github_api import Api, RefusedError
    from modelgate.report.comment.github_comment import Comments

    with closing(Api(os.environ.get("GITHUB_API_URL") or "https://api.github.com", token, output.tell)) as api:
        comments = Comments(api, repository)
        try:
            numbers = [number] if number else comments.pull_requests_of(other_run)
            for each in numbers:
                output.tell(comments.publish(each, arguments.key or _DEFAULT_KEY, text, create=_is_news(result)))
            if not numbers:
                output.tell("no open pull request has this run's commit as its head, so there is no comment")
        except RefusedError as error:
            output.tell(
                f"warning: no comment was written: {error}. The token needs `pull-requests: write`. "
                "A fork's is always read-only: a `workflow_run` workflow can comment for it."
            )
    return 0


def _is_news(result: CheckResult) -> bool:
    """With no base, any model may have changed. A new `exclude` can hide one that did."""
    changed = any(model.change != "unchanged" for model in result.models)
    return changed or not result.passed or bool(result.limit_changes or result.findings)


def _event_number(event: object) -> int | None:
    about_one = field(event, "issue", "pull_request") is not None
    number = field(event, "issue" if about_one else "pull_request", "number")
    return number if isinstance(number, int) else None


def _variable(name: str, meaning: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise ModelgateError(f"{name} is not set. Set it to {meaning}.")


def _number(text: str) -> int:
    if not re.fullmatch(r"#?[1-9][0-9]{0,11}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a pull request's number")
    return int(text.lstrip("#"))
