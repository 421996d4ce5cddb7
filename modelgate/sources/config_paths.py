"""This module resolves the paths that a config names, and limits them, since a pull request can edit the config."""

import re

from modelgate.core.options.document import Node
from modelgate.sources import session, urls
from modelgate.sources.paths import given, join, spelled


def path_in(folder: str, node: Node) -> str:
    """Returns the path that a value means in a config in that folder. Raises ConfigError."""
    text = node.text.replace("\\", "/")
    if not urls.typed_url(text):
        return spelled(join(folder, text))
    if urls.without_secrets(text) != text or "#" in text:
        raise node.error("a URL in a config takes no login and no query. Keep credentials in the environment.")
    url = given(text)
    if not session.current().allows(url):
        prefix = re.sub("@.*", "", urls.split(url)[0])
        raise node.error(f"the URL {url} is not followed. If you trust it, pass `--allow-url {prefix}`.")
    return url
