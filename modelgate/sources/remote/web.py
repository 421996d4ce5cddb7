"""The store for `http://` and `https://`."""

import re
import string
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

import aiohttp
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

from modelgate.core import limits
from modelgate.sources import urls
from modelgate.sources.paths import parent, relative
from modelgate.sources.remote.file import BLOCK_BYTES
from modelgate.sources.remote.store import (
    FOLDER,
    RefusalError,
    RemoteEntry,
    Store,
    by_etag,
    by_status,
    changed,
    ignores_ranges,
)
from modelgate.sources.session import Secrets, Session

# A reply that is slower than this has as good as stalled.
_LEAST_BYTES_A_SECOND = 20_000
# The Hub gives a file's SHA-256 in this header of its redirect. The ETag of its CDN is another kind of hash.
_LINKED_ETAG = "X-Linked-Etag"


class _FolderError(Exception):
    """The address leads to a folder's page."""


class Web(Store):
    credentials = "Check that its signature has not expired, or give a login in the URL or in .netrc."

    def __init__(self, session: Session) -> None:
        self._session = session
        # By the path and query that was asked for.
        self._linked_etags: dict[str, str] = {}
        self._headers = {"Accept-Encoding": "identity"}
        waits = aiohttp.ClientTimeout(sock_connect=limits.STALL_SECONDS, sock_read=limits.STALL_SECONDS)
        client = {"trust_env": True, "auto_decompress": False, "raise_for_status": self._require_success}
        # A signature covers the very spelling of the address that a redirect gives.
        client |= {"requote_redirect_url": False, "middlewares": (self._send,)}
        self._files = HTTPFileSystem(
            simple_links=False,
            encoded=True,
            client_kwargs=client | {"timeout": waits, "headers": self._headers},
            skip_instance_cache=True,
        )

    async def _send(self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        # Some servers redirect to an address with a blank or an accent in it, which no request can hold.
        request.url = URL(quote(str(request.url), string.punctuation, errors="surrogateescape"), encoded=True)
        request.headers.update(self.headers_for(request.url))
        reply = await send(request)
        if _LINKED_ETAG in reply.headers:
            self._linked_etags[request.url.path_qs] = reply.headers[_LINKED_ETAG]
        return reply

    def headers_for(self, address: URL) -> Mapping[str, str]:
        """Returns the headers that go to one address alone. They replace a login from .netrc."""
        return {}

    def address(self, url: str) -> str:
        """Returns the URL to request, with its secrets put back.

        A query also goes to the files beside its own, as a folder's signature must, and a login goes to the whole host.
        """
        (root, inner), known = urls.split(url), self._session.secrets
        beside = (own for name, own in known.items() if own.query and relative(url, parent(name)))
        secrets = known.get(url) or next(beside, Secrets())._replace(path="")
        login = next((own.login for name, own in known.items() if own.login and relative(name, root)), None)
        scheme, _, host = root.partition("#")[0].partition("://")
        return f"{scheme}://{f'{login}@' if login else ''}{host}{secrets.path or quote(f'/{inner}')}{secrets.query}"

    def list(self, folder: str) -> Mapping[str, RemoteEntry | None]:
        start = self.address(folder).partition("?")[0].rstrip("/") + "/"
        page = self._files.ls(start, detail=False, timeout=_seconds(0))
        links = (unquote(link.removeprefix(start).removeprefix("./")) for link in page)
        named = (match for link in links if (match := re.fullmatch(r"([^/?#:]+)(/?)", link)) and match[1].strip("."))
        return {match[1]: FOLDER if match[2] else None for match in named}

    def look(self, url: str) -> RemoteEntry:
        """Returns a file's size, version and first bytes, from one request."""
        try:
            head, size, headers = self._get(url, 0, BLOCK_BYTES)
        except _FolderError:
            return FOLDER
        etag = headers.get("ETag")
        linked = by_etag(url, self._linked_etags.get(URL(self.address(url), encoded=True).path_qs))
        likely = by_etag(url, None if (etag or "").startswith("W/") else etag)
        digests = linked if "sha256" in linked else {}
        return RemoteEntry(size, digests, etag or headers.get("Last-Modified"), head, likely)

    def read(self, url: str, entry: RemoteEntry, start: int, end: int) -> bytes:
        content, size, headers = self._get(url, start, end)
        if size != entry.size or (entry.pin and entry.pin != (headers.get("ETag") or headers.get("Last-Modified"))):
            raise changed()
        return content

    def _get(self, url: str, start: int, end: int) -> tuple[bytes, int, Any]:
        replies: list[tuple[int, Any]] = []

        async def before_the_body(reply: aiohttp.ClientResponse) -> None:
            # An empty file has no range to give.
            if reply.status == 416 and not start and reply.headers.get("Content-Range", "").endswith("/0"):
                raise FileExistsError
            await self._require_success(reply)
            try:
                replies.append((_whole_size(reply, start, end), reply.headers))
            except Exception:
                reply.close()
                raise

        try:
            options = {"headers": self._headers, "raise_for_status": before_the_body, "timeout": _seconds(end - start)}
            content: bytes = self._files.cat_file(self.address(url), start, end, **options)
        except FileExistsError:
            return b"", 0, {}
        size, headers = replies[0]
        if len(content) != min(end, size) - start:
            raise RefusalError("the reply was cut short", pause=0)
        return content, size, headers

    async def _require_success(self, reply: aiohttp.ClientResponse) -> None:
        if reply.status >= 400:
            reply.close()
            raise self.refusal(reply.status, reply.headers)

    def refusal(self, status: int, headers: Mapping[str, str]) -> RefusalError:
        return by_status(status, self.credentials, headers.get("Retry-After", ""))


def _seconds(size: int) -> float:
    return 2 * limits.STALL_SECONDS + size / _LEAST_BYTES_A_SECOND


def _whole_size(reply: aiohttp.ClientResponse, start: int, end: int) -> int:
    """Returns the file's size from a reply to a range request.

    Any reply but the requested range is refused, since its body may be the whole model.
    """
    if reply.url.path.endswith("/"):
        raise _FolderError
    if reply.headers.get("Content-Encoding", "identity") != "identity":
        raise ignores_ranges("the server compresses it, so its ranges are not the file's")
    length = reply.content_length
    if reply.status == 206:
        given = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", reply.headers.get("Content-Range", ""))
        if given and int(given[1]) == start and int(given[2]) < end and (length or 0) <= end - start:
            return int(given[3])
        raise ignores_ranges("the server sent another range than was asked for")
    if not start and length is not None and length <= end:
        return length
    if reply.content_type == "text/html":
        raise RefusalError("this is a web page, not a model", "Name the raw file; end a folder's address with `/`.")
    raise ignores_ranges()
