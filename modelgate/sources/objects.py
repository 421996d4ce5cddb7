"""Git's objects as files. Readers need random access, so a blob is written out when it is first read."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING

from modelgate.core.errors import ModelgateError
from modelgate.sources import git
from modelgate.sources.files import File, LocalFile
from modelgate.sources.paths import normalize

if TYPE_CHECKING:
    import tempfile


class Objects:
    def __init__(self, commit: str, root: str, folder: str) -> None:
        self._commit, self._root, self._folder = commit, root, folder
        self._sizes: dict[str, int] = {}
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self.written_bytes = 0

    def close(self) -> None:
        """Deletes the blobs that were written out. They can be read again afterwards."""
        if self._scratch:
            self._scratch.cleanup()
            self._scratch, self.written_bytes = None, 0

    def file(self, path: str, blob: str) -> File:
        if blob not in self._sizes:
            self._sizes[blob] = int(self.ask("cat-file", "-s", blob))
        return LocalFile(path, self._sizes[blob], partial(self._write_out, blob))

    def ask(self, *arguments: str) -> str:
        return self.ask_all(arguments)[0]

    def ask_all(self, *commands: tuple[str, ...]) -> list[str]:
        """Runs several git commands in parallel, and returns the output of each."""
        questions = [git.Command(*command, folder=self._folder) for command in commands]
        answers = [command.answer for command in questions]
        if None in answers:
            complaint = questions[answers.index(None)].complaint
            cause = f"cannot read commit {self._commit[:12]} ({complaint})"
            raise ModelgateError(f"{normalize(self._root)}: {cause}. Fetch it, with its files.")
        return [os.fsdecode(answer or b"") for answer in answers]

    def _write_out(self, blob: str) -> str:
        import tempfile

        try:
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="modelgate-")
            path = os.path.join(self._scratch.name, blob)
            if os.path.exists(path):
                return path
            with open(f"{path}.part", "wb") as stream:
                complaint = git.attempt("cat-file", "blob", blob, folder=self._folder, into=stream)
            if complaint is None:
                os.replace(f"{path}.part", path)
                self.written_bytes += self._sizes[blob]
                return path
        except OSError as error:
            complaint = error.strerror
        raise ModelgateError(
            f"cannot write out a file of commit {self._commit[:12]} ({complaint}). Check the space in TMPDIR."
        )
