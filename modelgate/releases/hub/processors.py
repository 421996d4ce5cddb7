"""The settings of a release's image, video and audio processors, wherever transformers 4 or 5 keeps them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from modelgate.core.settings import Setting, spelled
from modelgate.releases import defaults
from modelgate.releases.hub.folder import Folder
from modelgate.releases.settings import as_dict, effective, settings_of

SINGLE, VIDEO, COMBINED = "preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json"
_IMAGE, _AUDIO, _VIDEO = "image_processor", "feature_extractor", "video_processor"
# The keys of `processor_config.json` that hold a whole processor.
_NESTED = {_IMAGE: _IMAGE, _AUDIO: _AUDIO, "audio_processor": _AUDIO, _VIDEO: _VIDEO}
_CLASS_KEYS = ("image_processor_type", "video_processor_type", "feature_extractor_type")
# These say how a result is handed over, or follow from other keys.
_LEFT_OUT = (
    *("data_format", "input_data_format", "device", "return_tensors", "disable_grouping", "default_to_square"),
    *("return_metadata", "n_samples", "nb_max_frames", "mel_filters", "chat_template", *_CLASS_KEYS),
)
# By the key that turns a step on, the keys that only that step reads.
_STEPS = {
    "do_normalize": ("image_mean", "image_std"),
    "do_rescale": ("rescale_factor",),
    "do_resize": ("size", "resample"),
    "do_center_crop": ("crop_size",),
}


def sections(folder: Folder) -> dict[str, tuple[str, Mapping[str, Any]]]:
    """Returns the file and the keys of each processor, by its role. transformers prefers a nested one to a file."""
    found: dict[str, tuple[str, Mapping[str, Any]]] = {}
    if single := folder.json_or_empty(SINGLE):
        found[_role(single)] = SINGLE, single
    if video := folder.json_or_empty(VIDEO):
        found[_VIDEO] = VIDEO, video
    combined = folder.json_or_empty(COMBINED)
    return found | {role: (COMBINED, combined[key]) for key, role in _NESTED.items() if as_dict(combined.get(key))}


def has_what_was_in(folder: Folder, lost: str) -> bool:
    """Says whether another file now holds the kind of processor that a lost one held."""
    roles = sections(folder).keys()
    return _VIDEO in roles if lost == VIDEO else bool(roles - {_VIDEO})


def _role(stored: Mapping[str, Any]) -> str:
    is_audio = "sampling_rate" in stored or "sampling_rate" in _entry(stored, _AUDIO)[1].get("defaults", ())
    return _AUDIO if is_audio and "image_processor_type" not in stored else _IMAGE


def _entry(stored: Mapping[str, Any], role: str) -> tuple[str, Mapping[str, Any]]:
    """Returns a processor's class under its present name, and that class's entry."""
    name = str(next(filter(None, map(stored.get, (f"{role}_type", *_CLASS_KEYS))), ""))
    name = re.sub("(Fast|Pil)$", "", name)
    if role == _IMAGE:
        name = name.replace("FeatureExtractor", "ImageProcessor")
    return name, defaults.entry("processors", name)


def settings(folder: Folder) -> Iterator[tuple[str, Setting]]:
    by_model_type = defaults.entry("processors", "").get(str(folder.json_or_empty("config.json").get("model_type")))
    for role, (source, stored) in sections(folder).items():
        if role == _IMAGE and by_model_type and not any(map(stored.get, _CLASS_KEYS)):
            stored = {**stored, "image_processor_type": by_model_type}
        yield from of_one(stored, role, source, f"{role}.")
    rest = {key: value for key, value in folder.json_or_empty(COMBINED).items() if key not in (*_NESTED, *_LEFT_OUT)}
    yield from settings_of(effective(rest, {}), COMBINED, "processor.", "preprocessing")


def of_one(stored: Mapping[str, Any], role: str, source: str, prefix: str) -> Iterator[tuple[str, Setting]]:
    """Yields the settings of one processor."""
    name, entry = _entry(stored, role)
    renamed = entry.get("renamed", {})
    # Null means that the class's default holds.
    stated = {key: value for key, value in stored.items() if value is not None}
    known = {
        key: value
        for key, value in entry.get("defaults", {}).items()
        if key in ("size", "crop_size") or key not in renamed
    }
    stated = _with_sizes(stated, known, renamed)
    values = {key: value for key, value in effective(stated, {"defaults": known}).items() if key not in _LEFT_OUT}
    unused = {key for step, keys in _STEPS.items() if step in values and not values[step].value for key in keys}
    for key, setting in settings_of(values, source, kind="preprocessing"):
        # Some classes replace the stated colour by the mean as they load.
        setting = replace(setting, is_doubtful=key.endswith("background_color"))
        yield prefix + key, replace(setting, kind="harmless") if key.partition(".")[0] in unused else setting
    if name:
        yield f"{prefix}type", Setting(spelled(name), source, "preprocessing", is_doubtful=True)


def _with_sizes(stated: dict[str, Any], known: Mapping[str, Any], renamed: Mapping[str, list[str]]) -> dict[str, Any]:
    """Spells each size as an object, which older configs give as a number, a pair or further keys."""
    for key in ("size", "crop_size"):
        size = stated.get(key)
        if type(size) is int and key in renamed:
            stated[key] = as_dict(known.get(key)) | {path.partition(".")[2]: size for path in renamed[key]}
        elif isinstance(size, list) and len(size) == 2:
            stated[key] = {"height": size[0], "width": size[1]}
        elif isinstance(size, dict):
            stated[key] = {side: length for side, length in size.items() if length is not None}
    edges = {"max_size": "longest_edge", "max_pixels": "longest_edge", "min_pixels": "shortest_edge"}
    for key, edge in edges.items():
        size = as_dict(stated.get("size", known.get("size")))
        if key in stated and (key in renamed or (key == "max_size" and "shortest_edge" in size)):
            stated["size"] = {side: length for side, length in size.items() if side not in edges} | {
                edge: stated.pop(key)
            }
    return stated
