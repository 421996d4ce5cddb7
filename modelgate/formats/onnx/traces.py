"""ONNX Runtime's profile: a JSON list of events, with a `model_run` around each run."""

import json
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from modelgate.core.errors import ReadError
from modelgate.core.traces import TIMES, Record, Trace

_SUFFIX = "_kernel_time"
_REMEDY = "Set SessionOptions.enable_profiling, run the model, and pass the file that end_profiling() names."


def profile(path: str, content: bytes) -> Trace:
    try:
        events = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ReadError(path, "this is not ONNX Runtime's profile JSON, or it is cut short", _REMEDY) from error
    starts, records = [], []
    if isinstance(events, list):
        for event in events:
            if not isinstance(event, dict) or not isinstance(name := event.get("name"), str):
                raise ReadError(path, "damaged: an event has no name", _REMEDY)
            if event.get("cat") == "Session" and name == "model_run":
                starts.append(_number(path, event, "ts"))
            elif event.get("cat") == "Kernel" or (event.get("cat") == "Node" and name.endswith(_SUFFIX)):
                records.append(_record(path, event))
    if not records:
        raise ReadError(path, "this is not an ONNX Runtime profile with timed operators", _REMEDY)
    starts.sort()
    steps: dict[int, list[Record]] = {}
    for record in _without_nested_time(records):
        steps.setdefault(bisect_right(starts, record.start), []).append(record)
    return Trace(list(steps.values()), (*TIMES, "requested_bytes", "output_bytes", "runs"))


def _record(path: str, event: Mapping[str, Any]) -> Record:
    details = event["args"] if isinstance(event.get("args"), dict) else {}
    start, micros, thread = _number(path, event, "ts"), _number(path, event, "dur"), event.get("tid")
    thread = thread if isinstance(thread, int) else 0
    if event["cat"] == "Kernel":
        name = _text(details, "parent_name", event["name"]).removesuffix(_SUFFIX)
        amounts = {"micros": micros, "accelerator_micros": micros}
        return Record(name, _text(details, "op_name", name), "gpu", thread, start, micros, amounts)
    name = event["name"].removesuffix(_SUFFIX)
    kind, size = _text(details, "op_name", name), _number(path, {"output_size": 0, **details}, "output_size")
    amounts = {"micros": micros, "cpu_micros": micros, "runs": 1, "requested_bytes": size, "output_bytes": size}
    nameless = name == f"{kind}_{_text(details, 'node_index', '?')}"
    index = _number(path, details, "node_index") if nameless else None
    return Record(
        name,
        type=kind,
        device=_text(details, "provider", "cpu").lower(),
        thread=thread,
        start=start,
        duration=micros,
        amounts=amounts,
        position=index,
    )


def _without_nested_time(records: list[Record]) -> list[Record]:
    """Returns the records by start, with the time of a Loop's or an If's body taken out of its own."""
    ordered = sorted(records, key=lambda record: (record.start, -record.duration))
    nested = [0] * len(ordered)
    open_by_thread: dict[int, list[tuple[int, int]]] = {}
    for place, record in enumerate(ordered):
        if record.on_accelerator:
            continue
        around, end = open_by_thread.setdefault(record.thread, []), record.start + record.duration
        while around and around[-1][1] < end:
            around.pop()
        if around:
            nested[around[-1][0]] += record.duration
        around.append((place, end))
    for place, record in enumerate(ordered):
        if nested[place]:
            own = max(record.duration - nested[place], 0)
            ordered[place] = record._replace(amounts={**record.amounts, "micros": own, "cpu_micros": own})
    return ordered


def _text(fields: Mapping[str, Any], key: str, default: str) -> str:
    value = fields.get(key)
    return value if isinstance(value, str) and value else default


def _number(path: str, fields: Mapping[str, Any], key: str) -> int:
    """Returns a whole number from an event, which the profile may have written as text."""
    value = fields.get(key)
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        value = int(value)
    if not isinstance(value, int | float) or not 0 <= value < 2**63:
        raise ReadError(path, f"damaged: an event's `{key}` is not a count", _REMEDY)
    return int(value)
