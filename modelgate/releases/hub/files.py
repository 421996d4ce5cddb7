"""The names that transformers and its exporters give the files of a release."""

import posixpath
import re
from collections.abc import Collection

from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree

# The vocabulary files, in the order that loading prefers them.
VOCABULARIES = (
    *("tokenizer.json", "vocab.json", "vocab.txt", "tekken.json"),
    *(
        "tokenizer.model",
        "spiece.model",
        "sentencepiece.bpe.model",
        "sentencepiece.model",
        "spm.model",
        "tokenizer.bin",
    ),
)
TOKENIZER_FILES = frozenset(
    {*VOCABULARIES, "merges.txt", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"}
)
TEXT_FILES = TOKENIZER_FILES | {"chat_template.jinja", "chat_template.json", "generation_config.json"}
PROCESSOR_FILES = frozenset({"preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"})
MORE_TEMPLATES = "additional_chat_templates"
# The folders in which a release keeps its exports, below the config and the tokenizer that they share.
EXPORT_FOLDERS = ("onnx", "openvino")
# The names that the libraries save weights under. They would not load any other weights file in the folder.
_WEIGHTS = (
    r"((pytorch|tf|flax|adapter|diffusion_pytorch|openvino)_)?model([.-][\w.-]*)?\.(safetensors|bin|h5|msgpack|json|xml)"
    r"|(\w+_)?model(_\w+)?\.onnx"
)


def is_export(main: str) -> bool:
    """Says whether a model is an export in a folder such as `onnx/`, whose companions may lie one folder up."""
    return main.endswith((".onnx", ".ort", ".xml")) and posixpath.basename(parent(main)) in EXPORT_FOLDERS


def is_weights(main: str) -> bool:
    """Says whether a library would load this file as the model of its folder."""
    return re.fullmatch(_WEIGHTS, posixpath.basename(main)) is not None or is_export(main)


def weights_in(tree: Tree, folder: str) -> list[str]:
    """Returns the paths of the files in a folder that a library would load as its model."""
    return [path for name in tree.names(folder) if is_weights(path := join(folder, name))]


def files_in(tree: Tree, folder: str, names: Collection[str]) -> list[str]:
    """Returns the paths of those of the names that a folder has, and of its further chat templates."""
    found = tree.among(folder, {*names, MORE_TEMPLATES})
    paths = [join(folder, name) for name in found if name != MORE_TEMPLATES]
    if MORE_TEMPLATES in found:
        templates = join(folder, MORE_TEMPLATES)
        paths += (join(templates, name) for name in tree.names(templates) if name.endswith(".jinja"))
    return paths
