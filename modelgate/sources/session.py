"""What one run may download, and what it remembers of each store. All its trees share it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from modelgate.core import display, limits, progress
from modelgate.core.errors import ModelgateError, NotFetchedError
from modelgate.sources import urls

T = TypeVar("T")
_WEB = rf"(?s)(https?://)(?:({urls.LOGIN}|[^/?#]*)@)?([^/?#]*)([^?#]*)(\?[^#]*)?.*"
# How each store's own tools name one version of an object.
_VERSION = r"s3://.*[?&](?i:version_?id)=([^&#]+).*|gs://.*(?:[?&]generation=|#)(\d+)(?:&.*)?"


class Secrets(NamedTuple):
    """The parts of a URL that no output may show."""

    login: str = ""
    query: str = ""
    # The path as it was typed, since a signature covers that very spelling.
    path: str = ""


class Session:
    def __init__(self, fetch: bool = False, most_bytes: int | None = None, allowed: Sequence[str] = ()) -> None:
        self.fetch, self._most = fetch, limits.DOWNLOAD_BYTES if most_bytes is None else most_bytes
        self._allowed, self._spent = allowed, 0
        self.secrets: dict[str, Secrets] = {}
        self._shared: dict[object, Any] = {}

    def shared(self, make: Callable[[Session], T]) -> T:
        """Returns the object that `make` builds, which is built once and shared by all trees of this run."""
        if make not in self._shared:
            self._shared[make] = make(self)
        made: T = self._shared[make]
        return made

    @property
    def room(self) -> int:
        return self._most - self._spent

    def admit(self, url: str) -> str:
        """Registers a URL that the user gave, and returns it without its login and query, which are kept here."""
        from urllib.parse import quote, unquote

        if version := re.fullmatch(_VERSION, url):
            root, key = urls.split(re.sub(r"#\d+$", "", urls.without_secrets(url)))
            # The version joins the root, so that two versions of an object are two paths.
            path = f"{root}#{quote(unquote(version[1] or version[2]), safe='')}/{key}"
            self.secrets[path] = Secrets()
            return path
        if url.startswith("hf:") and "?" in url:
            raise ModelgateError(
                f"{urls.without_secrets(url)}: it takes no query. Name a revision as in hf://ORG/NAME@REV."
            )
        if not (web := re.fullmatch(_WEB, url)):
            return urls.tidy(urls.without_secrets(url) if "?" in url or re.match("[^/]*//[^/]*:[^/]*@", url) else url)
        scheme, login, host, path, query = (group or "" for group in web.groups())
        given = Secrets(login, query, path if query else "")
        # Two versions may differ in nothing but their query.
        names = (
            urls.tidy(f"{scheme}{host}{f'#{n}' * (n > 1)}{unquote(path)}") for n in range(1, len(self.secrets) + 2)
        )
        return next(name for name in names if self.secrets.setdefault(name, given) == given)

    def allows(self, url: str) -> bool:
        """True if a config may name this URL."""
        prefixes = (
            prefix if prefix in urls.SCHEMES else Session().admit(prefix)
            for prefix in filter(urls.is_url, self._allowed)
        )
        return any(
            url == prefix
            or url.startswith(
                prefix if prefix in urls.SCHEMES else (f"{prefix}/", *[f"{prefix}@"] * prefix.startswith("hf:"))
            )
            for prefix in prefixes
        )

    def spend(self, path: str, size: int, what: str = "") -> None:
        """Announces a download, and counts it towards the cap. Raises NotFetchedError if it would go over."""
        if size > self.room:
            spent = f", after {display.size(self._spent)}" if self._spent else ""
            cause = f"a download of {display.size(size)}{spent} is over the cap of {display.size(self._most)}"
            raise NotFetchedError(path, cause, "Raise it with `--max-download SIZE`.")
        self._spent += size
        progress.announce(f"{what or 'downloading'} {display.size(size)} for {path}")


_CURRENT: ContextVar[Session | None] = ContextVar("session", default=None)


def current() -> Session:
    return _CURRENT.get() or Session()


@contextmanager
def begun(fetch: bool = False, most_bytes: int | None = None, allowed: Sequence[str] = ()) -> Iterator[None]:
    token = _CURRENT.set(Session(fetch, most_bytes, allowed))
    try:
        yield
    finally:
        _CURRENT.reset(token)
