"""Edits to config files that are held in memory, until all of them can be written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from modelgate.config.editor import Editor
from modelgate.config.schema import FORMAT_VERSION
from modelgate.core.errors import ConfigError, ModelgateError
from modelgate.core.options import yaml_parser
from modelgate.sources import atomic

_NEW_CONFIG = f"version: {FORMAT_VERSION}\n".encode()


class Drafts:
    def __init__(self) -> None:
        # The edited content of each file that differs from the disk.
        self.contents: dict[str, bytes] = {}
        # What the disk had; None for a file that is new.
        self._originals: dict[str, bytes | None] = {}
        self._editors: dict[str, Editor] = {}

    def editor(self, path: str) -> Editor:
        """Returns the editor of a config, which starts from an empty config if there is no such file."""
        if path not in self._originals:
            self._originals[path] = _on_disk(path)
        if path not in self._editors:
            self._editors[path] = Editor(path, self.contents.get(path, self._start(path)))
        return self._editors[path]

    def settle(self) -> None:
        """Applies the edits so far to `contents`. Nodes that were read before this no longer say where values stand."""
        for path, editor in self._editors.items():
            self.contents[path] = editor.edited()
            with refusing_mistakes(path):
                yaml_parser.parse(self.contents[path], path)
            if self.contents[path] == self._start(path):
                del self.contents[path]
        self._editors.clear()

    def differences(self) -> Iterator[str]:
        """Yields the lines of a unified diff from the disk to the drafts."""
        import difflib

        for path, content in self.contents.items():
            original = self._originals[path]
            old, new = (Editor(path, side).text.splitlines() for side in (original or b"", content))
            yield from difflib.unified_diff(old, new, os.devnull if original is None else path, path, n=2, lineterm="")

    def write(self) -> None:
        """Writes every draft. If one fails or the run is interrupted, the files are as they were."""
        for path in self.contents:
            if _on_disk(path) != self._originals[path]:
                raise ModelgateError(f"{path}: not edited, since it changed meanwhile. Run the command again.")
            if self._originals[path] is not None and not os.access(path, os.W_OK):
                raise ModelgateError(f"{path}: not edited, since it is read-only. Make it writable.")
        try:
            for path, content in self.contents.items():
                atomic.write_bytes(path, content)
        except BaseException:
            for path in (path for path, content in self.contents.items() if _on_disk(path) == content):
                self._restore(path)
            raise

    def _restore(self, path: str) -> None:
        if (original := self._originals[path]) is None:
            os.unlink(path)
        else:
            atomic.write_bytes(path, original)

    def _start(self, path: str) -> bytes:
        original = self._originals[path]
        return _NEW_CONFIG if original is None else original


@contextmanager
def refusing_mistakes(path: str) -> Iterator[None]:
    """Turns a mistake in a draft into an error that says the file is untouched, since the user did not make it."""
    try:
        yield
    except ConfigError as error:
        cause = f"the edit would break it ({error.mistakes[0].message.rstrip('. ')})"
        raise ModelgateError(f"{path}: not edited, since {cause}. Edit it by hand.") from error


def _on_disk(path: str) -> bytes | None:
    try:
        with open(path, "rb") as stream:
            return stream.read()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ModelgateError(f"{path}: cannot read it ({error.strerror}). Check its permissions.") from error
