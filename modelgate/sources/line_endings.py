"""This module recognises a file whose line endings git changed on checkout."""

from modelgate.sources.files import File, MemoryFile

_NOT_CONTROL = bytes({*range(256)} - {*range(0x09), *range(0x0E, 0x1B)})
_MOST_BYTES = 64 * 2**20
_SAMPLE_BYTES = 2**14
# Among arbitrary bytes, one line feed in 256 follows a carriage return.
_BEYOND_CHANCE = 8
ENDINGS = (b"\n", b"\r\n")


def is_text(head: bytes) -> bool:
    return not head.translate(None, _NOT_CONTROL)


def were_added(file: File, surplus: int = 0, least: int = _BEYOND_CHANCE) -> bool:
    """True if each line feed of a binary file has gained a carriage return, judged by the file's two ends.

    `surplus` is how much longer the file is than it should be, which can confirm what a few line feeds leave open.
    Without it, `least` line feeds are needed, which may be few where there is other evidence.
    """
    head = file.head(_SAMPLE_BYTES)
    ends = head + file.tail(min(_SAMPLE_BYTES, file.size - len(head)))
    pairs = ends.count(b"\r\n")
    # The tail may start between a carriage return and its line feed.
    has_lone_feed = ends.count(b"\n") - (ends[len(head) : len(head) + 1] == b"\n") > pairs
    return not has_lone_feed and (0 < surplus <= pairs or (pairs >= least and not is_text(ends)))


def written_with(ending: bytes, file: File) -> File:
    """Returns a text file with that line ending, and any other file as it is."""
    if file.is_remote or file.size > _MOST_BYTES or not is_text(file.head(4096)):
        return file
    whole = file.head(file.size)
    if not is_text(whole):
        return file
    unified = whole.replace(b"\r\n", b"\n") if b"\r" in whole else whole
    return MemoryFile(file.path, unified if ending == b"\n" else unified.replace(b"\n", ending))


def alone_differ(old: File, new: File) -> bool:
    """True if two files differ only in their line endings. The old one is only read if the new one is text."""
    if (unified := written_with(b"\n", new)) is new:
        return False
    before = written_with(b"\n", old)
    return before.size == unified.size and before.head(before.size) == unified.head(unified.size)
