"""This module gives a file's size and digest, whether its content is here or only a pointer to it."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from modelgate.sources import line_endings, session
from modelgate.sources.dvc import pointer as dvc
from modelgate.sources.files import File, MemoryFile
from modelgate.sources.lfs import GitLfs
from modelgate.sources.resolver import Pointer, Resolver
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

# Each system that keeps files behind pointers.
RESOLVERS: list[type[Resolver]] = [dvc.Dvc, GitLfs]
_CHUNK_BYTES = 4 * 2**20
# A file at a URL that costs no more than a header.
_SMALL_BYTES = 64 * 2**10
_LINE = "\n"


def is_pointer_name(path: str) -> bool:
    """Says whether a file's name is that of a DVC pointer file, which stands for other paths."""
    return dvc.is_pointer_name(path)


def possible_pointers(path: str) -> list[str]:
    """Returns the pointer files beside a file or a folder that could stand for it."""
    return dvc.possible_pointers(path)


def pointer_in(file: File) -> Pointer | None:
    return next(filter(None, (resolver.parse(file) for resolver in RESOLVERS)), None)


def size(file: File) -> int:
    """Returns the size of a file's content. Raises PointerError for a pointer that does not record it."""
    target = pointer_in(file)
    if target and target.size is None:
        return dvc.Dvc().resolve(file, target, session.current().fetch).size
    return (target.size or 0) if target else file.size


def sha256(file: File) -> str:
    return target.sha256 if (target := pointer_in(file)) else file.digests.get("sha256") or hashed(file, "sha256")


def hashed(file: File, algorithm: str, prefix: bytes = b"") -> str:
    import hashlib

    digest = hashlib.new(algorithm, prefix, usedforsecurity=False)
    for chunk in file.pieces(0, file.size, _CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()


def digest(tree: Tree, paths: Iterable[str]) -> str:
    """Returns what `sha256sum` prints for one file; for several, the SHA-256 of those, a line each in name order."""
    return _digest([_identity(tree.stored(path)) for path in sorted(paths)])


def checkouts(tree: Tree, paths: Iterable[str]) -> Iterator[tuple[int | None, Callable[[], str]]]:
    """Yields the size and a digest function for a model's files as they are, then with LF and with CRLF."""
    stored = [tree.stored(path) for path in sorted(paths)]
    identity = cache(_identity)

    def checkout(files: list[File]) -> tuple[int | None, Callable[[], str]]:
        return known_total(files), lambda: _digest(list(map(identity, files)))

    yield checkout(stored)
    for ending in line_endings.ENDINGS:
        files = [file if pointer_in(file) else line_endings.written_with(ending, file) for file in stored]
        if any(one.size != other.size for one, other in zip(files, stored, strict=True)):
            yield checkout(files)


def digests(tree: Tree, paths: Iterable[str]) -> list[str]:
    """Returns the digest of a model's files, then those that they have with other line endings or by their ETags."""
    ordered = sorted(paths)
    found, files = [digest() for _, digest in checkouts(tree, ordered)], [tree.stored(path) for path in ordered]
    # A line that was written without a download must also match in a run with one.
    if any(is_url(file.path) for file in files):
        found.append(_digest([_by_store(file) or _identity(file) for file in files]))
    return list(dict.fromkeys(found))


def of_text_file(file: File) -> str:
    """Returns a SHA-256 that is the same with either line ending."""
    return sha256(file if pointer_in(file) or file.digests else line_endings.written_with(b"\n", file))


def _digest(each: list[str]) -> str:
    return f"sha256:{each[0] if len(each) == 1 else _of_text(''.join(f'{one}{_LINE}' for one in each))}"


def _identity(file: File) -> str:
    """Returns a file's SHA-256, or for a large file at a URL its store's own digest. Raises NotFetchedError."""
    if file.is_remote and file.size > _SMALL_BYTES and "sha256" not in file.digests:
        if stated := _by_store(file):
            return stated
        file.prepare(0, file.size)
    return sha256(file)


def _by_store(file: File) -> str | None:
    """Returns a digest that is made from what its store says of a file at a URL, if that is worth more than a read."""
    stated = {**file.digests, **file.likely_digests}
    if "sha256" in stated:
        return stated["sha256"]
    is_wanted = stated and is_url(file.path) and file.size > _SMALL_BYTES
    return _of_text(min(map(":".join, stated.items()))) if is_wanted else None


def _of_text(text: str) -> str:
    return hashed(MemoryFile("", text.encode("utf-8", "replace")), "sha256")


def same(one: File, other: File, most_downloaded: int = _SMALL_BYTES) -> bool | None:
    """Says whether two files have one content, by their stores' digests if it can. None if that takes a download."""
    pointers = pointer_in(one), pointer_in(other)
    sizes = {target.size if target else file.size for file, target in zip((one, other), pointers, strict=True)}
    if len(sizes - {None}) > 1:
        return False
    sure = [
        file.digests or ({"sha256": target.sha256} if target else {})
        for file, target in zip((one, other), pointers, strict=True)
    ]
    known = [{**file.likely_digests, **own} for file, own in zip((one, other), sure, strict=True)]
    if known[0].items() & known[1].items():
        return True
    if sure[0].keys() & sure[1].keys() & _HASHES.keys():
        return False
    at_hand = [
        not (target or (file.is_remote and file.size > most_downloaded))
        for file, target in zip((one, other), pointers, strict=True)
    ]
    for file, can_read, theirs, certain in zip((one, other), at_hand, reversed(known), reversed(sure), strict=True):
        if can_read and (name := next((name for name in _HASHES if name in theirs), None)):
            is_equal = _HASHES[name](file) == theirs[name]
            if is_equal or name in certain:
                return is_equal
    if not all(at_hand):
        return None
    pieces = (file.pieces(0, file.size, _CHUNK_BYTES) for file in (one, other))
    return all(left == right for left, right in zip(*pieces, strict=True))


_HASHES: dict[str, Callable[[File], str]] = {
    "sha256": lambda file: hashed(file, "sha256"),
    "md5": lambda file: hashed(file, "md5"),
    "git": lambda file: hashed(file, "sha1", b"blob %d\0" % file.size),
}


def known_total(files: Iterable[File]) -> int | None:
    """Returns the files' total size, or None if a pointer does not record its size."""
    sizes = [target.size if (target := pointer_in(file)) else file.size for file in files]
    return None if None in sizes else sum(size or 0 for size in sizes)


def to_download(tree: Tree, paths: Iterable[str]) -> int:
    """Returns the bytes that reading all of these files would bring from a URL."""
    return sum(file.size for path in paths if is_url(path) and (file := tree.stored(path)).is_remote)


def download(tree: Tree, paths: Iterable[str]) -> bool:
    """Downloads those of the files that are at a URL, and says whether there were any. Raises NotFetchedError."""
    remote = [file for path in paths if is_url(path) and (file := tree.stored(path)).is_remote]
    for file in remote:
        file.prepare(0, file.size)
    return bool(remote)
