"""A stand-in for GitHub's API on a loopback port, under /api/v3 as on Enterprise Server."""

import re
from urllib.parse import urlsplit

from tests.report.comment import server

TOKEN = "ghs_made-up-for-tests"
REPOSITORY = "acme/speech"
BOT = "github-actions[bot]"
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}


class GitHub(server.Host):
    def __init__(self, port):
        super().__init__(port)
        self.url = f"{self.origin}/api/v3"
        self.login, self.can_write, self.has_graphql = BOT, True, True
        self.comments, self.pulls = [], []
        self._last_id = 0

    @property
    def environment(self):
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.origin,
            "GITHUB_REPOSITORY": REPOSITORY,
            "no_proxy": "127.0.0.1",
        }

    def add(self, body, login, number=7):
        self._last_id += 1
        url = f"{self.origin}/{REPOSITORY}/pull/{number}#issuecomment-{self._last_id}"
        user = login and {"login": login}
        self.comments.append({"id": self._last_id, "body": body, "user": user, "html_url": url, "number": number})
        return self.comments[-1]

    def _route(self, request, body):
        path = urlsplit(request.path).path
        if not path.startswith("/api/"):
            return 404, {"message": "Not Found"}, {}
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if path == "/api/v3/user":
            return FORBIDDEN if self.login.endswith("[bot]") else (200, {"login": self.login}, {})
        if path == "/api/graphql" and self.has_graphql:
            return 200, {"data": {"viewer": {"login": self.login.removesuffix("[bot]")}}}, {}
        path = re.sub(rf"^/api/v3/(repos/{REPOSITORY}|repositories/1)/", "", path)
        if path == "pulls":
            return self._page(request, self.pulls, 30)
        if request.method != "GET" and not self.can_write:
            return FORBIDDEN
        if len(body.get("body", "")) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if match := re.fullmatch(r"issues/(\d+)/comments", path):
            if request.method == "POST":
                return 201, self.add(body["body"], self.login, int(match[1])), {}
            return self._page(request, [each for each in self.comments if each["number"] == int(match[1])], 30)
        for comment in self.comments:
            if path == f"issues/comments/{comment['id']}" and request.method == "PATCH":
                comment["body"] = body["body"]
                return 200, comment, {}
            if path == f"issues/comments/{comment['id']}" and request.method == "DELETE":
                self.comments.remove(comment)
                return 204, None, {}
        return 404, {"message": "Not Found"}, {}


def serve():
    return server.serve(GitHub)
