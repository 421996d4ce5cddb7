"""Our own short schemas, in a private pool, so that modelgate can share a process with the frameworks."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pool, message_factory

from modelgate.core import package


@cache
def _messages(path: str) -> Any:
    # `scripts/compile_protos.py` writes each .desc from the .proto beside it.
    compiled = package.content(f"{path}.desc")
    return descriptor_pool.DescriptorPool().AddSerializedFile(compiled).message_types_by_name


def message_class(schema: str, name: str, package_folder: str = "formats") -> Any:
    """Returns the class of a message in one of our schemas, which is named by its path in a package folder."""
    return message_factory.GetMessageClass(_messages(f"{package_folder}/{schema}")[name])
