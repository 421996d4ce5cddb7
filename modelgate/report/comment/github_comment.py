"""A pull request's one comment for each key."""

import hashlib
import re
from functools import cached_property
from typing import Any
from urllib.parse import quote

from modelgate.gate.ci.github_event import field
from modelgate.report.comment.github_api import ATTEMPTS, Api, ApiError, UncertainError, back_off

_ACTIONS_BOT = "github-actions[bot]"


def marker(key: str) -> str:
    """The comment's first line. No key can close it, and no two keys share one."""
    spelt = quote(key, errors="backslashreplace")
    return f"<!-- modelgate: {spelt if len(spelt) <= 200 else hashlib.sha256(spelt.encode()).hexdigest()} -->"


class Comments:
    def __init__(self, api: Api, repository: str) -> None:
        self._api, self._repository = api, f"/repos/{repository}"

    def pull_requests_of(self, run: object) -> list[int]:
        """The open ones whose head a workflow run checked. The event names none for a fork, and a report may lie."""
        head = field(run, "head_sha"), field(run, "head_repository", "full_name")
        if not all(head):
            return []
        return [
            pull["number"]
            for pull in self._api.items(f"{self._repository}/pulls?state=open")
            if (field(pull, "head", "sha"), field(pull, "head", "repo", "full_name")) == head
            and field(run, "head_branch") in (None, field(pull, "head", "ref"))
            and isinstance(field(pull, "number"), int)
        ]

    def publish(self, number: int, key: str, text: str, *, create: bool) -> str:
        """Create or update the comment, and say which was done."""
        attempt = 0
        while True:
            try:
                return self._publish(number, marker(key), text, create)
            except _LookAgainError as error:
                if attempt == ATTEMPTS - 1:
                    raise error.args[0] from None
            back_off(attempt)
            attempt += 1

    def _publish(self, number: int, first_line: str, text: str, create: bool) -> str:
        thread, body = f"{self._repository}/issues/{number}/comments", f"{first_line}\n{text}"
        own = [comment for comment in self._api.items(thread) if self._is_own(comment, first_line)]
        if not own and not create:
            return f"no model changed and nothing failed, so #{number} gets no comment"
        try:
            if not own:
                return f"posted the comment on #{number}{_link(self._api.call('POST', thread, {'body': body}))}"
            first, *repeats = (f"{self._repository}/issues/comments/{comment['id']}" for comment in own)
            same = own[0]["body"].replace("\r\n", "\n").strip() == body.strip()
            if not same:
                self._api.call("PATCH", first, {"body": body})
            # Parallel runs can each have posted one, and the others would keep an old verdict.
            for repeat in repeats:
                self._api.call("DELETE", repeat)
        except ApiError as error:
            # The comment may have been deleted since it was listed, or have been posted despite the error.
            if error.status == 404 if own else isinstance(error, UncertainError):
                raise _LookAgainError(error) from None
            raise
        done = f"the comment on #{number} is up to date" if same else f"updated the comment on #{number}"
        return done + _link(own[0])

    def _is_own(self, comment: Any, first_line: str) -> bool:
        """Anyone can paste the marker, and a token that may write can overwrite what they wrote."""
        body, author = field(comment, "body"), field(comment, "user", "login")
        marked = isinstance(body, str) and re.match(rf"{re.escape(first_line)}\r?(\n|$)", body)
        return bool(marked) and isinstance(field(comment, "id"), int) and str(author).lower() == self._login.lower()

    @cached_property
    def _login(self) -> str:
        try:
            if login := field(self._api.call("GET", "/user"), "login"):
                return str(login)
        except ApiError as error:
            # An app's token, as a workflow's is, has no user.
            if error.status not in (403, 404):
                raise
        try:
            login = field(self._api.query("query { viewer { login } }"), "data", "viewer", "login")
        except ApiError:
            login = None
        return f"{str(login).removesuffix('[bot]')}[bot]" if login else _ACTIONS_BOT


class _LookAgainError(Exception):
    """Holds the error to raise if no attempt is left."""


def _link(comment: object) -> str:
    url = field(comment, "html_url")
    return f": {url}" if url else ""
