"""The settings that a `models` entry can have besides its rules. A new one is a row here."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.dependency import Dependency, DependencyKind
from modelgate.core.options import amounts
from modelgate.core.options.kinds import FLAG, TEXT, Option, choice, list_of, map_of, scalar
from modelgate.core.setup import MICROCONTROLLERS


class ModelOption(NamedTuple):
    option: Option
    # Shows a value that decides what is measured, so that a change to it is reported. None for any other setting.
    show: Callable[[Any], str] | None = str
    # Given the value, returns the kind of dependency that it names by a path from the config, or None for a word.
    names_file: Callable[[str], DependencyKind | None] | None = None


def _show_shapes(shapes: dict[str, tuple[int, ...]]) -> str:
    return ", ".join(f"{name}={display.shape(sizes)}" for name, sizes in sorted(shapes.items()))


_SHAPES = map_of(list_of(scalar("a size", amounts.count), "a list of sizes"), "sizes by input")
_POSITIVE, _CACHE_DTYPE = scalar("a whole number", amounts.positive), scalar("a type", amounts.cache_dtype)
_TAGS = list_of(TEXT)._replace(parse=lambda node: amounts.comma_list(",".join(item.text for item in node.items)))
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
    ModelOption(
        Option("checkpoint", TEXT, "The prefix of a TensorFlow graph's checkpoint."), names_file=lambda _: "prefix"
    ),
    ModelOption(Option("target", choice(*MICROCONTROLLERS), "The core that the arena is sized for.")),
    ModelOption(Option("context", _POSITIVE, "The tokens that a language model's cache holds for each sequence.")),
    ModelOption(Option("batch", _POSITIVE, "The sequences that it serves at once; by default 1.")),
    ModelOption(Option("cache-dtype", _CACHE_DTYPE, "The type of its cache: float16, q8_0 and so on.")),
    ModelOption(
        Option("sample-inputs", TEXT, "An .npz or .npy file to run the model on, or `random`."),
        names_file=lambda text: None if text == RANDOM else "file",
    ),
    ModelOption(
        Option("sample-labels", TEXT, "The samples' right answers: an array of their file, or an .npy file."),
        names_file=lambda text: "file" if text.lower().endswith(".npy") else None,
    ),
    ModelOption(
        Option("measurements", TEXT, "A JSON or YAML file of numbers from your own evaluation, for `scores`."),
        names_file=lambda _: "file",
    ),
]


def dependencies(values: Mapping[str, Any]) -> dict[str, Dependency]:
    """Returns the files that a `models` entry's settings name, such as samples, by the setting's name."""
    rows = ((row.option.name, row.names_file) for row in MODEL_OPTIONS if row.option.name in values)
    return {name: Dependency(values[name], kind) for name, find in rows if find and (kind := find(values[name]))}


def shown(values: Mapping[str, Any]) -> dict[str, str]:
    """Returns those of the settings that decide what is measured, as text."""
    return {
        row.option.name: row.show(value) for row in MODEL_OPTIONS if row.show and (value := values.get(row.option.name))
    }
