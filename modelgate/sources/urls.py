"""URLs as paths. A URL's root is its host, its bucket or its repository, and it has no query: see `Session.admit`."""

import posixpath
import re

SCHEMES = ("hf://", "s3://", "gs://", "https://", "http://")
_ROOT = r"hf://(?:(?:datasets|spaces)/)?[^/@]*(?:/[^/@]*)?(?:@(?:refs/(?:pr|convert)/)?[^/]*)?|[a-z0-9]+://[^/]*"
# A user and a password. One that was not escaped may hold any character, and then does not look like a port.
LOGIN = r"[^/\s:]*:(?:[^/\s]*|(?!\d+[/?#])[^@\n]{1,256}?[^/\s]*)"


def is_url(path: str) -> bool:
    return path.startswith(SCHEMES)


def split(url: str) -> tuple[str, str]:
    """Splits a URL into its host, bucket or repository, and the path under that. No `..` leads out of the first."""
    root = re.match(_ROOT, url)
    assert root
    return root[0].removesuffix("/"), posixpath.normpath(f"/{url[root.end() :].lstrip('/')}")[1:]


def tidy(url: str) -> str:
    # The Hub's own tools write out a repository's type, which for models is the default.
    root, inner = split(re.sub("^hf://models/", "hf://", url))
    return f"{root}/{inner}" if inner else root


def typed_url(text: str) -> str | None:
    """Returns the URL that a person typed or pasted, whatever its scheme's case and the blanks around it."""
    scheme, mark, rest = text.strip().partition("://")
    return url if is_url(url := scheme.lower() + mark + rest) else None


def without_secrets(text: str) -> str:
    """Returns a text with the user, the password and the query taken out of each URL."""
    return re.sub(rf"(\w://)(?:{LOGIN}@|(?<=[ps]://)[^/\s]*@)?([^?\s]*)(?:\?\S*)?", r"\1\2", text)
