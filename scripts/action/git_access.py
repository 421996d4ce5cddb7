"""What git needs to read the checkout and to fetch its base. The job's own settings stay as they are."""

import base64
import os
from collections.abc import Iterator
from pathlib import Path

import inputs

from modelgate.sources import git
from modelgate.sources.tree import NEVER_SEARCHED


def trust_workspace(scratch: Path) -> None:
    """Lets this process's git use the workspace's repositories, which in a container belong to another user.

    actions/checkout allows that only for its own step. Before 2.38, git takes `safe.directory` from files alone.
    """
    workspace = os.path.realpath(os.environ["GITHUB_WORKSPACE"])
    is_anothers = hasattr(os, "geteuid") and os.stat(workspace).st_uid != os.geteuid()
    if not (is_anothers or git.ownership_problem()):
        return
    config = str(scratch / "gitconfig")
    settings = [("include.path", path) for path in _global_configs()]
    settings += [("safe.directory", folder) for folder in _repositories(workspace)]
    for name, value in settings:
        git.attempt("config", "--file", config, "--add", name, value, folder=str(scratch))
    os.environ["GIT_CONFIG_GLOBAL"] = config


def credentials() -> dict[str, str]:
    """Returns the variables that let git fetch a private base after `persist-credentials: false`.

    Only this server is sent the token.
    """
    server, token = os.environ.get("GITHUB_SERVER_URL", "").rstrip("/") + "/", inputs.text("token")
    if not token or server == "/" or git.ask("config", "--get-urlmatch", "http.extraheader", server):
        return {}
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
    return {
        f"GIT_CONFIG_KEY_{count}": f"http.{server}.extraheader",
        f"GIT_CONFIG_VALUE_{count}": f"Authorization: basic {secret}",
        "GIT_CONFIG_COUNT": str(count + 1),
    }


def _global_configs() -> list[str]:
    if named := os.environ.get("GIT_CONFIG_GLOBAL"):
        return [named]
    home = os.path.expanduser("~")
    return [f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/git/config", f"{home}/.gitconfig"]


def _repositories(workspace: str) -> Iterator[str]:
    """Yields the checkouts and their submodules. No commit can hold a `.git`, so a pull request cannot add to them."""
    for folder, folders, files in os.walk(workspace):
        if ".git" in (*folders, *files):
            yield Path(folder).as_posix()
        folders[:] = set(folders) - NEVER_SEARCHED
