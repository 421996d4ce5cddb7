"""A file's identity, whether its content is here or only a Git LFS pointer to it."""

from __future__ import annotations

from collections.abc import Iterable

from modelgate.files import pointer
from modelgate.files.tree import File, Tree

_CHUNK_BYTES = 4 * 2**20


def pointer_in(file: File) -> pointer.Pointer | None:
    return pointer.parse(file.head(file.size)) if file.size < pointer.MAX_SIZE else None


def size(file: File) -> int:
    return target.size if (target := pointer_in(file)) else file.size


def sha256(file: File) -> str:
    return target.oid if (target := pointer_in(file)) else hashed(file, "sha256")


def hashed(file: File, algorithm: str, prefix: bytes = b"") -> str:
    import hashlib

    digest = hashlib.new(algorithm, prefix, usedforsecurity=False)
    for chunk in file.chunks(0, file.size, _CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()


def digest(tree: Tree, paths: Iterable[str]) -> str:
    """Of one file, what `sha256sum` prints. Of several, the SHA-256 of those, a line each in the order of the names."""
    import hashlib

    each = [sha256(tree.stored(path)) for path in sorted(paths)]
    whole = each[0] if len(each) == 1 else hashlib.sha256("".join(f"{one}\n" for one in each).encode()).hexdigest()
    return f"sha256:{whole}"
