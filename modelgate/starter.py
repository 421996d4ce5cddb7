"""A first config that today's models pass."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from modelgate import gate
from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.config import config, packs, settings
from modelgate.config.patterns import for_config
from modelgate.config.schema import FORMAT_VERSION
from modelgate.core import display
from modelgate.core.errors import ModelgateError, NotAModelError
from modelgate.core.model import Port
from modelgate.core.options.document import quoted
from modelgate.core.results.check import Finding
from modelgate.evaluation import Evaluation
from modelgate.formats.loading import GivenShapes
from modelgate.request import Request
from modelgate.selection import Selection
from modelgate.sources.paths import relative

_BUDGETED = ("file_bytes", "params", "weight_bytes", "macs", "peak_activation_bytes")
_UNITS = {"bytes": (" B", " KB", " MB", " GB", " TB"), "count": ("", "k", "M", "G", "T")}
_HEADER = """\
# What modelgate checks. `modelgate rules` lists the rules and packs; `modelgate rules NAME` explains one.
version: {version}
extends: [{pack}]

# For every model. This one compares with a base, as in a pull request.
# rules:
#   max-growth: {{file-bytes: 5%}}

# Each limit is the figure when this file was written, plus {headroom}.
models:
"""


def leave_out_nested(selection: Selection) -> Iterator[str]:
    """Drops the models that a nearer config has, where an entry would never apply. Gives a note on each."""
    for path in list(selection.models):
        nearest = selection.configs.path_for(path)
        if relative(path, ".") is None:
            yield f"{path} lies outside this folder, so its entry applies only with `--config`"
        elif nearest and relative(nearest, "."):
            del selection.models[path]
            yield f"{path} is left out, since it follows {nearest}"


def write(selection: Selection, request: Request, headroom: float) -> tuple[str, list[str]]:
    """The config's text, and the paths of the models in it. Unreadable ones are left in `selection.errors`."""
    entries: dict[str, str] = {}
    claimed: set[str] = set()
    defaults, shapes = settings.for_model(config.default(selection.tree), "."), GivenShapes(request.input_shapes)
    for path, must_read in sorted(selection.models.items()):
        try:
            analysis = gate.analyse(selection, path, defaults, request)
            entries[analysis.model.path] = "\n".join(_entry(analysis, defaults, request, headroom))
            shapes.note(analysis.model)
            claimed |= analysis.model.files.keys() - {path}
        except ModelgateError as error:
            if must_read or not isinstance(error, NotAModelError):
                selection.record(path, error)
    if entries and not selection.errors:
        shapes.require_all_used()
    paths = [path for path in entries if path not in claimed]
    header = _HEADER.format(version=FORMAT_VERSION, pack=packs.DEFAULT, headroom=f"{headroom * 100:g}%")
    return header + "\n\n".join(entries[path] for path in paths) + "\n", paths


def _entry(analysis: Analysis, defaults: settings.Settings, request: Request, headroom: float) -> Iterator[str]:
    model, options = analysis.model, request.read_options
    yield f"  - path: {for_config(model.path, '.')}"
    if options.tags and model.tags:
        yield f"    tags: [{', '.join(map(quoted, options.tags))}]"
    if options.signature and model.signature:
        yield f"    signature: {quoted(options.signature)}"
    if options.checkpoint and "checkpoint" in analysis.format.capabilities:
        yield f"    checkpoint: {for_config(options.checkpoint, '.')}"
    if analysis.input_shapes:
        shapes = ", ".join(f"{quoted(name)}: {list(sizes)}" for name, sizes in analysis.input_shapes.items())
        yield f"    input-shapes: {{{shapes}}}"
    yield "    rules:"
    lines = [
        *_budgets(analysis, headroom),
        *_pins("inputs", model.inputs),
        *_pins("outputs", metrics.outputs(analysis)),
    ]
    lines += _ignores(Evaluation(analysis, defaults).findings)
    yield from (f"      {line}" for line in lines)


def _budgets(analysis: Analysis, headroom: float) -> Iterator[str]:
    for metric in (METRICS[name] for name in _BUDGETED):
        figure = metrics.figure(analysis, metric.name)
        if figure.incomplete:
            yield display.inert(f"# No budget for {metric.title}: {figure.incomplete}")
        elif figure.value is not None:
            limit = _rounded_up(figure.value, headroom, _UNITS[metric.unit])
            yield f"max-{metric.key}: {limit}  # from {display.amount(figure.value, metric.unit)}"


def _rounded_up(value: int, headroom: float, units: Sequence[str]) -> str:
    """Three significant digits, but exact where no headroom is wanted."""
    limit = math.ceil(value * (1 + Fraction(str(headroom))))
    if not headroom:
        return f"{limit}{units[0]}"
    step = 10 ** max(len(str(limit)) - 3, 0)
    limit = -(-limit // step) * step
    power = min((len(str(limit)) - 1) // 3, len(units) - 1)
    return f"{(Decimal(limit) / 1000**power).normalize():f}{units[power]}"


def _pins(role: str, ports: Sequence[Port] | None) -> Iterator[str]:
    if ports is not None:
        yield f"{role}:" if ports else f"{role}: []"
    for port in ports or ():
        fields = {"name": quoted(port.names[0]), "dtype": port.dtype}
        if port.shape is not None:
            fields["shape"] = json.dumps([size if isinstance(size, int) else None for size in port.shape])
        yield f"  - {{{', '.join(f'{key}: {value}' for key, value in fields.items() if value)}}}"


def _ignores(findings: Sequence[Finding]) -> Iterator[str]:
    subjects: dict[str, list[str | None]] = {}
    for finding in findings:
        subjects.setdefault(finding.rule, []).append(finding.subject)
    if subjects:
        yield "# Found when this file was written. Fix each, then take it out."
    for rule, found in subjects.items():
        if None in found:
            yield f"{rule}: off"
        else:
            yield from (f"{rule}:", "  ignore:")
            yield from (f"    - {quoted(subject or '')}" for subject in dict.fromkeys(found))
