"""The stores for `s3://` and `gs://`."""

import base64
import inspect
import posixpath
from abc import abstractmethod
from collections.abc import Container, Mapping
from types import MethodType
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from modelgate.core import limits
from modelgate.sources import urls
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

if TYPE_CHECKING:
    import aiohttp

_RENEW = "Renew the credentials, as with `aws sso login` or a new AWS_SESSION_TOKEN."
# The errors whose HTTP status alone would point to the wrong remedy.
_S3_CAUSES = {
    **dict.fromkeys(("ExpiredToken", "TokenRefreshRequired"), ("the credentials have expired", _RENEW)),
    "InvalidToken": ("the session token is not valid", _RENEW),
    **dict.fromkeys(
        ("InvalidAccessKeyId", "SignatureDoesNotMatch"),
        ("the keys are not valid", "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and the endpoint."),
    ),
    **dict.fromkeys(
        ("PermanentRedirect", "AuthorizationHeaderMalformed"),
        ("the bucket is in another region", "Name it in AWS_DEFAULT_REGION."),
    ),
    "RequestTimeTooSkewed": ("this machine's clock is wrong", "Set it right."),
    "InvalidObjectState": ("it is archived", "Restore it from Glacier."),
}


class _Bucket(Store):
    """A bucket. The root `s3://bucket#VERSION` holds only the objects that were named at that version."""

    credentials: str
    _files: Any

    def __init__(self, root: str, named: Container[str]) -> None:
        self._version, self._named = unquote(root.partition("#")[2]), named

    def _key(self, url: str) -> str:
        """Returns the bucket's name and the object's, joined by a slash."""
        if self._version and url not in self._named:
            raise FileNotFoundError(url)
        root, inner = urls.split(url)
        return posixpath.join(root.partition("://")[2].partition("#")[0], inner).rstrip("/")

    def _info(self, key: str) -> Mapping[str, Any]:
        info: Mapping[str, Any] = self._files.info(key)
        return info

    @abstractmethod
    def _entry(self, info: Mapping[str, Any]) -> RemoteEntry: ...

    def list(self, folder: str) -> Mapping[str, RemoteEntry | None]:
        key = self._key(folder)
        # A console marks a folder with an empty object of its name.
        infos = (info for info in self._files.ls(key, detail=True) if info["name"].rstrip("/") != key)
        return {
            posixpath.basename(info["name"].rstrip("/")): self._entry(info) if info["type"] == "file" else FOLDER
            for info in infos
        }

    def look(self, url: str) -> RemoteEntry:
        info = self._info(self._key(url))
        return self._entry(info) if info["type"] == "file" else FOLDER

    def explain(self, error: Exception) -> RefusalError | None:
        status = 404 if isinstance(error, FileNotFoundError) else 403 if isinstance(error, PermissionError) else None
        return by_status(status, self.credentials) if status else None


class S3(_Bucket):
    credentials = "Check AWS_PROFILE or the AWS_ keys, the endpoint, and the rights to list and to read."

    def __init__(self, root: str, named: Container[str]) -> None:
        import fsspec

        super().__init__(root, named)
        stall = limits.STALL_SECONDS
        own = {"connect_timeout": stall, "read_timeout": stall, "retries": {"total_max_attempts": 1}}
        self._options = {"config_kwargs": own | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})}
        self._connect()

    def _connect(self, **more: bool) -> None:
        from s3fs import S3FileSystem

        self._files = S3FileSystem(skip_instance_cache=True, **self._options, **more)
        self._files.retries = 1

    def _info(self, key: str) -> Mapping[str, Any]:
        if not self._version:
            return super()._info(key)
        head = self._files.call_s3("head_object", **self._object(key))
        return {"type": "file", "name": key, "size": head["ContentLength"], "ETag": head.get("ETag")}

    def _object(self, key: str) -> dict[str, str]:
        """Returns the arguments that name an object in a request."""
        bucket, _, name = key.partition("/")
        return {
            "Bucket": bucket,
            "Key": name,
            **({"VersionId": self._version} if self._version else {}),
            **self._files.req_kw,
        }

    def _entry(self, info: Mapping[str, Any]) -> RemoteEntry:
        return RemoteEntry(info["size"], pin=info.get("ETag"), likely_digests=by_etag(info["name"], info.get("ETag")))

    def read(self, url: str, entry: RemoteEntry, start: int, end: int) -> bytes:
        from fsspec.asyn import sync

        async def get() -> bytes:
            pin = {"IfMatch": entry.pin} if entry.pin else {}
            request = {**self._object(self._key(url)), "Range": f"bytes={start}-{end - 1}", **pin}
            reply = await self._files._call_s3("get_object", **request)
            try:
                if entry.pin and reply.get("ETag", entry.pin) != entry.pin:
                    raise changed()
                if reply["ContentLength"] > end - start:
                    raise ignores_ranges()
                return bytes(await reply["Body"].read())
            finally:
                reply["Body"].close()

        return bytes(sync(self._files.loop, get))

    def explain(self, error: Exception) -> RefusalError | None:
        from botocore.exceptions import (
            ClientError,
            CredentialRetrievalError,
            NoCredentialsError,
            PartialCredentialsError,
            SSOError,
            TokenRetrievalError,
        )

        if isinstance(error, NoCredentialsError):
            # The bucket may be public.
            self._connect(anon=True)
            return RefusalError("there are no credentials", self.credentials, pause=0)
        if isinstance(error, SSOError | TokenRetrievalError | CredentialRetrievalError | PartialCredentialsError):
            return RefusalError(f"its credentials cannot be had ({type(error).__name__})", _RENEW)
        cause = next((raised for raised in (error, error.__cause__) if isinstance(raised, ClientError)), None)
        if cause and (status := cause.response.get("ResponseMetadata", {}).get("HTTPStatusCode")):
            code = cause.response.get("Error", {}).get("Code")
            if code in _S3_CAUSES:
                words, remedy = _S3_CAUSES[code]
                return RefusalError(f"{words} ({code})", remedy)
            if status == 400:
                # The answer to a HEAD has no body to name the cause in, and that is mostly the token.
                return RefusalError(f"the request is refused ({code})", f"{_RENEW} {self.credentials}")
            return by_status(429 if code == "SlowDown" else status, self.credentials)
        return super().explain(error)


class Google(_Bucket):
    credentials = "Set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`."

    def __init__(self, root: str, named: Container[str]) -> None:
        from gcsfs.core import GCSFileSystem

        super().__init__(root, named)
        session = {
            "headers": {"Accept-Encoding": "identity"},
            "auto_decompress": False,
            "raise_for_status": _require_range,
        }
        self._files = GCSFileSystem(
            skip_instance_cache=True, requests_timeout=4 * limits.STALL_SECONDS, session_kwargs=session
        )
        # gcsfs binds its six attempts as its class is made, so no setting changes them, and they would multiply ours.
        self._files._request = MethodType(inspect.unwrap(GCSFileSystem._request), self._files)

    def _info(self, key: str) -> Mapping[str, Any]:
        if not self._version:
            return super()._info(key)
        stored = self._files.call("GET", "b/{}/o/{}", *key.split("/", 1), generation=self._version, json_out=True)
        return {**stored, "type": "file", "name": key, "size": int(stored["size"])}

    def _entry(self, info: Mapping[str, Any]) -> RemoteEntry:
        generation = info.get("generation")
        if info.get("contentEncoding") == "gzip":
            return RemoteEntry(info["size"], pin=generation, is_gzipped=True)
        if md5 := info.get("md5Hash"):
            return RemoteEntry(info["size"], {"md5": base64.b64decode(md5).hex()}, generation)
        return RemoteEntry(info["size"], {"version": f"{info['name']} {generation}"} if generation else {}, generation)

    def read(self, url: str, entry: RemoteEntry, start: int, end: int) -> bytes:
        pin = (
            f"&generation={self._version}" if self._version else f"&ifGenerationMatch={entry.pin}" if entry.pin else ""
        )
        address = self._files.url(self._key(url)) + pin
        # Asked for in any other encoding, a gzip-encoded object comes unpacked and whole.
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "gzip" if entry.is_gzipped else "identity"}
        return bytes(self._files.call("GET", address, headers=headers)[1])

    def explain(self, error: Exception) -> RefusalError | None:
        if isinstance(status := getattr(error, "code", None), int):
            return by_status(status, self.credentials)
        # gcsfs gives these two no status.
        status = 412 if isinstance(error, FileExistsError) else 403 if type(error) is OSError else None
        return by_status(status, self.credentials) if status else super().explain(error)


async def _require_range(reply: "aiohttp.ClientResponse") -> None:
    """Refuses a reply that may be longer than the range that was asked for, before its body is read."""
    first, _, last = reply.request_info.headers.get("Range", "").removeprefix("bytes=").partition("-")
    length = reply.content_length
    if last and reply.status == 200 and (int(first) or length is None or length > int(last) + 1):
        reply.close()
        raise ignores_ranges()
