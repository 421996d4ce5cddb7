"""The first bytes of many of git's blobs at once."""

from collections.abc import Sequence

from modelgate.sources import git


def read(blobs: Sequence[str], length: int, folder: str = ".") -> list[bytes]:
    """Returns the start of each blob, with one call to git. A blob that the clone lacks is empty."""
    if not blobs:
        return []
    asked = "".join(f"{blob}\n" for blob in blobs).encode()
    answer = git.Command("cat-file", "--batch", folder=folder, given=asked).answer or b""
    heads, at = [], 0
    for _ in blobs:
        # Each comes as a line of its id, its type and its size, and then its content and a line feed.
        start = answer.find(b"\n", at) + 1
        size = answer[at:start].rpartition(b" ")[2].strip()
        heads.append(answer[start : start + min(int(size), length)] if size.isdigit() else b"")
        at = start + int(size) + 1 if size.isdigit() else start or len(answer)
    return heads
