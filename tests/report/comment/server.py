"""A loopback server for a stand-in of a code host's API, which notes the requests and can inject faults."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit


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


class Host:
    """A subclass has `_route(request, body)`, which returns the status, the answer and the headers."""

    trickles = False

    def __init__(self, port):
        self.origin = f"http://127.0.0.1:{port}"
        self.requests, self.faults = [], []

    @property
    def writes(self):
        return [each.method for each in self.requests if each.method != "GET" and "graphql" not in each.path]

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

    def _page(self, request, items, default_size):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        size, page = min(int(query.get("per_page", default_size)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.origin}{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        status, answer, headers = self.server.host.answer(Request(self.command, self.path, self.headers), body)
        if not status:
            return
        content = answer if isinstance(answer, bytes) else b"" if answer is None else json.dumps(answer).encode()
        self.send_response(status)
        if self.server.host.trickles:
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

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def log_message(self, *arguments):
        pass


@contextmanager
def serve(host):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.host = host(server.server_port)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.host
        finally:
            server.shutdown()
