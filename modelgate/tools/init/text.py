"""This module writes the text of a first config, and of the entries that `--update` adds."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from modelgate.analysis.metrics import METRICS, RECORDED
from modelgate.config import packs
from modelgate.config.editor import Addition
from modelgate.config.patterns import for_config, spellable
from modelgate.config.schema import FORMAT_VERSION
from modelgate.core import display
from modelgate.core.model import Port
from modelgate.core.options.document import quoted
from modelgate.core.units import BYTES
from modelgate.tools.init.grouping import Family
from modelgate.tools.init.survey import SurveyedModel

_HEADER = """\
# Limits are today's figures plus {headroom}. `modelgate accept` moves them for an intended change.
version: {version}
extends: [{packs}]
rules:  # For every model, also one that is added later.
  max-file-bytes: {most}
  max-growth: {growth}
"""
_FIRST_FAMILY_LINES, _LINES_PER_FAMILY = 15, 3
# Growth of this much always passes: a new converter or a longer name adds a few kilobytes to any model.
_LEAST_FLOOR = 10_000
# A model whose size follows from its training may double, up to this much.
_GREATEST_FLOOR = 1_000_000


class _Entry(NamedTuple):
    path: str
    # Each is a `key: value` of one line, which is valid inside brackets too.
    settings: tuple[str, ...]
    rules: tuple[str, ...]

    def lines(self, *, is_compact: bool) -> list[str]:
        rules = (
            [f"rules: {{{', '.join(self.rules)}}}"] if is_compact else ["rules:", *(f"  {rule}" for rule in self.rules)]
        )
        return [f"path: {self.path}", *self.settings, *rules]


def config(families: Sequence[Family], headroom: float) -> str:
    """Returns a config of at most 15 lines for one family and 3 for each further one, if their settings allow that."""
    own_packs = {model.pack for family in families for model in family.models}
    shared = list(filter(None, own_packs)) if len(own_packs) == 1 else []
    header = _HEADER.format(
        version=FORMAT_VERSION,
        packs=", ".join([packs.DEFAULT, *shared]),
        most=max((_size_limit(family.models, headroom) for family in families), key=BYTES.parse),
        growth=_growth(headroom, _LEAST_FLOOR),
        headroom=f"{headroom * 100:g}%",
    ).splitlines()
    entries = [_entry(family, headroom, shared, with_ignores=True) for family in families]
    room = _FIRST_FAMILY_LINES + _LINES_PER_FAMILY * (len(entries) - 1) - len(header)
    layouts = [_listed(entries, is_compact=False), _listed(entries, is_compact=True), _with_anchors(entries)]
    body = next((lines for lines in layouts if len(lines) <= room), min(layouts, key=len))
    return "".join(f"{line}\n" for line in (*header, *body))


def additions(families: Sequence[Family], headroom: float, extended: Sequence[str]) -> Iterator[Addition]:
    """Yields the entries for an existing config, which already extends some packs and has its own view of warnings."""
    for family in families:
        lines = _entry(family, headroom, extended, with_ignores=False).lines(is_compact=True)
        yield Addition(lines, f"{{{', '.join(lines)}}}")


def _listed(entries: Sequence[_Entry], *, is_compact: bool) -> list[str]:
    lines = ["models:"]
    for entry in entries:
        first, *others = entry.lines(is_compact=is_compact)
        lines += [f"  - {first}", *(f"    {line}" for line in others)]
    return lines


def _with_anchors(entries: Sequence[_Entry]) -> list[str]:
    """Lists the entries with each set of several settings written once, under a YAML anchor."""
    anchors: dict[tuple[str, ...], str] = {}
    for entry in entries:
        if entry.settings[1:] and entry.settings not in anchors:
            key, _, value = entry.settings[1].partition(": ")
            name = value.strip("[]") if key == "extends" else key
            anchors[entry.settings] = f"{name}-{len(anchors) + 1}" if name in anchors.values() else name
    merged = [
        entry._replace(settings=(f"<<: *{anchors[entry.settings]}",)) if entry.settings[1:] else entry
        for entry in entries
    ]
    definitions = [f"x-{name}: &{name} {{{', '.join(settings)}}}" for settings, name in anchors.items()]
    return [*definitions, *_listed(merged, is_compact=True)]


def _entry(family: Family, headroom: float, extended: Sequence[str], *, with_ignores: bool) -> _Entry:
    models, first = family.models, family.models[0]
    paths = [quoted(spellable(path)) if path.endswith("/") else for_config(path, ".") for path in family.paths]
    pack = [f"extends: [{first.pack}]"] if first.pack and first.pack not in extended else []
    rules = [f"max-{METRICS[RECORDED].key}: {_size_limit(models, headroom)}", *_other_budgets(models, headroom)]
    if (floor := _floor(models)) > _LEAST_FLOOR:
        rules.append(f"max-growth: {_growth(headroom, floor)}")
    # Any other model has a base, against which `interface-change` guards it.
    if first.is_generated:
        rules += _pins("inputs", [model.inputs for model in models])
        rules += _pins("outputs", [model.outputs for model in models])
    rules += [*first.behaviour, *(_ignores(models) if with_ignores else ())]
    path = f"[{', '.join(paths)}]" if paths[1:] else paths[0]
    return _Entry(path, ("optional: true", *pack, *first.settings), tuple(rules))


def _size_limit(models: Sequence[SurveyedModel], headroom: float) -> str:
    largest = max(model.size for model in models)
    return BYTES.limit_for(largest, headroom and max(headroom, _floor(models) / max(largest, 1)))


def _floor(models: Sequence[SurveyedModel]) -> float:
    """Returns by how many bytes a retraining alone may make a family's models larger."""
    sizes = [model.size for model in models if model.grows_in_training]
    return min(max(*sizes, _LEAST_FLOOR), _GREATEST_FLOOR) if sizes else 0


def _growth(headroom: float, floor: float) -> str:
    # Rounding to the first digit gives a figure that a person would write.
    amount = BYTES.show(round(floor, 1 - len(str(int(floor)))))
    share = display.exact_share(headroom)
    return f"{{{METRICS[RECORDED].key}: {f'[{share}, {amount}]' if headroom else share}}}"


def _other_budgets(models: Sequence[SurveyedModel], headroom: float) -> Iterator[str]:
    for name in models[0].figures:
        if name != RECORDED and all(name in model.figures for model in models):
            most = max(model.figures[name] for model in models)
            yield f"max-{METRICS[name].key}: {METRICS[name].unit.limit_for(most, headroom)}"


def _pins(role: str, lists: Sequence[Sequence[Port] | None]) -> Iterator[str]:
    """Yields the rule that pins the inputs or outputs on which all the models agree."""
    known = [ports for ports in lists if ports is not None]
    if len(known) < len(lists) or len({tuple(port.names[0] for port in ports) for ports in known}) > 1:
        return
    pins = []
    for ports in zip(*known, strict=True):
        first, *others = (_fields(port) for port in ports)
        agreed = (
            f"{key}: {text}" for key, text in first.items() if text and all(other[key] == text for other in others)
        )
        pins.append(f"{{{', '.join(agreed)}}}")
    yield f"{role}: [{', '.join(pins)}]"


def _fields(port: Port) -> dict[str, str | None]:
    sizes = port.shape and [size if isinstance(size, int) else None for size in port.shape]
    is_quantized = port.scale is not None and math.isfinite(port.scale) and port.zero_point is not None
    return {
        "name": quoted(spellable(port.names[0])),
        "dtype": port.dtype,
        "shape": None if sizes is None else json.dumps(sizes),
        "scale": f"{port.scale:.9g}" if is_quantized else None,
        "zero-point": str(port.zero_point) if is_quantized else None,
    }


def _ignores(models: Sequence[SurveyedModel]) -> Iterator[str]:
    subjects: dict[str, dict[str, None]] = {}
    for rule, subject in (found for model in models for found in model.findings):
        subjects.setdefault(rule, {})[quoted(spellable(subject or ""))] = None
    for rule, found in subjects.items():
        yield f"{rule}: {{ignore: [{', '.join(found)}]}}"
