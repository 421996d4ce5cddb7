"""This module gets one DVC project's objects: from its cache, and through the user's own `dvc` when asked."""

import configparser
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import platformdirs

from modelgate.core import progress
from modelgate.core.errors import NotFetchedError, PointerError, writing_temporary
from modelgate.sources import content, git, session, urls
from modelgate.sources.dvc.outs import FolderListing, Object, Out
from modelgate.sources.dvc.pointer import SYSTEM
from modelgate.sources.files import File, LocalFile, MemoryFile
from modelgate.sources.paths import seen_from

# The name and the author by which DVC finds its folders.
_APPLICATION = "dvc", "iterative"
_POLL_SECONDS = 0.2
_LARGEST_TEXT = 64 * 2**20


class _DvcError(Exception):
    pass


class Project:
    def __init__(self, root: str, commit: str | None) -> None:
        self._root, self._commit = root, commit
        self._fetched: dict[str, str] = {}
        # The remedy for each object that could not be fetched, by its MD5.
        self.failures: dict[str, str] = {}

    @cached_property
    def _cache(self) -> str:
        home = os.path.abspath(os.path.join(self._root, ".dvc"))
        user = os.environ.get("DVC_GLOBAL_CONFIG_DIR") or platformdirs.user_config_dir(*_APPLICATION)
        system = os.environ.get("DVC_SYSTEM_CONFIG_DIR") or platformdirs.site_config_dir(*_APPLICATION)
        for folder, name in ((home, "config.local"), (home, "config"), (user, "config"), (system, "config")):
            with suppress(configparser.Error, UnicodeError):
                parser = configparser.ConfigParser(interpolation=None, strict=False)
                parser.read(os.path.join(folder, name), encoding="utf-8-sig")
                return os.path.join(folder, os.path.expanduser(parser.get("cache", "dir").strip("'\"")))
        return os.path.join(home, "cache")

    def place(self, wanted: Object) -> str | None:
        """Returns an object's path in the cache, or None. DVC 2 kept its objects at the top of the cache."""
        places = (os.path.join(self._cache, inner, wanted.md5[:2], wanted.md5[2:]) for inner in ("files/md5", ""))
        found = (place for place in (self._fetched.get(wanted.md5, ""), *places) if os.path.isfile(place))
        return next((path for path in found if wanted.size in (None, os.path.getsize(path))), None)

    def file(self, path: str, wanted: Object) -> File | None:
        if (place := self.place(wanted)) is None:
            return None
        file = LocalFile(path, os.path.getsize(place), lambda: place)
        file.digests = {"md5": wanted.md5}
        return file

    def listing(self, out: Out, fetch: bool) -> FolderListing | None:
        with suppress(OSError, ValueError, TypeError, KeyError):
            rows = json.loads(Path(self.place(Object(out.md5, None)) or "").read_bytes())
            return FolderListing.of((row["relpath"], row["md5"], row.get("size")) for row in rows)
        if fetch and out.md5 not in self.failures:
            try:
                rows = json.loads(self._run("list", out.path, "--recursive", "--json", "--show-hash", "--size"))
                return FolderListing.of((row["path"], row["md5"], row.get("size")) for row in rows)
            except (_DvcError, ValueError, TypeError, KeyError) as error:
                self.failures[out.md5] = _remedy(error)
        return None

    def fetch(self, path: str, wanted: Object) -> File:
        """Downloads an object, and leaves the work tree and the cache alone. Raises PointerError."""
        if wanted.md5 not in self.failures and not self.place(wanted):
            try:
                self._fetched[wanted.md5] = self._get(path, wanted)
            except NotFetchedError as error:
                self.failures[wanted.md5] = error.as_remedy
            except _DvcError as error:
                self.failures[wanted.md5] = _remedy(error)
        if file := self.file(path, wanted):
            return file
        raise PointerError(path, SYSTEM, wanted.size, self.failures[wanted.md5])

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="modelgate-")

    @writing_temporary()
    def _get(self, path: str, wanted: Object) -> str:
        run, folder = session.current(), Path(tempfile.mkdtemp(dir=self._scratch.name))
        if wanted.size is None:
            progress.announce(f"downloading {path}, whose size DVC does not record")
        else:
            run.spend(path, wanted.size)
        place = str(folder / "object")
        self._run("get", path, "--out", place, watched=(folder, run.room if wanted.size is None else wanted.size))
        if not os.path.isfile(place) or not matches(LocalFile(path, os.path.getsize(place), lambda: place), wanted):
            raise _DvcError("it gave other content than the pointer's")
        if wanted.size is None:
            run.spend(path, os.path.getsize(place), "downloaded")
        return place

    def _run(self, command: str, path: str, *options: str, watched: tuple[Path, int] | None = None) -> bytes:
        """Runs a `dvc` command and returns its output.

        A download is stopped once its folder outgrows the given size.
        """
        if (program := shutil.which("dvc")) is None:
            raise _DvcError("dvc is not installed")
        revision = ["--rev", self._commit] if self._commit else []
        arguments = [program, command, *options, *revision, "--", ".", seen_from(path, self._root)]
        with (
            subprocess.Popen(
                arguments,
                cwd=self._root,
                env={"DVC_NO_ANALYTICS": "1", **git.environment(os.path.abspath(self._root))},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            ) as process,
            progress.track(f"downloading {path}", watched[1] if watched else 0) as advance,
        ):
            done = 0
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, complaint = process.communicate(timeout=_POLL_SECONDS)
                    break
                size = _bytes_in(watched[0]) if watched else 0
                advance(size - done)
                if watched and (done := size) > watched[1]:
                    process.kill()
                    session.current().spend(path, size)
                    raise _DvcError("it is larger than its pointer says")
        if process.returncode:
            lines = complaint.decode(errors="replace").strip().splitlines() or ["dvc gave no reason"]
            raise _DvcError(
                next((line for line in lines if line.startswith("ERROR")), lines[0]).removeprefix("ERROR: ")
            )
        return output


def matches(file: File, wanted: Object) -> bool:
    """True if a file has an object's MD5, allowing for DVC 2, which hashed text without its carriage returns."""
    if wanted.size not in (None, file.size):
        return False
    if content.hashed(file, "md5") == wanted.md5:
        return True
    text = file.head(file.size).replace(b"\r\n", b"\n") if file.size <= _LARGEST_TEXT else b""
    return content.hashed(MemoryFile(file.path, text), "md5") == wanted.md5


def _bytes_in(folder: Path) -> int:
    with suppress(OSError):
        return max((file.stat().st_size for file in folder.rglob("*")), default=0)
    return 0


def _remedy(error: Exception) -> str:
    return f"Fetching it failed ({urls.without_secrets(str(error))}). Check dvc's remote, and that it was pushed."
