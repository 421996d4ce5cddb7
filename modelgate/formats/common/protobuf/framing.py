"""Whether a protobuf file that is not otherwise read ends where its last field does."""

from modelgate.formats.common.protobuf.lazy import Message
from modelgate.sources.files import File


def require_whole_message(file: File) -> None:
    """Hops over the outermost fields, and so reads none of their content. Raises ReadError."""
    _ = Message.of(file).fields
