"""Parses `config.pbtxt`, and gives its tensors in modelgate's terms."""

import difflib
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from google.protobuf import text_format

from modelgate.analysis.companions import text_of
from modelgate.core import display, limits
from modelgate.core.description import Mismatch
from modelgate.core.errors import ReadError
from modelgate.formats.common.protobuf.schema import message_class
from modelgate.releases.triton.folders import CONFIG, MOST_CONFIG_BYTES
from modelgate.sources.paths import join
from modelgate.sources.tree import Tree

REFUSED = "Triton refuses to load the model"
ANY_SIZE = -1
# By the number of a `Type`.
_DTYPES = (
    None,
    *"bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64 string bfloat16".split(),
)
# What a script fills in before the server starts.
_PLACEHOLDER = r"\$\{\w|\{\{\s*[\w.]+.*\}\}|\{%|:\s*\[?\s*(\$\w|\{\w+\}|<\w+>|%\w+%|@\w+@)"


class Parsed(NamedTuple):
    # None if it does not parse.
    config: Any
    # Why not, or what was left out of it.
    problem: Mismatch | None = None


def parse(tree: Tree, folder: str) -> Parsed:
    """Returns the config in a model's folder. Call it through `Tree.once`."""
    try:
        file = tree.file(join(folder, CONFIG))
        limits.require_within(file.path, "bytes", file.size, MOST_CONFIG_BYTES)
        text = text_of(file)
    except ReadError as error:
        return Parsed(None, Mismatch.of_unreadable(CONFIG, CONFIG, error))
    if re.search(_PLACEHOLDER, re.sub(r"(?m)^\s*#.*", "", text)):
        message = f"{CONFIG} is a template, and was not checked"
        return Parsed(None, Mismatch(CONFIG, message, "check it once it is filled in", unchecked=True, doubtful=True))
    try:
        return Parsed(_parse(text, allow_unknown_field=False))
    except (text_format.Error, ValueError, RecursionError) as error:
        return _with_error(text, str(error))


def _parse(text: str, *, allow_unknown_field: bool) -> Any:
    return text_format.Parse(text, _config_class()(), allow_unknown_field=allow_unknown_field)


def _config_class() -> Any:
    return message_class("triton/config", "Config", package_folder="releases")


def _with_error(text: str, error: str) -> Parsed:
    """Tells a field that a later Triton may know from a misspelt one, and from text that does not parse."""
    line = re.match(r"(\d+):\d+ : ('.*?': )?", error)
    where, cause = (f" at line {line[1]}", error[line.end() :]) if line else ("", error)
    if unknown := re.search(r'Message type "([\w.]+)" has no field named "(\w+)"', cause):
        known = _config_class().DESCRIPTOR.file.pool.FindMessageTypeByName(unknown[1]).fields_by_name
        message = f"{CONFIG} has the unknown field {display.shorten(unknown[2])}{where}"
        if close := difflib.get_close_matches(unknown[2][:100], list(known), 1, 0.75):
            return Parsed(None, Mismatch(unknown[2], f"{message}; did you mean {close[0]}?", REFUSED))
        try:
            problem = Mismatch(unknown[2], message, f"{REFUSED}, unless a later release has that field", doubtful=True)
            return Parsed(_parse(text, allow_unknown_field=True), problem)
        except (text_format.Error, ValueError, RecursionError):
            cause = f"unknown field {unknown[2]}"
    cause = re.sub(r'Message type "[\w.]+"', "it", cause).rstrip(".")
    return Parsed(None, Mismatch(CONFIG, f"{CONFIG} does not parse{where}: {display.shorten(cause, 160)}", REFUSED))


def dtype_of(tensor: Any) -> str | None:
    return _DTYPES[tensor.data_type] if 0 <= tensor.data_type < len(_DTYPES) else None


def type_name(dtype: str | None) -> str:
    """Returns a dtype as a config spells it, such as TYPE_FP32."""
    if dtype not in _DTYPES:
        return str(dtype)
    return str(_config_class().DESCRIPTOR.file.enum_types_by_name["Type"].values_by_number[_DTYPES.index(dtype)].name)


def model_dims(tensor: Any) -> list[int]:
    """Returns the sizes of a tensor on the model's side of a reshape, without the batch."""
    return list(tensor.reshape.shape if tensor.HasField("reshape") else tensor.dims)


def with_batch(dims: Sequence[int], is_batched: bool) -> list[int]:
    return [ANY_SIZE, *dims] if is_batched else list(dims)


def shown(dims: Sequence[int]) -> str:
    return display.shorten(f"[{', '.join(map(str, dims))}]", 80)


def tensors(config: Any) -> Iterator[tuple[str, Any]]:
    """Yields each input and output, with its role."""
    yield from (("input", tensor) for tensor in config.input)
    yield from (("output", tensor) for tensor in config.output)


def parameter(config: Any, key: str) -> str:
    return str(config.parameters[key].string_value) if key in config.parameters else ""


def served_versions(config: Any, present: Sequence[int]) -> list[int]:
    """Returns those of the versions, oldest first, that the config's policy serves. By default that is the newest."""
    policy = config.version_policy
    if policy.HasField("specific"):
        return [number for number in present if number in policy.specific.versions]
    if policy.HasField("all") or (config.HasField("version_policy") and not policy.HasField("latest")):
        return list(present)
    count = policy.latest.num_versions if policy.HasField("latest") else 1
    return list(present[max(len(present) - count, 0) :])
