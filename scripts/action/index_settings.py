"""Gives uv the index, proxy and certificate settings that the job has for pip. uv does not read those itself."""

import ast
from collections.abc import Mapping

# Later ones win, as in pip.
_SECTIONS = ("global", "install", ":env:")
_VARIABLES = {
    "index-url": ("UV_DEFAULT_INDEX",),
    "extra-index-url": ("UV_EXTRA_INDEX_URL",),
    "trusted-host": ("UV_INSECURE_HOST",),
    "cert": ("SSL_CERT_FILE",),
    "client-cert": ("SSL_CLIENT_CERT",),
    "proxy": ("HTTP_PROXY", "HTTPS_PROXY"),
}
_LISTS = ("extra-index-url", "trusted-host")


def parse(listing: str) -> dict[str, str]:
    """Returns the settings of `pip install`, given the output of `pip config list`."""
    rows = [line.partition("=") for line in listing.splitlines()]
    return {
        key.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in _SECTIONS
        for key, _, value in rows
        if key.startswith(f"{section}.")
    }


def uv_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """Returns them as variables, since an index's address can hold a password that a command line would show."""
    variables = {
        variable: " ".join(value.split()) if name in _LISTS else value
        for name, value in settings.items()
        for variable in _VARIABLES.get(name, ())
        if value
    }
    if links := settings.get("find-links", "").split():
        variables["UV_FIND_LINKS"] = ",".join(links)
    # pip takes a version from whichever index has it.
    return variables | {"UV_INDEX_STRATEGY": "unsafe-best-match"}


def uv_options(settings: Mapping[str, str]) -> list[str]:
    return ["--no-index"] if settings.get("no-index", "").lower() in ("1", "true", "yes", "on", "y", "t") else []
