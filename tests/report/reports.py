"""Check results made by hand, for what reporters must cope with."""

import dataclasses
import json
from collections.abc import Mapping

from modelgate.core.errors import Location
from modelgate.core.results.check import CheckResult, Finding, ModelResult
from modelgate.core.results.metrics import Metrics
from tests.support import FIXTURES, write

VERSION_1 = FIXTURES / "reports/version-1.json"
HOSTILE = (
    "a|b`c``<img src=x>[l](http://e.test) @team #12 :tada: __i__ www.e.test $x$ </details> --> "
    "\n::error::x\r##[error]y \x1b[31m\x00\u202e\ud800 ]]> {0} 100%0A"
)
_CLOSED_SETS = {"status", "kind", "severity", "change", "role", "by", "of", "metric"}


def finding(rule="max-params", severity="error", **fields):
    defaults = {"kind": "violation", "subject": None, "message": "26,110 is over the limit of 25,000"}
    return Finding(rule=rule, severity=severity, **{**defaults, "location": Location("modelgate.yaml", 4), **fields})


def model(path="kws.tflite", *findings, **fields):
    status = "fail" if any(each.severity == "error" for each in findings) else "pass"
    defaults = {"format": "tflite", "status": status, "metrics": Metrics({"file_bytes": 61_200, "params": 26_110})}
    return ModelResult(path=path, findings=findings, **{**defaults, **fields})


def check(*models, **fields):
    statuses = {each.status for each in models}
    return CheckResult("error" if "error" in statuses else "fail" if "fail" in statuses else "pass", models, **fields)


def save(result, path="report.json"):
    return write(path, json.dumps(result.to_dict()))


def with_text(value, text):
    """The same result, with this text added to every string that is free to hold any."""
    if isinstance(value, str):
        return value + text
    if isinstance(value, Location):
        return value._replace(file=value.file + text)
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value) if field.name not in _CLOSED_SETS)
        return dataclasses.replace(value, **{name: with_text(getattr(value, name), text) for name in names})
    if isinstance(value, Mapping) and not isinstance(value, Metrics):
        return {key + text: with_text(item, text) for key, item in value.items()}
    return tuple(with_text(item, text) for item in value) if isinstance(value, tuple) else value
