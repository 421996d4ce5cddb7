"""A file that DVC tracks, and whose object is not here."""

from collections.abc import Callable

from modelgate.core.errors import PointerError
from modelgate.sources.files import File, MemoryFile
from modelgate.sources.paths import join, parent
from modelgate.sources.resolver import Pointer

SYSTEM = "DVC"
ENDINGS = (".dvc", "dvc.lock")
REMEDY = "Run `dvc pull`, or pass `--fetch`."


def is_pointer_name(path: str) -> bool:
    return path.endswith(ENDINGS) and (path.endswith(".dvc") or path.rpartition("/")[2] == "dvc.lock")


def possible_pointers(path: str) -> list[str]:
    return [f"{path}.dvc", join(parent(path), "dvc.lock")]


class Unfetched(MemoryFile):
    def __init__(self, path: str, md5: str, size: int | None, fetch: Callable[[], File]) -> None:
        import hashlib

        super().__init__(path, f"md5:{md5}".encode())
        self.digests, self.fetch = {"md5": md5}, fetch
        self.pointer = Pointer(hashlib.sha256(self._content).hexdigest(), size)


class Dvc:
    @staticmethod
    def parse(file: File) -> Pointer | None:
        return file.pointer if isinstance(file, Unfetched) else None

    def resolve(self, file: File, pointer: Pointer, fetch: bool) -> File:
        if fetch and isinstance(file, Unfetched):
            return file.fetch()
        raise PointerError(file.path, SYSTEM, pointer.size, REMEDY)
