"""The files that describe a model, read as people save them; and its labels, wherever they are."""

import re
from typing import Any

from modelgate.analysis.analysis import Analysis
from modelgate.core import limits
from modelgate.core.description import Labels
from modelgate.core.errors import ReadError
from modelgate.sources.files import File
from modelgate.sources.paths import suffix

_REMEDY = "Correct it, or restore it."
# Where exporters list the classes. The last is OpenVINO's, which puts spaces between them.
_METADATA_KEYS = ("names", "labels", "classes", "class_names", "id2label", "model_info.labels")


def paths(analysis: Analysis) -> list[str]:
    """Returns the sorted paths of the existing files that describe the model, such as its config and labels."""
    return sorted({companion.path for companion in analysis.companions if analysis.tree.is_file(companion.path)})


def text_of(file: File) -> str:
    limits.require_within(file.path, "bytes", file.size, limits.COMPANION_BYTES)
    try:
        return file.head(file.size).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ReadError(file.path, f"it is not UTF-8 (at byte {error.start:,})", "Save it as UTF-8.") from error


def json_of(file: File) -> Any:
    return json_in(file.path, text_of(file))


def json_in(path: str, text: str) -> Any:
    """Parses the text of the JSON file at `path`. Raises ReadError."""
    from modelgate.core import bounded_json

    try:
        return bounded_json.loads(text, limits.COMPANION_VALUES, limits.COMPANION_VALUES)
    except bounded_json.TooLargeError as error:
        raise ReadError(path, f"{error}, which is modelgate's limit", _REMEDY) from error
    except ValueError as error:
        raise ReadError(path, f"it is not valid JSON ({error})", _REMEDY) from error


def labels(analysis: Analysis) -> Labels | None:
    """Returns a model's labels: from the file that the config names, else from the model itself. Raises ReadError."""
    if path := next((companion.path for companion in analysis.companions if companion.kind == "labels"), None):
        return Labels(path, labels_in(analysis.tree.file(path)), is_companion=True)
    return own_labels(analysis)


def own_labels(analysis: Analysis) -> Labels | None:
    """Returns the labels that a model's format or release keeps, else those in its metadata. Raises ReadError."""
    if found := next(filter(None, (description.labels() for description in analysis.descriptions)), None):
        return found
    metadata = analysis.model.metadata
    for key in filter(metadata.__contains__, _METADATA_KEYS):
        if names := labels_in_text(metadata[key], may_be_words=key == "model_info.labels"):
            return Labels(f"the metadata `{key}`", names, fit="usual")
    return None


def labels_in_text(text: str, may_be_words: bool = False) -> list[str] | None:
    """Returns the labels in a list or a dictionary that is written as JSON or as Python prints it, or else None."""
    import ast

    if len(text) > limits.LABEL_CHARACTERS:
        return None
    if not text.lstrip().startswith(("{", "[")):
        return text.split() if may_be_words else None
    try:
        stored = ast.literal_eval(text.strip())
        stored = stored.get("names", stored) if isinstance(stored, dict) else stored
        return listed_labels(
            "", {str(key): name for key, name in stored.items()} if isinstance(stored, dict) else stored
        )
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, ReadError):
        return None


def labels_in(file: File) -> list[str]:
    if suffix(file.path) == ".json":
        return listed_labels(file.path, json_of(file))
    text = text_of(file).rstrip()
    return [line.strip() for line in re.split(r"\r\n|\r|\n", text)] if text else []


def listed_labels(path: str, stored: Any) -> list[str]:
    """Returns the labels in parsed JSON: a list, names by index or indices by name, at the top or under a usual key."""
    if isinstance(stored, dict):
        holders = (stored.get(key) for key in ("id2label", "labels", "classes", "names"))
        stored = next((holder for holder in holders if isinstance(holder, dict | list)), stored)
    if isinstance(stored, list):
        return list(map(str, stored))
    pairs: list[tuple[str, Any]] = list(stored.items()) if isinstance(stored, dict) else [("", None)]
    if all(re.fullmatch("[0-9]{1,9}", key) for key, _ in pairs):
        by_index = {int(key): str(name[-1] if name and isinstance(name, list) else name) for key, name in pairs}
    elif all(type(index) is int for _, index in pairs):
        by_index = {index: name for name, index in pairs}
    else:
        raise ReadError(path, "it holds neither a list of labels nor labels by index", _REMEDY)
    if (gap := next((at for at in range(len(pairs)) if at not in by_index), None)) is not None:
        raise ReadError(path, f"it has {len(pairs):,} labels, but none with the index {gap:,}", _REMEDY)
    return [by_index[at] for at in range(len(by_index))]
