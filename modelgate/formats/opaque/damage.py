"""The damage that shows from the outside of a model that is not read."""

import re
from collections.abc import Iterable

from modelgate.core.errors import LineEndingsError, ReadError
from modelgate.formats.opaque.kinds import Family
from modelgate.sources import line_endings
from modelgate.sources.files import File

_END_BYTES = 64


def require_none(file: File, kind: Family, parts: Iterable[File]) -> None:
    # Each part at a URL would cost requests of its own.
    for member in (file, *(part for part in parts if not part.is_remote)):
        if line_endings.were_added(member):
            raise LineEndingsError(member.path)
    head = file.head(_END_BYTES)
    if kind.closing and not re.search(kind.closing + rb"\Z", file.tail(_END_BYTES), re.DOTALL):
        raise ReadError(file.path, f"truncated or damaged: it starts as {kind.title} does, but does not end as one")
    if head.startswith(b"PK\3\4"):
        from modelgate.sources.archive import Archive

        Archive(file)
    elif kind.protobuf_start and re.match(kind.protobuf_start, head, re.DOTALL):
        from modelgate.formats.common.protobuf.framing import require_whole_message

        require_whole_message(file)
