"""Our own short schemas, in a private pool, so that modelgate can share a process with the frameworks."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory

from modelgate.core import package


@cache
def _messages(schema: str) -> Any:
    # `scripts/compile_protos.py` writes each .desc from the .proto beside it.
    compiled = package.content(f"formats/{schema}.desc")
    return descriptor_pool.DescriptorPool().AddSerializedFile(compiled).message_types_by_name


def message_class(schema: str, name: str) -> Any:
    """Returns the class of a message in one of our schemas, which is named by its path from `formats/`."""
    return message_factory.GetMessageClass(_messages(schema)[name])
