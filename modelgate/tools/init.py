"""A first config that today's models pass."""

import json
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.config import packs, settings
from modelgate.config.patterns import for_config
from modelgate.config.schema import FORMAT_VERSION
from modelgate.core import display
from modelgate.core.activations import RANDOM
from modelgate.core.errors import ModelgateError, NotAModelError, ReadError
from modelgate.core.model import Port
from modelgate.core.options.document import quoted
from modelgate.core.results.check import Finding
from modelgate.formats import loading
from modelgate.gate.errors import Errors
from modelgate.gate.evaluation import analyse, run_rules
from modelgate.gate.pairing import OldModel, Relation
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection
from modelgate.sources.paths import normalize, relative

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


def without_nested(selection: Selection) -> tuple[Selection, list[str]]:
    """Drops the models that a nearer config has, where an entry would never apply. Returns a note on each."""
    models, notes = dict(selection.models), []
    for path in selection.models:
        nearest = selection.configs.path_for(path)
        if relative(path, ".") is None:
            notes.append(f"{path} lies outside this folder, so its entry applies only with `--config`")
        elif nearest and relative(nearest, "."):
            del models[path]
            notes.append(f"{path} is left out, since it follows {nearest}")
    return selection._replace(models=models), notes


def write(
    selection: Selection, request: Request, headroom: float, samples: str | None = None, labels: str | None = None
) -> tuple[str, list[str], Errors]:
    """Returns the config's text, the paths of the models in it, and why the others are not."""
    entries: dict[str, str] = {}
    claimed: set[str] = set()
    defaults, inputs, errors = (
        settings.for_model(selection.configs.default, "."),
        list[Port](),
        Errors(selection.errors),
    )
    for path, must_read in selection.models.items():
        try:
            analysis = analyse(selection, path, request, defaults)
            entries[analysis.model.path] = "\n".join(
                _entry(analysis, defaults, request, headroom, _behaviour(analysis, samples, labels))
            )
            inputs += analysis.model.inputs or ()
            claimed |= analysis.model.files.keys() - {path}
        except ModelgateError as error:
            if must_read or not isinstance(error, NotAModelError):
                errors.add(path, error)
    if entries and not errors:
        loading.require_used(request.input_shapes, inputs)
    paths = [path for path in entries if path not in claimed]
    header = _HEADER.format(version=FORMAT_VERSION, pack=packs.DEFAULT, headroom=f"{headroom * 100:g}%")
    return header + "\n\n".join(entries[path] for path in paths) + "\n", paths, errors


def _entry(
    analysis: Analysis,
    defaults: settings.Settings,
    request: Request,
    headroom: float,
    behaviour: tuple[list[str], list[str]],
) -> Iterator[str]:
    model, options = analysis.model, request.read_options
    yield f"  - path: {for_config(model.path, '.')}"
    if model.seems:
        yield display.inert(f"    opaque: true  # {model.seems}, which is checked by size alone")
        defaults = defaults._replace(options={"opaque": True})
    if options.tags and model.tags:
        yield f"    tags: [{', '.join(map(quoted, options.tags))}]"
    if options.signature and model.signature:
        yield f"    signature: {quoted(options.signature)}"
    if options.checkpoint and "checkpoint" in analysis.format.capabilities:
        yield f"    checkpoint: {for_config(options.checkpoint, '.')}"
    if analysis.input_shapes:
        shapes = ", ".join(f"{quoted(name)}: {list(sizes)}" for name, sizes in analysis.input_shapes.items())
        yield f"    input-shapes: {{{shapes}}}"
    yield from (f"    {line}" for line in behaviour[0])
    yield "    rules:"
    lines = [
        *_budgets(analysis, headroom),
        *_pins("inputs", model.inputs),
        *_pins("outputs", metrics.outputs(analysis)),
        *behaviour[1],
    ]
    answers = run_rules(analysis, defaults, Relation(None), OldModel(model.path))
    lines += _ignores([finding for each in answers for finding in each.findings])
    yield from (f"      {line}" for line in lines)


def _behaviour(analysis: Analysis, samples: str | None, labels: str | None) -> tuple[list[str], list[str]]:
    """Returns the entry's settings and its rules, if the model runs on the samples."""
    if samples is None or not analysis.model.graphs:
        return [], []
    from modelgate.analysis.behaviour.trial import Trial

    trial = Trial(analysis, samples if samples == RANDOM else normalize(samples), labels)
    try:
        found, varies = trial.alone().behaviour, trial.varies()
    except ReadError as error:
        return [display.inert(f"# No rule runs it: {error.cause}. {error.remedy}")], []
    own = [f"sample-inputs: {samples if samples == RANDOM else for_config(samples, '.')}"]
    rules = ["runs: error" if varies else "# No `runs`: its outputs did not vary with these samples."]
    accuracy = next((each.new_accuracy for each in found.outputs if each.new_accuracy is not None), None)
    if labels is None or accuracy is None:
        return own, [*rules, "output-drift: {max-relative-error: 5%}"]
    own.append(f"sample-labels: {for_config(labels, '.') if labels.lower().endswith('.npy') else quoted(labels)}")
    # Two honest trainings differ by about this much on so many samples.
    margin = math.ceil(100 * max(2 * math.sqrt(2 * accuracy * (1 - accuracy) / found.samples), 0.01))
    limit = max(math.floor(100 * accuracy) - 2 * margin, 0)
    rules.append(f"output-drift: {{min-top1-agreement: {min(limit, 95)}%}}")
    return own, [*rules, f"min-accuracy: {{limit: {limit}%, max-drop: {margin}%}}  # from {accuracy:.1%}"]


def _budgets(analysis: Analysis, headroom: float) -> Iterator[str]:
    for metric in (METRICS[name] for name in _BUDGETED):
        figure = metrics.figure(analysis, metric.name)
        if figure.incomplete:
            yield display.inert(f"# No budget for {metric.title}: {figure.incomplete}")
        elif figure.value is not None:
            limit = _rounded_up(figure.value, headroom, _UNITS[metric.unit])
            yield f"max-{metric.key}: {limit}  # from {display.amount(figure.value, metric.unit)}"


def _rounded_up(value: int, headroom: float, units: Sequence[str]) -> str:
    """Rounds to three significant digits, but is exact where no headroom is wanted."""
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
