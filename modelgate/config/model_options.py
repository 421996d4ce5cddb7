"""The settings that a `models` entry can have besides its rules. A new one is a row here."""

import posixpath
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.options import units
from modelgate.core.options.kinds import FLAG, TEXT, Option, choice, list_of, map_of, scalar
from modelgate.core.targets import MICROCONTROLLERS


class ModelOption(NamedTuple):
    option: Option
    # Words a value that decides what is measured, so that a change to it is reported. None for any other.
    show: Callable[[Any], str] | None = str
    # If the value is a path from the config: given it and a file, whether the check reads that file.
    reads: Callable[[str, str], bool] | None = None
    # For a setting that takes a path or a word: which of the two a value is.
    is_path: Callable[[str], bool] = bool


def _show_shapes(shapes: dict[str, tuple[int, ...]]) -> str:
    return ", ".join(f"{name}={display.shape(sizes)}" for name, sizes in sorted(shapes.items()))


def _has_prefix(prefix: str, path: str) -> bool:
    return posixpath.splitext(path)[0] in (prefix, posixpath.splitext(prefix)[0])


_SHAPES = map_of(list_of(scalar("a size", units.count), "a list of sizes"), "sizes by input")
_POSITIVE, _CACHE_DTYPE = scalar("a whole number", units.positive), scalar("a type", units.cache_dtype)
_TAGS = list_of(TEXT)._replace(parse=lambda node: units.comma_list(",".join(item.text for item in node.items)))
MODEL_OPTIONS = [
    ModelOption(Option("generated", FLAG, "It is built in CI: the hook lets it be absent, `check` does not."), None),
    ModelOption(Option("optional", FLAG, "Its path need not match a model."), None),
    ModelOption(
        Option("opaque", FLAG, "Do not read it: any file is then a model, with a size and a digest."),
        lambda value: "true",
    ),
    ModelOption(Option("input-shapes", _SHAPES, "The input sizes to compute cost and memory at."), _show_shapes),
    ModelOption(Option("tags", _TAGS, "A SavedModel's tag set."), ",".join),
    ModelOption(Option("signature", TEXT, "The signature whose interface and cost count.")),
    ModelOption(Option("checkpoint", TEXT, "The prefix of a TensorFlow graph's checkpoint."), reads=_has_prefix),
    ModelOption(Option("target", choice(*MICROCONTROLLERS), "The core that the arena is sized for.")),
    ModelOption(Option("context", _POSITIVE, "The tokens that a language model's cache holds for each sequence.")),
    ModelOption(Option("batch", _POSITIVE, "The sequences that it serves at once; by default 1.")),
    ModelOption(Option("cache-dtype", _CACHE_DTYPE, "The type of its cache: float16, q8_0 and so on.")),
    ModelOption(
        Option("sample-inputs", TEXT, "An .npz or .npy file to run the model on, or `random`."),
        reads=str.__eq__,
        is_path=RANDOM.__ne__,
    ),
    ModelOption(
        Option("sample-labels", TEXT, "The samples' classes: an array of their file, or an .npy file."),
        reads=str.__eq__,
        is_path=lambda text: text.lower().endswith(".npy"),
    ),
]


def reads(values: Mapping[str, Any], path: str) -> bool:
    """Says whether any of these settings names the file."""
    return any(
        row.reads(values[row.option.name], path) for row in MODEL_OPTIONS if row.reads and row.option.name in values
    )


def shown(values: Mapping[str, Any]) -> dict[str, str]:
    """Returns those of the settings that decide what is measured, as text."""
    return {
        row.option.name: row.show(value) for row in MODEL_OPTIONS if row.show and (value := values.get(row.option.name))
    }
