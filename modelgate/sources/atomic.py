"""This module writes a file whole or not at all."""

import contextlib
import os
import stat
from collections.abc import Iterable

from modelgate.core.errors import ModelgateError


def write_text(path: str, text: str | Iterable[str]) -> None:
    """Writes a text, or its pieces."""
    _write(path, (piece.encode("utf-8", "backslashreplace") for piece in ([text] if isinstance(text, str) else text)))


def write_bytes(path: str, content: bytes) -> None:
    _write(path, [content])


def _write(path: str, content: Iterable[bytes]) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A device or a pipe, such as /dev/stdout, cannot be replaced.
            with open(path, "wb") as stream:
                stream.writelines(content)
        else:
            _replace(os.path.realpath(path), content)
    except OSError as error:
        raise ModelgateError(f"{path}: cannot write it ({error.strerror}). Choose another path.") from error


def _replace(path: str, content: Iterable[bytes]) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.getpid()}.tmp"
    try:
        with open(draft, "xb") as stream:
            stream.writelines(content)
        if os.path.exists(path):
            os.chmod(draft, stat.S_IMODE(os.stat(path).st_mode))
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
