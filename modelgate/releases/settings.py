"""What the releases share in working out their settings: a config's keys, with its library's defaults."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from modelgate.core.secrets import masked
from modelgate.core.settings import Setting, SettingKind, spelled
from modelgate.releases import defaults, harmless

# Without these, a library does not know which class to build.
_NEEDED = ("model_type", "_class_name", "peft_type")


class Value(NamedTuple):
    value: Any
    is_default: bool = False


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def without_incidental(stored: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in stored.items() if not harmless.is_incidental(key)}


def effective(stored: Mapping[str, Any], entry: Mapping[str, Any]) -> dict[str, Value]:
    """Returns a config's values by their dotted keys and present names, with the defaults of its class's entry."""
    renamed = entry.get("renamed", {})
    stated = {renamed.get(key, [key])[0]: value for key, value in without_incidental(stored).items()}
    # A stated object replaces the default as a whole.
    absent = {key: value for key, value in entry.get("defaults", {}).items() if key not in stated}
    values = {key: Value(value, True) for key, value in defaults.flattened(absent)}
    return values | {key: Value(value) for key, value in defaults.flattened(stated)}


def settings_of(
    values: Mapping[str, Value], source: str, prefix: str = "", kind: SettingKind = "function"
) -> Iterator[tuple[str, Setting]]:
    """Yields each value as a setting of that kind, unless its key is known to be harmless."""
    for key, (value, is_default) in values.items():
        if not harmless.is_incidental(key):
            # To a processor, a key such as `max_length` is no default for sampling.
            is_input_limit = kind == "preprocessing" and re.fullmatch(harmless.SAMPLING, key)
            own_kind: SettingKind = "harmless" if harmless.is_harmless(key) and not is_input_limit else kind
            text = masked(spelled(value), key)
            yield prefix + key, Setting(text, source, own_kind, is_default or value is None, is_needed=key in _NEEDED)
