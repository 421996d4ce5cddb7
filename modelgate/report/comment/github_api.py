"""GitHub's REST API: pages, redirects and retries, with the token kept to one origin."""

import contextlib
import io
import re
import threading
import time
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from modelgate.core.display import shorten
from modelgate.core.errors import ModelgateError
from modelgate.core.version import VERSION

ATTEMPTS = 4
_LONGEST_WAIT = 300
# For one request from start to end, and for all of them with their waits.
_REQUEST_SECONDS, _EXCHANGE_SECONDS = 30, 600
_MOST_BYTES = 64 * 2**20
_MOST_REDIRECTS = 5
_MOST_PAGES = 1000
_TRANSIENT = (500, 502, 503, 504)
_REMEDIES = {
    401: "Check that GITHUB_TOKEN is valid and has not expired.",
    404: "Check GITHUB_REPOSITORY and the pull request's number, and that the token can see the repository.",
}


class ApiError(ModelgateError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RefusedError(ApiError):
    """The token may not do this."""


class UncertainError(ApiError):
    """No clear answer came: the request may have taken effect."""


def back_off(attempt: int) -> None:
    time.sleep(2**attempt)


class Api:
    def __init__(self, url: str, token: str, tell: Callable[[str], None]) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise ModelgateError("GITHUB_TOKEN holds characters that no token has. Set it to the token alone.")
        self._url, self._token, self._tell = url.rstrip("/"), token, tell
        self._deadline = time.monotonic() + _EXCHANGE_SECONDS
        self._client = requests.Session()
        # As `auth`, so that a .netrc cannot take its place.
        self._client.auth = self._authorize
        self._client.headers.update(
            {
                "Accept": "application/vnd.github+json",
                "User-Agent": f"modelgate/{VERSION}",
                "X-GitHub-Api-Version": "2022-11-28",
            }
        )
        try:
            self._origin = _origin(url)
        except ValueError as error:
            raise ModelgateError(f"cannot set up the connection to GitHub ({error}). Check GITHUB_API_URL.") from error
        if self._origin[0] not in ("http", "https") or not self._origin[1]:
            raise ModelgateError(
                "GITHUB_API_URL is not a web address. Set it to the API's, such as https://HOST/api/v3."
            )

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """A POST that may have taken effect is not repeated: it raises `UncertainError`."""
        return self._json(self._request(method, self._url + path, body, repeatable=method != "POST"))

    def query(self, graphql: str) -> Any:
        # On Enterprise Server, it is /api/graphql beside /api/v3.
        url = f"{self._url.removesuffix('/v3')}/graphql"
        return self._json(self._request("POST", url, {"query": graphql}, repeatable=True))

    def items(self, path: str) -> Iterator[Any]:
        """Yields all of a list, through every page."""
        url, seen = f"{self._url}{path}{'&' if '?' in path else '?'}per_page=100", set[str]()
        while url not in seen and len(seen) < _MOST_PAGES:
            seen.add(url)
            response = self._request("GET", url, None, repeatable=True)
            page = self._json(response)
            if not isinstance(page, list):
                raise ApiError(f"the answer to GET {path} is not a list. Check GITHUB_API_URL.")
            yield from page
            if "next" not in response.links:
                return
            url = self._follow(response, response.links["next"]["url"])
        raise ApiError(f"the pages of GET {path} do not end. Check GITHUB_API_URL.")

    def _request(self, method: str, url: str, body: object, repeatable: bool) -> requests.Response:
        attempt = 0
        while True:
            try:
                response = self._send(method, url, body)
            except UncertainError:
                if not repeatable or attempt == ATTEMPTS - 1:
                    raise
                back_off(attempt)
            else:
                if 200 <= response.status_code < 300:
                    return response
                self._wait_or_raise(response, attempt)
            attempt += 1

    def _send(self, method: str, url: str, body: object) -> requests.Response:
        # By hand: a client that follows redirects turns a POST into a GET.
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                response = self._in_time(method, url, body)
            except (OSError, ValueError, HTTPError) as error:
                cause = self._redacted(str(error) or type(error).__name__)
                remedy = (
                    "Check GITHUB_API_URL, the network, and any proxy and certificate variables, then run it again."
                )
                raise UncertainError(f"no answer from {self._origin[1]} ({cause}). {remedy}") from None
            if response.status_code in _TRANSIENT:
                raise UncertainError(f"{self._describe(response)}. Run it again later.", response.status_code)
            if not response.is_redirect:
                return response
            url = self._follow(response, response.headers["location"])
        raise ApiError(f"{self._describe(response)}, too many times. Check GITHUB_API_URL.")

    def _in_time(self, method: str, url: str, body: object) -> requests.Response:
        """The client's timeout is for each byte, so a server that trickles them is waited for on another thread."""
        seconds = min(_REQUEST_SECONDS, self._deadline - time.monotonic())
        if seconds <= 0:
            raise ApiError(f"the exchange with GitHub did not end in {_EXCHANGE_SECONDS} s. Run it again later.")
        outcome: SimpleQueue[requests.Response | Exception] = SimpleQueue()

        def receive() -> None:
            try:
                options: dict[str, Any] = {"timeout": seconds, "allow_redirects": False, "stream": True}
                response = self._client.request(method, url, json=body, **options)
                content = b"" if response.is_redirect else response.raw.read(_MOST_BYTES + 1, decode_content=True)
                if len(content) > _MOST_BYTES:
                    raise ApiError(f"the answer to {self._name(response)} is too large. Check GITHUB_API_URL.")
                response.raw = io.BytesIO(content)
                outcome.put(response)
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=receive, daemon=True).start()
        try:
            answer = outcome.get(timeout=seconds)
        except Empty:
            raise TimeoutError(f"it did not finish in {seconds:.0f} s") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _wait_or_raise(self, response: requests.Response, attempt: int) -> None:
        status, what, seconds = response.status_code, self._describe(response), _rate_limit_wait(response, attempt)
        if seconds is None and status == 403:
            raise RefusedError(what, status)
        if seconds is None:
            raise ApiError(f"{what}. {_REMEDIES.get(status, 'Check the pull request, then run it again.')}", status)
        if seconds > min(_LONGEST_WAIT, self._deadline - time.monotonic()) or attempt == ATTEMPTS - 1:
            raise ApiError(f"{what}. The token is rate limited: run it again in {seconds:,} s or more.", 429)
        self._tell(f"GitHub's rate limit is reached; waiting {seconds} s")
        time.sleep(seconds)

    def _follow(self, response: requests.Response, target: str) -> str:
        with contextlib.suppress(ValueError):
            url = urljoin(response.url, target)
            if _origin(url) == self._origin:
                return url
        raise ApiError(
            f"the answer to {self._name(response)} points to another origin, where the token must not go. "
            "Set GITHUB_API_URL to the address that serves the API."
        )

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json() if response.content else None
        except RecursionError:
            raise ApiError(
                f"the answer to {self._name(response)} is nested too deeply. Check GITHUB_API_URL."
            ) from None
        except ValueError:
            raise ApiError(f"the answer to {self._name(response)} is not JSON. Check GITHUB_API_URL.") from None

    def _name(self, response: requests.Response) -> str:
        return self._redacted(f"{response.request.method} {urlsplit(response.url).path}")

    def _describe(self, response: requests.Response) -> str:
        message = shorten(self._redacted(_message(response)), 200).rstrip(".")
        return f"GitHub answered {self._name(response)} with {response.status_code} ({message})"

    def _redacted(self, text: str) -> str:
        """A proxy's error can quote the request's headers."""
        return text.replace(self._token, "***")


def _origin(url: str) -> tuple[str, str | None, int | None]:
    """Parses it as the client will: another parser could see another host."""
    parts = parse_url(url)
    return parts.scheme or "", parts.host, parts.port or {"http": 80, "https": 443}.get(parts.scheme or "")


def _message(response: requests.Response) -> str:
    try:
        return str(response.json()["message"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return response.reason


def _rate_limit_wait(response: requests.Response, attempt: int) -> int | None:
    """Returns None if the answer is not about a rate limit."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    if after.isdecimal():
        return int(after[:12])
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset[:12]) - int(time.time()), 0) + 1
    if response.status_code == 429 or "secondary rate limit" in _message(response).lower():
        return 60 << attempt
    return None
