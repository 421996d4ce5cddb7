"""A file's identity, whether its content is here or only a pointer to it."""

from collections.abc import Iterable

from modelgate.sources.files import File
from modelgate.sources.lfs import GitLfs
from modelgate.sources.resolver import Pointer, Resolver
from modelgate.sources.tree import Tree

# Each system that keeps files behind pointers.
RESOLVERS: list[type[Resolver]] = [GitLfs]
_CHUNK_BYTES = 4 * 2**20


def pointer_in(file: File) -> Pointer | None:
    return next(filter(None, (resolver.parse(file) for resolver in RESOLVERS)), None)


def size(file: File) -> int:
    return target.size if (target := pointer_in(file)) else file.size


def sha256(file: File) -> str:
    return target.sha256 if (target := pointer_in(file)) else hashed(file, "sha256")


def hashed(file: File, algorithm: str, prefix: bytes = b"") -> str:
    import hashlib

    digest = hashlib.new(algorithm, prefix, usedforsecurity=False)
    for chunk in file.chunks(0, file.size, _CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()


def digest(tree: Tree, paths: Iterable[str]) -> str:
    """Returns what `sha256sum` prints for one file; for several, the SHA-256 of those, a line each in name order."""
    import hashlib

    each = [sha256(tree.stored(path)) for path in sorted(paths)]
    whole = each[0] if len(each) == 1 else hashlib.sha256("".join(f"{one}\n" for one in each).encode()).hexdigest()
    return f"sha256:{whole}"


def total_size(tree: Tree, paths: Iterable[str]) -> int:
    return sum(size(tree.stored(path)) for path in paths)
