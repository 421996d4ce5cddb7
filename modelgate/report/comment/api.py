"""A client for a code host's REST API, with pages, redirects and retries, which sends the token to one origin only."""

import contextlib
import io
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from modelgate.core.display import shorten
from modelgate.core.errors import ModelgateError
from modelgate.core.retrying import retry
from modelgate.core.version import VERSION

ATTEMPTS = 4
_LONGEST_WAIT = 300
# The time limits for one request from start to end, and for all requests with their waits.
_REQUEST_SECONDS, _EXCHANGE_SECONDS = 30, 600
_MOST_BYTES = 64 * 2**20
_MOST_REDIRECTS = 5
_MOST_PAGES = 1000
_TRANSIENT = (500, 502, 503, 504)


class Host(NamedTuple):
    """The ways in which one host's API differs from another's, and the wording of its errors."""

    name: str
    url_variable: str
    example_url: str
    token_variable: str
    token_header: str
    token_prefix: str
    headers: Mapping[str, str]
    # What the names of its `remaining` and `reset` headers start with.
    rate_limit_prefix: str
    # `pull request` or `merge request`.
    change: str
    if_not_found: str
    if_refused: str


class ApiError(ModelgateError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ForbiddenError(ApiError):
    """The token lacks the permission for a request."""


class UncertainError(ApiError):
    """No clear answer came: the request may have taken effect."""


class _DeclinedError(Exception):
    """The server answered with a status that is no success. The one argument is its response."""


def back_off(error: ApiError, attempt: int) -> float:
    """Returns the seconds to wait after a failed attempt, counted from 1. After the last, it raises the error."""
    if attempt == ATTEMPTS:
        raise error from None
    return float(2 ** (attempt - 1))


class Api:
    def __init__(self, host: Host, url: str, token: str, tell: Callable[[str], None]) -> None:
        if not re.fullmatch(r"[!-~]+", token):
            raise ModelgateError(
                f"{host.token_variable} holds characters that no token has. Set it to the token alone."
            )
        self.url, self._host, self._token, self._tell = url.rstrip("/"), host, token, tell
        self._check_url = f"Check {host.url_variable}"
        self._deadline = time.monotonic() + _EXCHANGE_SECONDS
        self._client = requests.Session()
        # The token is set as `auth`, so that a .netrc cannot take its place.
        self._client.auth = self._authorize
        self._client.headers.update({"User-Agent": f"modelgate/{VERSION}", **host.headers})
        try:
            self._origin = _origin(url)
        except ValueError as error:
            raise ModelgateError(
                f"cannot set up the connection to {host.name} ({error}). {self._check_url}."
            ) from error
        if self._origin[0] not in ("http", "https") or not self._origin[1]:
            raise ModelgateError(
                f"{host.url_variable} is not a web address. Set it to the API's, such as {host.example_url}."
            )

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers[self._host.token_header] = self._host.token_prefix + self._token
        return request

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, body: object = None) -> Any:
        """Sends a request and returns its JSON.

        A POST that may have taken effect is not repeated, and raises `UncertainError`.
        """
        return self._json(self._request(method, self.url + path, body, repeatable=method != "POST"))

    def query(self, url: str, body: object) -> Any:
        """Sends a POST that changes nothing, and so may be repeated."""
        return self._json(self._request("POST", url, body, repeatable=True))

    def items(self, path: str) -> Iterator[Any]:
        """Yields every item of a paginated list."""
        url, seen = f"{self.url}{path}{'&' if '?' in path else '?'}per_page=100", set[str]()
        while url not in seen and len(seen) < _MOST_PAGES:
            seen.add(url)
            response = self._request("GET", url, None, repeatable=True)
            page = self._json(response)
            if not isinstance(page, list):
                raise ApiError(f"the answer to GET {path} is not a list. {self._check_url}.")
            yield from page
            if "next" not in response.links:
                return
            url = self._follow(response, response.links["next"]["url"])
        raise ApiError(f"the pages of GET {path} do not end. {self._check_url}.")

    def _request(self, method: str, url: str, body: object, repeatable: bool) -> requests.Response:
        def send() -> requests.Response:
            response = self._send(method, url, body)
            if not 200 <= response.status_code < 300:
                raise _DeclinedError(response)
            return response

        def pause_after(error: Exception, attempt: int) -> float:
            if isinstance(error, _DeclinedError):
                return self._rate_limit_pause(error.args[0], attempt)
            if repeatable and isinstance(error, UncertainError):
                return back_off(error, attempt)
            raise error

        return retry(send, Exception, pause_after)

    def _send(self, method: str, url: str, body: object) -> requests.Response:
        # Redirects are followed here, because a client that follows them turns a POST into a GET.
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                response = self._in_time(method, url, body)
            except (OSError, ValueError, HTTPError) as error:
                cause = self._redacted(str(error) or type(error).__name__)
                remedy = f"{self._check_url}, the network, and any proxy and certificate variables, then run it again."
                raise UncertainError(f"no answer from {self._origin[1]} ({cause}). {remedy}") from None
            if response.status_code in _TRANSIENT:
                raise UncertainError(f"{self._describe(response)}. Run it again later.", response.status_code)
            if not response.is_redirect:
                return response
            url = self._follow(response, response.headers["location"])
        raise ApiError(f"{self._describe(response)}, too many times. {self._check_url}.")

    def _in_time(self, method: str, url: str, body: object) -> requests.Response:
        """Sends a request with a deadline.

        The client's timeout is for each byte, so a server that trickles bytes is waited for on another thread.
        """
        seconds = min(_REQUEST_SECONDS, self._deadline - time.monotonic())
        if seconds <= 0:
            raise ApiError(
                f"the exchange with {self._host.name} did not end in {_EXCHANGE_SECONDS} s. Run it again later."
            )
        outcome: SimpleQueue[requests.Response | Exception] = SimpleQueue()

        def receive() -> None:
            try:
                options: dict[str, Any] = {"timeout": seconds, "allow_redirects": False, "stream": True}
                response = self._client.request(method, url, json=body, **options)
                content = b"" if response.is_redirect else response.raw.read(_MOST_BYTES + 1, decode_content=True)
                if len(content) > _MOST_BYTES:
                    raise ApiError(f"the answer to {self._name(response)} is too large. {self._check_url}.")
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

    def _rate_limit_pause(self, response: requests.Response, attempt: int) -> int:
        """Returns the seconds to wait for a rate limit. Raises ApiError for any other refusal, or too long a wait."""
        host, status, what = self._host, response.status_code, self._describe(response)
        seconds = _rate_limit_wait(response, attempt, host.rate_limit_prefix)
        if seconds is None and status == 403:
            raise ForbiddenError(f"{what}. {host.if_refused}", status)
        if seconds is None:
            remedies = {401: f"Check that {host.token_variable} is valid and has not expired.", 404: host.if_not_found}
            raise ApiError(f"{what}. {remedies.get(status, f'Check the {host.change}, then run it again.')}", status)
        if seconds > min(_LONGEST_WAIT, self._deadline - time.monotonic()) or attempt == ATTEMPTS:
            raise ApiError(f"{what}. The token is rate limited: run it again in {seconds:,} s or more.", 429)
        self._tell(f"{self._host.name}'s rate limit is reached; waiting {seconds} s")
        return seconds

    def _follow(self, response: requests.Response, target: str) -> str:
        with contextlib.suppress(ValueError):
            url = urljoin(response.url, target)
            if _origin(url) == self._origin:
                return url
        raise ApiError(
            f"the answer to {self._name(response)} points to another origin, where the token must not go. "
            f"Set {self._host.url_variable} to the address that serves the API."
        )

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json() if response.content else None
        except RecursionError:
            raise ApiError(f"the answer to {self._name(response)} is nested too deeply. {self._check_url}.") from None
        except ValueError:
            raise ApiError(f"the answer to {self._name(response)} is not JSON. {self._check_url}.") from None

    def _name(self, response: requests.Response) -> str:
        return self._redacted(f"{response.request.method} {urlsplit(response.url).path}")

    def _describe(self, response: requests.Response) -> str:
        message = shorten(self._redacted(_message(response)), 200).rstrip(".")
        return f"{self._host.name} answered {self._name(response)} with {response.status_code} ({message})"

    def _redacted(self, text: str) -> str:
        """Returns the text with the token masked, since a proxy's error can quote the request's headers."""
        return text.replace(self._token, "***")


def _origin(url: str) -> tuple[str, str | None, int | None]:
    """Returns a URL's scheme, host and port, parsed as the HTTP client will: another parser could see another host."""
    parts = parse_url(url)
    return parts.scheme or "", parts.host, parts.port or {"http": 80, "https": 443}.get(parts.scheme or "")


def _message(response: requests.Response) -> str:
    try:
        answer = response.json()
        # GitLab names a missing scope under `error`.
        return str(answer["message" if "message" in answer else "error"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return response.reason


def _rate_limit_wait(response: requests.Response, attempt: int, prefix: str) -> int | None:
    """Returns the seconds that a response says to wait, or None if it is not about a rate limit."""
    if response.status_code not in (403, 429):
        return None
    after, reset = (response.headers.get(name, "") for name in ("retry-after", f"{prefix}reset"))
    if after.isdecimal():
        return int(after[:12])
    if response.headers.get(f"{prefix}remaining") == "0" and reset.isdecimal():
        return max(int(reset[:12]) - int(time.time()), 0) + 1
    if response.status_code == 429 or "secondary rate limit" in _message(response).lower():
        return 60 << attempt - 1
    return None
