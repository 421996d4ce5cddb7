"""The notes of a merge request on GitLab."""

import re
from collections.abc import Iterator
from functools import cached_property
from urllib.parse import quote

from modelgate.gate.ci.github_event import field
from modelgate.report.comment.api import Api, ApiError, Host
from modelgate.report.comment.thread import Thread

GITLAB = Host(
    name="GitLab",
    url_variable="CI_API_V4_URL",
    example_url="https://HOST/api/v4",
    token_variable="GITLAB_TOKEN",
    token_header="PRIVATE-TOKEN",
    token_prefix="",
    headers={"Accept": "application/json"},
    rate_limit_prefix="ratelimit-",
    change="merge request",
    if_not_found="Check the project and the merge request's number, and that the token can see the project.",
    if_refused="The token needs the scope `api`, and a role that may comment on the merge request.",
)


class MergeRequest(Thread):
    def __init__(self, api: Api, project: str, number: int) -> None:
        super().__init__(f"!{number}")
        self._api, self._notes = api, f"/projects/{quote(project, safe='')}/merge_requests/{number}/notes"

    def publish(self, key: str, text: str, *, create: bool) -> str:
        # GitLab carries out a line such as `/merge`, with the token's rights.
        return super().publish(key, re.sub(r"(?m)^/", " /", text), create=create)

    def comments(self) -> Iterator[object]:
        return self._api.items(f"{self._notes}?order_by=created_at&sort=asc")

    def is_by_token(self, comment: object) -> bool:
        return not field(comment, "system") and field(comment, "author", "id") == self._user_id

    def post(self, body: str) -> object:
        return self._api.call("POST", self._notes, {"body": body})

    def edit(self, comment_id: int, body: str) -> None:
        self._api.call("PUT", f"{self._notes}/{comment_id}", {"body": body})

    def delete(self, comment_id: int) -> None:
        self._api.call("DELETE", f"{self._notes}/{comment_id}")

    @cached_property
    def _user_id(self) -> int:
        user_id = field(self._api.call("GET", "/user"), "id")
        if not isinstance(user_id, int):
            raise ApiError(f"the answer to GET /user names no user. Check {GITLAB.url_variable}.")
        return user_id
