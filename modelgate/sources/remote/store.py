"""The interface of a remote store, and the code that words and retries its failures."""

import asyncio
import http.client
import re
import socket
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from modelgate.core import display, limits, progress
from modelgate.core.errors import RemoteError
from modelgate.core.retrying import retry
from modelgate.sources import urls

T = TypeVar("T")
_FIRST_PAUSE_SECONDS = 0.5
# A longer wait would look like a hang.
_SILENT_SECONDS = 2
AGAIN = "Check the network and the address, and run modelgate again."


class RemoteEntry(NamedTuple):
    # None for a folder.
    size: int | None
    digests: Mapping[str, str] = {}
    # The ETag or version that holds the run to this version of the file.
    pin: str | None = None
    # Its first bytes, if they came with the answer.
    head: bytes = b""
    # See `File.likely_digests`.
    likely_digests: Mapping[str, str] = {}
    # Whether the store keeps it gzip-encoded. It can then only be read whole, and `size` is of the encoded bytes.
    is_gzipped: bool = False


FOLDER = RemoteEntry(None)


class RefusalError(Exception):
    def __init__(self, cause: str, remedy: str = AGAIN, *, status: int = 0, pause: float | None = None) -> None:
        """Describes a failed request by its cause and remedy.

        With a `pause`, it is worth repeating after at least so many seconds.
        """
        self.cause, self.remedy, self.status, self.pause = cause, remedy, status, pause


class AbsentError(RemoteError):
    """Nothing is there, or nothing that this user may know of."""

    is_forbidden = False


def changed() -> RefusalError:
    return RefusalError("it changed while it was read", "Run modelgate again once the release is complete.")


def ignores_ranges(cause: str = "the server ignores range requests") -> RefusalError:
    return RefusalError(cause, "Serve it from a server that answers range requests, or download it and name the file.")


def by_status(status: int, credentials: str, retry_after: str = "") -> RefusalError:
    pause = float(retry_after) if re.fullmatch(r"\d{1,9}", retry_after) else 0.0
    if status in (404, 410):
        remedy = "Check the address. If it is a folder that its server does not list, name the model's file."
        return RefusalError(f"not found (HTTP {status})", remedy, status=404)
    if status in (401, 403):
        return RefusalError(f"access is forbidden (HTTP {status})", credentials, status=403)
    if status in (412, 416):
        return changed()
    if status == 429:
        wait = f"Wait {pause:,.0f} s" if pause else "Wait"
        return RefusalError(
            "it is rate-limited (HTTP 429)", f"{wait}, and run modelgate again. {credentials}", pause=pause
        )
    return RefusalError(f"the server answered HTTP {status}", pause=pause if status >= 500 or status == 408 else None)


def by_etag(url: str, etag: str | None) -> dict[str, str]:
    """Returns the digests that an ETag may stand for.

    Most ETags only tell the versions at one address apart, but those of object stores mostly come from the content.
    """
    tag = (etag or "").strip('"').lower()
    if re.fullmatch(r"[0-9a-f]{64}|[0-9a-f]{32}", tag):
        return {"sha256" if len(tag) == 64 else "md5": tag}
    return {"version": tag if re.fullmatch(r"[0-9a-f]{32}-\d+|[0-9a-f]{40}", tag) else f"{url} {tag}"} if tag else {}


class Store(ABC):
    """One host, bucket or repository. Its methods may raise whatever their library does."""

    @abstractmethod
    def list(self, folder: str) -> Mapping[str, RemoteEntry | None]:
        """Returns a folder's entries by name, with None for any whose size needs a request of its own."""

    @abstractmethod
    def look(self, url: str) -> RemoteEntry: ...

    @abstractmethod
    def read(self, url: str, entry: RemoteEntry, start: int, end: int) -> bytes: ...

    def explain(self, error: Exception) -> RefusalError | None:
        return None

    def ask(self, url: str, work: Callable[[], T]) -> T:
        """Calls `work` and returns its result, retrying where that may help.

        Raises RemoteError once it has tried enough.
        """
        pauses: list[float] = []

        def pause_after(error: Exception, attempt: int) -> float:
            refusal = error if isinstance(error, RefusalError) else self.explain(error) or _of_network(error)
            pauses.append(pause := max(refusal.pause or 0, _FIRST_PAUSE_SECONDS * attempt))
            if refusal.pause is not None and attempt < limits.ATTEMPTS and sum(pauses) <= limits.WAIT_SECONDS:
                if pause > _SILENT_SECONDS:
                    progress.announce(f"waiting {pause:,.0f} s for {url}: {refusal.cause}")
                return pause
            if not refusal.status:
                cause = refusal.cause + f", in {attempt} attempts" * (attempt > 1)
                raise RemoteError(url, cause, refusal.remedy) from None
            absent = AbsentError(url, refusal.cause, refusal.remedy)
            absent.is_forbidden = refusal.status == 403
            raise absent from None

        return retry(work, Exception, pause_after)


def _of_network(error: BaseException) -> RefusalError:
    """Returns the cause and remedy of a network failure, from the Python or aiohttp error under a backend's own."""
    # It is an extra, and a store was reached only if it is installed.
    import aiohttp

    chain: list[BaseException] = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    if any(isinstance(link, ssl.SSLCertVerificationError) for link in chain):
        return RefusalError("its certificate cannot be verified", "Name its authority's file in SSL_CERT_FILE.")
    causes = {
        (TimeoutError, asyncio.TimeoutError): f"the reply stalled for {limits.STALL_SECONDS:g} s",
        (aiohttp.ClientPayloadError, http.client.IncompleteRead): "the reply was cut short",
        (aiohttp.ServerDisconnectedError, ConnectionResetError): "the connection was dropped",
        (aiohttp.ClientConnectionError, ConnectionError, socket.gaierror): "no connection could be made",
    }
    for kinds, cause in causes.items():
        if any(isinstance(link, kinds) for link in chain):
            return RefusalError(cause, pause=0)
    # The text of an error about a bad address may hold the address, or a part of it.
    if isinstance(error, ValueError | http.client.InvalidURL):
        return RefusalError(f"it cannot be read ({type(error).__name__})")
    text = display.shorten(urls.without_secrets(str(error)).partition("?")[0], 200)
    return RefusalError(f"it cannot be read ({type(error).__name__}: {text})", pause=0)
