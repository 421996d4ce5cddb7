"""The names and the places of a sentence-transformers folder's files."""

import posixpath
import re

from modelgate.releases.hub.files import is_export
from modelgate.sources.paths import parent

MODULES, SETTINGS, TRANSFORMER = "modules.json", "config_sentence_transformers.json", "sentence_bert_config.json"


def transformer_folder(main: str) -> str:
    return parent(parent(main)) if is_export(main) else parent(main)


def root_of(main: str) -> str:
    """Returns the folder of `modules.json`. Older versions keep the transformer below it, in `0_Transformer`."""
    folder = transformer_folder(main)
    return parent(folder) if re.fullmatch(r"0_\w+", posixpath.basename(folder)) else folder
