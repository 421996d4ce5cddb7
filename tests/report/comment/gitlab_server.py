"""A stand-in for GitLab's API, after its pages on notes, pagination and authentication."""

import re
from urllib.parse import parse_qsl, urlsplit

from tests.report.comment import server

TOKEN = "glpat-made-up-for-tests"
PROJECT_ID, PROJECT_PATH = "5", "acme/speech"
BOT_ID = 41


class GitLab(server.Host):
    def __init__(self, port):
        super().__init__(port)
        self.url = f"{self.origin}/api/v4"
        self.notes, self.quick_actions, self.scope, self._last_id = [], [], "api", 300

    @property
    def environment(self):
        """That of a merge request's pipeline, which runs in a fork."""
        return {
            "GITLAB_CI": "true",
            "GITLAB_TOKEN": TOKEN,
            "CI_API_V4_URL": self.url,
            "CI_PROJECT_ID": "6",
            "CI_MERGE_REQUEST_PROJECT_ID": PROJECT_ID,
            "CI_MERGE_REQUEST_IID": "7",
            "no_proxy": "127.0.0.1",
        }

    def add(self, body, author=BOT_ID, number=7, system=False):
        self._last_id += 1
        note = {"id": self._last_id, "body": body, "author": {"id": author}, "system": system, "noteable_iid": number}
        self.notes.append(note)
        return note

    def _route(self, request, body):
        url = urlsplit(request.path)
        if request.headers["PRIVATE-TOKEN"] != TOKEN:
            return 401, {"message": "401 Unauthorized"}, {}
        if url.path == "/api/v4/user":
            return 200, {"id": BOT_ID, "username": "project_5_bot"}, {}
        project = f"{PROJECT_ID}|{PROJECT_PATH.replace('/', '%2F')}"
        match = re.fullmatch(rf"/api/v4/projects/(?:{project})/merge_requests/(\d+)/notes(?:/(\d+))?", url.path)
        if not match:
            return 404, {"message": "404 Project Not Found"}, {}
        if request.method != "GET" and self.scope != "api":
            return 403, {"error": "insufficient_scope"}, {}
        notes = [note for note in self.notes if note["noteable_iid"] == int(match[1])]
        if match[2]:
            return self._change(request, next((note for note in notes if note["id"] == int(match[2])), None), body)
        if request.method == "POST":
            return 201, self.add(self._stored(body), number=int(match[1])), {}
        return self._page(request, notes if ("sort", "asc") in parse_qsl(url.query) else notes[::-1], 20)

    def _change(self, request, note, body):
        if note is None:
            return 404, {"message": "404 Not found"}, {}
        if request.method == "PUT":
            note["body"] = self._stored(body)
            return 200, note, {}
        if request.method == "DELETE":
            self.notes.remove(note)
            return 204, None, {}
        return 405, {"error": "405 Not Allowed"}, {}

    def _stored(self, body):
        self.quick_actions += re.findall(r"(?m)^/\w+", body["body"])
        return body["body"].replace("\r", "").rstrip()


def serve():
    return server.serve(GitLab)
