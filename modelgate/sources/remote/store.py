"""What a kind of store provides, and how its failures are worded and retried."""

import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from modelgate.core import display, limits
from modelgate.core.errors import RemoteError
from modelgate.sources import urls

T = TypeVar("T")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 10.0
AGAIN = "Check the network and the address, and run modelgate again."


class Entry(NamedTuple):
    # None for a folder.
    size: int | None
    digests: Mapping[str, str] = {}
    # What holds the run to this version of the file.
    pin: str | None = None
    # Its first bytes, if they came with the answer.
    head: bytes = b""


FOLDER = Entry(None)


class RefusalError(Exception):
    def __init__(self, cause: str, remedy: str = AGAIN, *, status: int = 0, pause: float | None = None) -> None:
        """With a `pause`, it is worth asking again after at least so many seconds."""
        self.cause, self.remedy, self.status, self.pause = cause, remedy, status, pause


class AbsentError(RemoteError):
    """Nothing is there, or nothing that this user may know of."""

    is_forbidden = False


def changed() -> RefusalError:
    return RefusalError("it changed while it was read", "Run modelgate again once the release is complete.")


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
        return RefusalError(
            "it is rate-limited (HTTP 429)", f"Wait, and run modelgate again. {credentials}", pause=pause
        )
    return RefusalError(f"the server answered HTTP {status}", pause=pause if status >= 500 or status == 408 else None)


def by_etag(url: str, etag: str | None) -> dict[str, str]:
    """Most ETags only tell the versions at one address apart. Those of object stores come from the content."""
    tag = (etag or "").strip('"').lower()
    if re.fullmatch(r"[0-9a-f]{64}|[0-9a-f]{32}", tag):
        return {"sha256" if len(tag) == 64 else "md5": tag}
    return {"version": tag if re.fullmatch(r"[0-9a-f]{32}-\d+|[0-9a-f]{40}", tag) else f"{url} {tag}"} if tag else {}


class Store(ABC):
    """One host, bucket or repository. Its methods may raise whatever their library does."""

    @abstractmethod
    def list(self, folder: str) -> Mapping[str, Entry | None]:
        """Returns what is in a folder, by name. None stands for what has to be asked for with `look`."""

    @abstractmethod
    def look(self, url: str) -> Entry: ...

    @abstractmethod
    def read(self, url: str, entry: Entry, start: int, end: int) -> bytes: ...

    def explain(self, error: Exception) -> RefusalError | None:
        return None

    def ask(self, url: str, work: Callable[[], T]) -> T:
        """Raises RemoteError once it has tried enough."""
        for attempt in range(1, limits.ATTEMPTS + 1):
            try:
                return work()
            except Exception as error:
                refusal = error if isinstance(error, RefusalError) else self.explain(error) or _of_network(error)
            if refusal.pause is None or attempt == limits.ATTEMPTS:
                break
            time.sleep(min(max(refusal.pause, _FIRST_PAUSE_SECONDS * attempt), _LONGEST_PAUSE_SECONDS))
        if not refusal.status:
            raise RemoteError(url, refusal.cause + f", in {attempt} attempts" * (attempt > 1), refusal.remedy)
        absent = AbsentError(url, refusal.cause, refusal.remedy)
        absent.is_forbidden = refusal.status == 403
        raise absent


def _of_network(error: BaseException) -> RefusalError:
    """Each backend has its own classes for these, and wraps one in another."""
    chain: list[BaseException] = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    kinds = " ".join(kind.__name__ for each in chain for kind in type(each).__mro__)
    if "Timeout" in kinds:
        return RefusalError(f"the reply stalled for {limits.STALL_SECONDS:g} s", pause=0)
    if "Cert" in kinds:
        return RefusalError("its certificate cannot be verified", "Name its authority's file in SSL_CERT_FILE.")
    if re.search("Payload|Incomplete", kinds):
        return RefusalError("the reply was cut short", pause=0)
    if re.search("Disconnected|Reset|ConnectionClosed|RemoteProtocol", kinds):
        return RefusalError("the connection was dropped", pause=0)
    if re.search("Connect|gaierror", kinds):
        return RefusalError("no connection could be made", pause=0)
    # Its text may hold the address in full, or a part of it.
    text = display.shorten(urls.without_secrets(str(error)).partition("?")[0], 200)
    return RefusalError(f"it cannot be read ({type(error).__name__}{f': {text}' * ('Invalid' not in kinds)})")
