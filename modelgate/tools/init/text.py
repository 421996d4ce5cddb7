"""This module writes the text of a first config."""

import json
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from modelgate.analysis.metrics import METRICS
from modelgate.config import packs
from modelgate.config.patterns import for_config
from modelgate.config.schema import FORMAT_VERSION
from modelgate.core import display
from modelgate.core.model import Port
from modelgate.core.options.document import quoted
from modelgate.core.units import BYTES
from modelgate.tools.init.grouping import Group
from modelgate.tools.init.survey import APP_PACK, Found, SurveyedModel

_HEADER = """\
# What modelgate checks. `modelgate rules` lists the rules and packs; `modelgate rules NAME` explains one.
version: {version}
extends: [{packs}]

# For every model, also one that is added later.
rules:
  max-file-bytes: {most}  # from the largest, {largest}
  max-growth: {{file-bytes: {headroom}}}  # over the base, as in a pull request

# Each limit is the figure when this file was written, plus {headroom}.
# Take out `optional` where a model that is removed should stop the check.
models:
"""


def config(groups: Sequence[Group], headroom: float) -> str:
    models = [model for group in groups for model in group.models]
    largest = max(model.figures["file_bytes"] for model in models)
    header = _HEADER.format(
        version=FORMAT_VERSION,
        packs=", ".join([packs.DEFAULT, *[APP_PACK] * all(model.is_in_app for model in models)]),
        most=_rounded_up(largest, headroom, BYTES.suffixes),
        largest=display.size(largest),
        headroom=f"{headroom * 100:g}%",
    )
    return header + "\n\n".join("\n".join(_entry(group, headroom)) for group in groups) + "\n"


def _entry(group: Group, headroom: float) -> Iterator[str]:
    models, first = group.models, group.models[0]
    paths = [quoted(path) if path.endswith("/") else for_config(path, ".") for path in group.paths]
    count = f"  # {len(models):,} models" if models[1:] else ""
    if not paths[1:]:
        yield f"  - path: {paths[0]}{count}"
    else:
        yield from (f"  - path:{count}", *(f"      - {path}" for path in paths))
    yield from (f"    {line}" for line in ("optional: true", *first.settings, "rules:"))
    lines = [
        *_budgets(models, headroom),
        # Any other model has a base, against which `interface-change` guards it.
        *(_pins("inputs", [model.inputs for model in models]) if first.is_generated else ()),
        *(_pins("outputs", [model.outputs for model in models]) if first.is_generated else ()),
        *first.behaviour,
        *_ignores([found for model in models for found in model.findings]),
    ]
    yield from (f"      {line}" for line in lines)


def _budgets(models: Sequence[SurveyedModel], headroom: float) -> Iterator[str]:
    for metric in (METRICS[name] for name in models[0].figures):
        most = max(model.figures[metric.name] for model in models)
        limit = _rounded_up(most, headroom, metric.unit.suffixes)
        yield f"max-{metric.key}: {limit}  # from {metric.unit.show(most)}"
    for name, cause in models[0].unknown.items():
        yield display.inert(f"# No budget for {METRICS[name].title}: {cause}")


def _rounded_up(value: float, headroom: float, units: Sequence[str]) -> str:
    """Rounds to three significant digits, but is exact where no headroom is wanted."""
    limit = math.ceil(value * (1 + Fraction(str(headroom))))
    if not headroom:
        return f"{limit}{units[0]}"
    step = 10 ** max(len(str(limit)) - 3, 0)
    limit = -(-limit // step) * step
    power = min((len(str(limit)) - 1) // 3, len(units) - 1)
    return f"{(Decimal(limit) / 1000**power).normalize():f}{units[power]}"


def _pins(role: str, lists: Sequence[Sequence[Port] | None]) -> Iterator[str]:
    """Yields the config lines that pin the inputs or outputs on which all the models agree."""
    known = [ports for ports in lists if ports is not None]
    if len(known) < len(lists) or len({tuple(port.names[0] for port in ports) for ports in known}) > 1:
        return
    yield f"{role}:" if known[0] else f"{role}: []"
    for ports in zip(*known, strict=True):
        first, *others = (_fields(port) for port in ports)
        agreed = (f"{key}: {text}" for key, text in first.items() if text and all(it[key] == text for it in others))
        yield f"  - {{{', '.join(agreed)}}}"


def _fields(port: Port) -> dict[str, str | None]:
    sizes = port.shape and [size if isinstance(size, int) else None for size in port.shape]
    is_quantized = port.scale is not None and math.isfinite(port.scale) and port.zero_point is not None
    return {
        "name": quoted(port.names[0]),
        "dtype": port.dtype,
        "shape": None if sizes is None else json.dumps(sizes),
        "scale": f"{port.scale:.9g}" if is_quantized else None,
        "zero-point": str(port.zero_point) if is_quantized else None,
    }


def _ignores(findings: Sequence[Found]) -> Iterator[str]:
    subjects: dict[str, dict[str | None, None]] = {}
    for rule, subject in findings:
        subjects.setdefault(rule, {})[subject] = None
    if subjects:
        yield "# Found when this file was written. Fix each, then take it out."
    for rule, found in subjects.items():
        yield from (f"{rule}:", "  ignore:")
        yield from (f"    - {quoted(subject or '')}" for subject in found)
