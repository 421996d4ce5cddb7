"""A stand-in for GitHub's API on a loopback port, under /api/v3 as on Enterprise Server."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

TOKEN = "ghs_made-up-for-tests"
REPOSITORY = "acme/speech"
BOT = "github-actions[bot]"
FORBIDDEN = 403, {"message": "Resource not accessible by integration"}, {}


class Request(NamedTuple):
    method: str
    path: str
    headers: object


class Fault(NamedTuple):
    method: str
    # 0 drops the connection.
    status: int
    body: object
    headers: dict
    takes_effect: bool


class GitHub:
    trickles = False

    def __init__(self, port):
        self.origin = f"http://127.0.0.1:{port}"
        self.url = f"{self.origin}/api/v3"
        self.login, self.can_write, self.has_graphql = BOT, True, True
        self.comments, self.pulls, self.requests, self.faults = [], [], [], []
        self._last_id = 0

    @property
    def environment(self):
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.origin,
            "GITHUB_REPOSITORY": REPOSITORY,
            "no_proxy": "127.0.0.1",
        }

    @property
    def writes(self):
        return [each.method for each in self.requests if each.method != "GET" and "graphql" not in each.path]

    def add(self, body, login, number=7):
        self._last_id += 1
        url = f"{self.origin}/{REPOSITORY}/pull/{number}#issuecomment-{self._last_id}"
        user = login and {"login": login}
        self.comments.append({"id": self._last_id, "body": body, "user": user, "html_url": url, "number": number})
        return self.comments[-1]

    def fail(self, method, status, body=None, headers=None, times=1, takes_effect=False):
        self.faults += [Fault(method, status, body or {"message": "Trouble"}, headers or {}, takes_effect)] * times

    def answer(self, request, body):
        self.requests.append(request)
        fault = next((fault for fault in self.faults if fault.method == request.method), None)
        if fault is None or "graphql" in request.path:
            return self._route(request, body)
        self.faults.remove(fault)
        if fault.takes_effect:
            self._route(request, body)
        return fault.status, fault.body, fault.headers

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
            return self._page(request, self.pulls)
        if request.method != "GET" and not self.can_write:
            return FORBIDDEN
        if len(body.get("body", "")) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        if match := re.fullmatch(r"issues/(\d+)/comments", path):
            if request.method == "POST":
                return 201, self.add(body["body"], self.login, int(match[1])), {}
            return self._page(request, [each for each in self.comments if each["number"] == int(match[1])])
        for comment in self.comments:
            if path == f"issues/comments/{comment['id']}" and request.method == "PATCH":
                comment["body"] = body["body"]
                return 200, comment, {}
            if path == f"issues/comments/{comment['id']}" and request.method == "DELETE":
                self.comments.remove(comment)
                return 204, None, {}
        return 404, {"message": "Not Found"}, {}

    def _page(self, request, items):
        url = urlsplit(request.path)
        query = parse_qs(url.query)
        size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
        link = {"Link": f'<{self.origin}{url.path}?per_page={size}&page={page + 1}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, answer, headers = self.server.github.answer(Request(self.command, self.path, self.headers), body)
        if not status:
            return
        content = answer if isinstance(answer, bytes) else b"" if answer is None else json.dumps(answer).encode()
        self.send_response(status)
        if self.server.github.trickles:
            # A header at a time, each sooner than any timeout for a read.
            with suppress(OSError):
                for _ in range(100):
                    self.send_header("X-More", "1")
                    self.flush_headers()
                    threading.Event().wait(0.02)
            return
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass


@contextmanager
def serve():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = GitHub(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.github
        finally:
            server.shutdown()
