"""Checks and conversions that readers share."""

import json
import math
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeGuard

from modelgate.core import limits
from modelgate.core.bounded_json import require_small_structure
from modelgate.core.errors import ReadError
from modelgate.core.model import Signature
from modelgate.sources.tree import File


def checked_shape(path: str, name: str, sizes: Iterable[int]) -> tuple[int, ...]:
    """Returns the shape of a stored tensor, if it is a possible one."""
    shape = tuple(sizes)
    limits.require_within(path, f"dimensions for {name}", len(shape), limits.RANK)
    if any(size < 0 for size in shape) or math.prod(shape) >= 2**63:
        raise ReadError(path, f"damaged: the stored tensor {name} has the impossible shape {list(shape)}")
    return shape


def bytes_in_file(file: File, offset: int, length: int, name: str) -> Callable[[int], Iterator[bytes]]:
    """Returns a `Values.read` for a range, which is checked against the file now."""
    file.require(offset, length, f"the weight {name}")
    return partial(file.chunks, offset, length)


def bytes_in_memory(load: Callable[[], bytes]) -> Callable[[int], Iterator[bytes]]:
    def read(chunk_size: int) -> Iterator[bytes]:
        content = load()
        return (content[start : start + chunk_size] for start in range(0, len(content), chunk_size))

    return read


def text(content: bytes) -> str:
    return content.decode("utf-8", "replace")


def is_text(head: bytes) -> bool:
    return re.search(rb"[\0-\x08\x0e-\x1a]", head) is None


def json_object(path: str, what: str, content: bytes | str) -> dict[str, Any]:
    try:
        require_small_structure(content, limits.JSON_CONTAINERS, limits.JSON_VALUES)
    except ValueError as error:
        raise ReadError(path, f"damaged, or over modelgate's limit: in {what}, {error}") from error
    try:
        parsed = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ReadError(path, f"damaged: {what} is not valid JSON ({error})") from error
    if not isinstance(parsed, dict):
        raise ReadError(path, f"damaged: {what} is not a JSON object")
    return parsed


def is_sizes(value: object) -> TypeGuard[Sequence[int]]:
    """Says whether something from a file is a list of whole numbers, of a length and a size that a shape can have."""
    if not isinstance(value, list | tuple) or len(value) > limits.RANK:
        return False
    return all(type(size) is int and 0 <= size < 2**63 for size in value)


def unique_name(name: str, taken: Container[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name}#{count}"
    return candidate


def choose_signature(path: str, signatures: Sequence[Signature], key: str) -> Signature:
    for signature in signatures:
        if signature.key == key:
            return signature
    keys = ", ".join(signature.key for signature in signatures)
    remedy = f"Choose one of: {keys}." if keys else "It has no signatures, so leave that setting out."
    raise ReadError(path, f"it has no signature {key}", remedy)
