"""The settings of a model's release, each with the value in effect. A baseline stores `Setting`: change no field."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

# What a change to a setting alters.
SettingKind = Literal["function", "preprocessing", "harmless"]
# What a setting means, where other formats state the same thing under another key.
CONTEXT, NORM_EPSILON = "context length", "norm epsilon"
ROPE_BASE, ROPE_FACTOR, ROPE_TYPE = "rope base", "rope scaling factor", "rope scaling type"
# A float32 keeps this many, so a number that passed through one still compares equal.
_DIGITS = 6


@dataclass(frozen=True)
class Setting:
    # In JSON, as `spelled` writes it.
    value: str
    # The name of the contract's part that states it, or would.
    source: str
    kind: SettingKind = "function"
    # Whether the value is the library's, or is otherwise one that may vanish without a word.
    is_default: bool = False
    # Whether the library refuses the model without it.
    is_needed: bool = False
    # Whether only some loaders act on it.
    is_doubtful: bool = False
    # Whether it does no harm to give this value where there was none, as with a padding token.
    may_be_introduced: bool = False
    meaning: str | None = None


class Settings(NamedTuple):
    by_key: Mapping[str, Setting]
    # The library that wrote the files, with its version: `transformers 4.42.3`.
    saved_by: str | None = None
    # What lies in a place that older versions of that library do not read, with the first version that does.
    newer_places: Mapping[str, str] = {}


def spelled(value: Any) -> str:
    """Returns a value in JSON, spelled alike for equal numbers such as 10000 and 1e4."""
    return json.dumps(_rounded(value), ensure_ascii=False, sort_keys=True)


def _rounded(value: Any, depth: int = 0) -> Any:
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() else float(f"{value:.{_DIGITS}g}")
    if isinstance(value, list | tuple) and depth < 8:
        return [_rounded(item, depth + 1) for item in value]
    return value
