"""A Chrome trace, for Perfetto or chrome://tracing."""

import json
from typing import Any

from modelgate.core.results.profile import ProfileResult


def render(result: ProfileResult) -> str:
    devices = {name: number for number, name in enumerate(dict.fromkeys(span.device for span in result.spans))}
    origin = min((span.start for span in result.spans), default=0)
    events: list[dict[str, Any]] = [
        {"ph": "M", "name": "process_name", "pid": number, "args": {"name": name}} for name, number in devices.items()
    ]
    for span in result.spans:
        details = {"op": span.type, "step": span.step, "requested_bytes": span.requested_bytes}
        events.append(
            {
                "ph": "X",
                "name": span.name,
                "cat": span.type,
                "pid": devices[span.device],
                "tid": span.thread,
                "ts": span.start - origin,
                "dur": span.duration,
                "args": {key: value for key, value in details.items() if value is not None},
            }
        )
    return '{"traceEvents": [\n' + ",\n".join(map(json.dumps, events)) + "\n]}\n"
