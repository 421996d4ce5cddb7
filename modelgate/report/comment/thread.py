"""This module keeps one comment for each key in a thread, on any host."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from urllib.parse import quote

from modelgate.core.retrying import retry
from modelgate.gate.ci.github_event import field
from modelgate.report.comment.api import ApiError, UncertainError, back_off


def marker(key: str) -> str:
    """Returns the hidden HTML comment that starts a posted comment. No key can close it, and no two keys share one."""
    quoted = quote(key, errors="backslashreplace")
    return f"<!-- modelgate: {quoted if len(quoted) <= 200 else hashlib.sha256(quoted.encode()).hexdigest()} -->"


class Thread(ABC):
    """The comments of a pull request or a merge request. Each is the host's JSON, with an `id` and a `body`."""

    def __init__(self, name: str) -> None:
        self._name = name

    @abstractmethod
    def comments(self) -> Iterator[object]:
        """Yields all the thread's comments, oldest first."""

    @abstractmethod
    def is_by_token(self, comment: object) -> bool: ...

    @abstractmethod
    def post(self, body: str) -> object: ...

    @abstractmethod
    def edit(self, comment_id: int, body: str) -> None: ...

    @abstractmethod
    def delete(self, comment_id: int) -> None: ...

    def publish(self, key: str, text: str, *, create: bool) -> str:
        """Creates or updates the comment, and returns which was done."""
        return retry(
            lambda: self._publish(marker(key), text, create),
            _LookAgainError,
            lambda error, attempt: back_off(error.args[0], attempt),
        )

    def _publish(self, first_line: str, text: str, create: bool) -> str:
        body = f"{first_line}\n{text}"
        own = [comment for comment in self.comments() if self._is_own(comment, first_line)]
        if not own and not create:
            return f"no model changed and nothing failed, so {self._name} gets no comment"
        try:
            if not own:
                return f"posted the comment on {self._name}{_link(self.post(body))}"
            first, *repeats = own
            same = field(first, "body").replace("\r\n", "\n").strip() == body.strip()
            if not same:
                self.edit(field(first, "id"), body)
            # Parallel runs can each have posted one, and the others would keep an old verdict.
            for repeat in repeats:
                self.delete(field(repeat, "id"))
        except ApiError as error:
            # The comment may have been deleted since it was listed, or have been posted despite the error.
            if error.status == 404 if own else isinstance(error, UncertainError):
                raise _LookAgainError(error) from None
            raise
        done = f"the comment on {self._name} is up to date" if same else f"updated the comment on {self._name}"
        return done + _link(first)

    def _is_own(self, comment: object, first_line: str) -> bool:
        """True if a comment has our marker and was written by our account.

        Anyone can paste the marker, and a token that may write can overwrite what they wrote.
        """
        body = field(comment, "body")
        marked = isinstance(body, str) and re.match(rf"{re.escape(first_line)}\r?(\n|$)", body)
        return bool(marked) and isinstance(field(comment, "id"), int) and self.is_by_token(comment)


class _LookAgainError(Exception):
    """The comments must be listed again. The one argument is the error to raise if no attempt is left."""


def _link(comment: object) -> str:
    url = field(comment, "html_url")
    return f": {url}" if url else ""
