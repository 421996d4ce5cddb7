"""The store for `hf://`: a repository on the Hugging Face Hub, at one commit."""

import posixpath
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from huggingface_hub import HfApi, HfFileSystem
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import build_hf_headers, parse_ratelimit_headers  # type: ignore[attr-defined]
from yarl import URL

from modelgate.core import limits
from modelgate.sources import urls
from modelgate.sources.remote.store import FOLDER, RefusalError, RemoteEntry, by_status
from modelgate.sources.remote.web import Web
from modelgate.sources.session import Session


class Hub(Web):
    """A Hub repository. The Hub's library lists its files, and their bytes are read as from any web server."""

    credentials = "Set HF_TOKEN, or run `hf auth login`."

    def __init__(self, session: Session, root: str) -> None:
        super().__init__(session)
        self._repository, _, self._revision = root.removeprefix("hf://").partition("@")
        self._listing, self._signed = HfFileSystem(skip_instance_cache=True), build_hf_headers()

    def headers_for(self, address: URL) -> Mapping[str, str]:
        return self._signed if address.origin() == URL(self._listing.endpoint).origin() else {}

    @cached_property
    def _pinned(self) -> str:
        kind, _, rest = self._repository.partition("/")
        name, kind = (rest, kind[:-1]) if kind in ("datasets", "spaces") else (self._repository, "model")
        revision = unquote(self._revision) or None
        commit = HfApi().repo_info(name, revision=revision, repo_type=kind, timeout=limits.STALL_SECONDS).sha
        return f"{self._repository}@{commit}"

    def address(self, url: str) -> str:
        return str(self._listing.url(f"{self._pinned}/{urls.split(url)[1]}"))

    def list(self, folder: str) -> Mapping[str, RemoteEntry | None]:
        found: dict[str, RemoteEntry | None] = {}
        for info in self._listing.ls(f"{self._pinned}/{urls.split(folder)[1]}".rstrip("/")):
            assert isinstance(info, dict)
            found[posixpath.basename(info["name"])] = _entry(info) if info["type"] == "file" else FOLDER
        return found

    def look(self, url: str) -> RemoteEntry:
        # This method is only called for paths that no listing has.
        if self.list(url) and not urls.split(url)[1]:
            return FOLDER
        raise by_status(404, self.credentials)

    def refusal(self, status: int, headers: Mapping[str, str]) -> RefusalError:
        code = headers.get("X-Error-Code")
        if code == "GatedRepo":
            return RefusalError("the repository is gated", f"Ask for access on its page. {self.credentials}")
        if code == "RevisionNotFound":
            return RefusalError("the repository has no such revision", "Check what follows the `@`.")
        if code == "RepoNotFound":
            return RefusalError("the repository is not found, or is private", f"Check its name. {self.credentials}")
        if status == 429 and (limit := parse_ratelimit_headers(headers)) and not limit.remaining:
            # The Hub rounds the time down.
            return by_status(status, self.credentials, str(limit.reset_in_seconds + 1))
        return super().refusal(status, headers)

    def explain(self, error: Exception) -> RefusalError | None:
        for raised in (error, error.__cause__):
            if isinstance(raised, HfHubHTTPError):
                return self.refusal(raised.response.status_code, raised.response.headers)
        return by_status(404, self.credentials) if isinstance(error, FileNotFoundError) else None


def _entry(info: Mapping[str, Any]) -> RemoteEntry:
    return RemoteEntry(info["size"], {"sha256": info["lfs"]["sha256"]} if info.get("lfs") else {"git": info["blob_id"]})
