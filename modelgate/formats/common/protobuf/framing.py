"""Checks that a protobuf file which is not otherwise read ends where its last field does."""

from modelgate.formats.common.protobuf.lazy import Message
from modelgate.sources.files import File


def require_whole_message(file: File) -> None:
    """Raises ReadError if a protobuf file is cut short. It hops over the outermost fields, and reads no content."""
    _ = Message.of(file).fields
