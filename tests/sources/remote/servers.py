"""A web server on loopback that answers range requests, and goes wrong when told to."""

import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote


class Seen(NamedTuple):
    path: str
    headers: dict


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = Path(folder), f"http://127.0.0.1:{self.server_port}"
        self.seen, self.sizes = [], []
        self.delay, self.lists, self.etags = 0, False, True
        # Headers for each file, which replace its own.
        self.headers = {}
        # Given the handler, it returns the name of a fault, a status, a status with headers and maybe a body,
        # or None.
        self.fault = lambda request: None

    @property
    def sent(self):
        return sum(self.sizes)

    def handle_error(self, request, address):
        """A client may hang up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        server = self.server
        server.seen.append(Seen(self.path, dict(self.headers)))
        time.sleep(server.delay)
        fault, name = server.fault(self), unquote(self.path.partition("?")[0])
        file = server.folder / name.lstrip("/")
        if isinstance(fault, int | tuple):
            self._reply(*(fault if isinstance(fault, tuple) else (fault, {})))
        elif fault == "drop":
            self.close_connection = True
        elif file.is_file():
            self._file(file, fault)
        elif not (file.is_dir() and server.lists):
            self._reply(404, {})
        elif not name.endswith("/"):
            self._reply(301, {"Location": f"{quote(name)}/"})
        else:
            links = (f'<a href="{quote(each.name)}{"/" * each.is_dir()}">x</a>' for each in file.iterdir())
            self._reply(200, {"Content-Type": "text/html"}, "\n".join(links).encode())

    def _file(self, file, fault):
        status = file.stat()
        headers = {"ETag": f'"{status.st_mtime_ns:x}-{status.st_size:x}"'} if self.server.etags else {}
        headers |= self.server.headers
        asked = fault != "whole" and re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        start, end = (int(asked[1]), min(int(asked[2]) + 1, status.st_size)) if asked else (0, status.st_size)
        if asked and start >= end:
            return self._reply(416, {"Content-Range": f"bytes */{status.st_size}"})
        headers |= {"Content-Range": f"bytes {start}-{end - 1}/{status.st_size}"} if asked else {}
        with file.open("rb") as stream:
            stream.seek(start)
            body = stream.read(end - start)
        if fault not in ("short", "stall"):
            return self._reply(206 if asked else 200, headers, body)
        self._reply(206, headers, body[: len(body) // 2], len(body))
        self.close_connection = True
        # Until the client gives up.
        return fault == "stall" and self.rfile.read(1)

    def _reply(self, status, headers, body=b"", length=None):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": length or len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.server.sizes.append(len(body))
        with suppress(OSError):
            self.wfile.write(body)


@contextmanager
def serving(folder):
    with Server(folder) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
