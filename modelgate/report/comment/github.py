"""The comments of a pull request on GitHub."""

from collections.abc import Iterator
from functools import cached_property

from modelgate.gate.ci.github_event import field
from modelgate.report.comment.api import Api, ApiError, Host
from modelgate.report.comment.thread import Thread

GITHUB = Host(
    name="GitHub",
    url_variable="GITHUB_API_URL",
    example_url="https://HOST/api/v3",
    token_variable="GITHUB_TOKEN",
    token_header="Authorization",
    token_prefix="Bearer ",
    headers={"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"},
    rate_limit_prefix="x-ratelimit-",
    change="pull request",
    if_not_found="Check GITHUB_REPOSITORY and the pull request's number, and that the token can see the repository.",
    if_refused=(
        "The token needs `pull-requests: write`. "
        "A fork's is always read-only: a `workflow_run` workflow can comment for it."
    ),
)
_ACTIONS_BOT = "github-actions[bot]"


def pull_requests_of(api: Api, repository: str, run: object) -> list[int]:
    """Returns the open pull requests whose head a workflow run checked.

    The API is asked because a fork's event names none, and a report may lie.
    """
    head = field(run, "head_sha"), field(run, "head_repository", "full_name")
    if not all(head):
        return []
    return [
        pull["number"]
        for pull in api.items(f"/repos/{repository}/pulls?state=open")
        if (field(pull, "head", "sha"), field(pull, "head", "repo", "full_name")) == head
        and field(run, "head_branch") in (None, field(pull, "head", "ref"))
        and isinstance(field(pull, "number"), int)
    ]


class PullRequest(Thread):
    def __init__(self, api: Api, repository: str, number: int) -> None:
        super().__init__(f"#{number}")
        self._api, self._issues = api, f"/repos/{repository}/issues"
        self._comments = f"{self._issues}/{number}/comments"

    def comments(self) -> Iterator[object]:
        return self._api.items(self._comments)

    def is_by_token(self, comment: object) -> bool:
        return str(field(comment, "user", "login")).lower() == self._login.lower()

    def post(self, body: str) -> object:
        return self._api.call("POST", self._comments, {"body": body})

    def edit(self, comment_id: int, body: str) -> None:
        self._api.call("PATCH", f"{self._issues}/comments/{comment_id}", {"body": body})

    def delete(self, comment_id: int) -> None:
        self._api.call("DELETE", f"{self._issues}/comments/{comment_id}")

    @cached_property
    def _login(self) -> str:
        try:
            if login := field(self._api.call("GET", "/user"), "login"):
                return str(login)
        except ApiError as error:
            # An app's token, as a workflow's is, has no user.
            if error.status not in (403, 404):
                raise
        # On Enterprise Server, it is /api/graphql beside /api/v3.
        graphql = f"{self._api.url.removesuffix('/v3')}/graphql"
        try:
            login = field(self._api.query(graphql, {"query": "query { viewer { login } }"}), "data", "viewer", "login")
        except ApiError:
            login = None
        return f"{str(login).removesuffix('[bot]')}[bot]" if login else _ACTIONS_BOT
