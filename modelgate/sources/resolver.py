"""The interface of a system that keeps large files behind small pointers, such as Git LFS."""

from typing import NamedTuple, Protocol

from modelgate.sources.files import File


class Pointer(NamedTuple):
    """The identity of the content that a pointer stands for."""

    sha256: str
    # None where the pointer does not say, as for a file in a folder of DVC's.
    size: int | None


class Resolver(Protocol):
    """A system that turns pointers into content. One is made for each run, so it may remember what it has looked up."""

    @staticmethod
    def parse(file: File) -> Pointer | None:
        """Returns the pointer that a file holds, or None if it is not one of this system's."""

    def resolve(self, file: File, pointer: Pointer, fetch: bool) -> File:
        """Returns the content, downloading it only with `fetch`. Raises PointerError if it cannot be had."""
