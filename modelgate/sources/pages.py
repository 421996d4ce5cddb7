"""Random access to a file's structure without touching the weights in between."""

from functools import lru_cache

from modelgate.sources.files import File

_PAGE = 8192
_PAGES_KEPT = 1024


class Pages:
    """A file read in small cached pages. A memory map would leave hundreds of megabytes resident."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._page = lru_cache(_PAGES_KEPT)(
            lambda index: file.read(index * _PAGE, min(_PAGE, file.size - index * _PAGE))
        )

    def read(self, offset: int, length: int, what: str = "a field") -> bytes:
        start = offset % _PAGE
        if offset >= 0 and 0 < length <= _PAGE - start and offset + length <= self.file.size:
            return self._page(offset // _PAGE)[start : start + length]
        return self.file.read(offset, length, what)

    def forget(self) -> None:
        self._page.cache_clear()
