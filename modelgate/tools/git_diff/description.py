"""This module describes one file in lines that git can compare, for the commands that run no diff driver."""

import os
import re
from collections.abc import Iterator

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare.capture import capture
from modelgate.analysis.metrics import METRICS
from modelgate.analysis.weights import places
from modelgate.core import display
from modelgate.core.errors import ReadError, pointer_behind
from modelgate.core.read_options import ReadOptions
from modelgate.formats import artifacts, loading
from modelgate.sources import content
from modelgate.sources.loose import LooseFile
from modelgate.sources.paths import suffix
from modelgate.sources.stack import Stack

# Older versions of git put a random prefix on the name of a temporary file, and not the file in a folder of its own.
_TEMPORARY = re.compile(r"[A-Za-z0-9]{6}_")
_DIGITS = 8


def describe(place: str) -> list[str]:
    """Returns a line for each fact of a model, so that a changed fact is a changed line. Another file gets one."""
    name = os.path.basename(place)
    name = name[7:] if os.path.isabs(place) and "git-blob-" not in place and _TEMPORARY.match(name) else name
    file = LooseFile(name, place).stored(name)
    identity = f"{display.size(content.size(file))}, sha256:{content.sha256(file)[:12]}"
    errors = []
    # Under its own name, a shard would need the others.
    for alias in dict.fromkeys((name, f"model{suffix(name)}")):
        try:
            return [*_models(Stack(LooseFile(alias, place)), alias), f"content: {identity}"]
        except ReadError as error:
            errors.append(error)
    if pointer := pointer_behind(errors[0]):
        return [f"{identity}; not read, since its {pointer.system} object is not here"]
    return [f"{identity}; cannot read it by itself: {errors[0].cause}"]


def _models(tree: Stack, path: str) -> Iterator[str]:
    inside = artifacts.held_by(tree, path, named=True)
    for model in [found.path for found in inside] if inside else [path]:
        analysis = loading.load(tree, model, ReadOptions())
        title = model.removeprefix(f"{path}/") if inside else "format"
        yield f"{title}: {analysis.model.seems or analysis.model.format}"
        yield from _facts(analysis)


def _facts(analysis: Analysis) -> Iterator[str]:
    model, snapshot = analysis.model, capture(analysis, True)
    for name, figure in metrics.figures(analysis, everything=True).items():
        if figure.value:
            bound = "at least " if figure.incomplete else ""
            yield f"{METRICS[name].title}: {bound}{METRICS[name].unit.exact(figure.value)}"
    for role, ports in (("input", model.inputs), ("output", metrics.outputs(analysis))):
        for port in ports or ():
            quantization = "" if port.scale is None else f", scale {port.scale:.6g}, zero point {port.zero_point}"
            yield f"{role} {port.names[0]}: {display.tensor(port.dtype, port.shape)}{quantization}"
    yield from (f"metadata {key}: {display.shorten(value, 200)}" for key, value in sorted(model.metadata.items()))
    for kind, use in sorted(snapshot.operators.items()):
        yield f"operator {kind}: {display.plural(use.count, 'use')}{f', version {use.version}' * (use.version > 1)}"
    for weight in snapshot.weights:
        values = f", values {weight.digest[:_DIGITS]}" if weight.digest else ""
        label = places.label(weight.name, weight.first_use)
        yield f"weight {label}: {display.tensor(weight.dtype, weight.shape)}{values}"
