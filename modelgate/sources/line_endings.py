"""Git may check a text file out with either line ending. It is the same file."""

from modelgate.core import regex
from modelgate.sources.files import File, MemoryFile

_CONTROL = regex.lazy(rb"[\0-\x08\x0e-\x1a]")
_MOST_BYTES = 64 * 2**20
ENDINGS = (b"\n", b"\r\n")


def is_text(head: bytes) -> bool:
    return _CONTROL.search(head) is None


def written_with(ending: bytes, file: File) -> File:
    """Returns a text file with that line ending, and any other file as it is."""
    if file.is_remote or file.size > _MOST_BYTES or not is_text(file.head(4096)):
        return file
    whole = file.head(file.size)
    if not is_text(whole):
        return file
    return MemoryFile(file.path, whole.replace(b"\r\n", b"\n").replace(b"\n", ending))


def alone_differ(old: File, new: File) -> bool:
    """Says whether two files of different sizes are one text. The old one is only read if the new one is text."""
    if (unified := written_with(b"\n", new)) is new:
        return False
    before = written_with(b"\n", old)
    return before.size == unified.size and before.head(before.size) == unified.head(unified.size)
