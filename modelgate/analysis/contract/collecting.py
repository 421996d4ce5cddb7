"""Collects a model's contract from its format and its release."""

import hashlib
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from modelgate.analysis import companions, metrics, preprocessing, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract import label_files, served
from modelgate.analysis.contract.contract import METADATA, Contract, StoredLabels, StoredPart
from modelgate.core.description import Part
from modelgate.core.errors import ReadError
from modelgate.core.results.ports import SignatureInfo
from modelgate.core.secrets import masked
from modelgate.core.settings import Setting, Settings
from modelgate.sources import content
from modelgate.sources.tree import Tree

_DIGITS, _LONGEST_VALUE, _MOST_KEYS = 16, 60, 2000
_LONGEST_SETTING = 10_000


def contract(analysis: Analysis) -> Contract:
    """Returns what a model's callers rely on: its inputs, outputs, labels and settings.

    Call it through `Analysis.once`, since it parses the files beside the model.
    """
    model, stated = analysis.model, analysis.once(settings)
    others = (other for other in model.signatures if other != model.signature and not other.key.startswith("__"))
    return Contract(
        inputs=None if model.inputs is None else records.ports(model.inputs),
        outputs=None if model.outputs is None else records.ports(metrics.outputs(analysis)),
        ordered_interface=model.ordered_interface,
        signature=model.signature.key if model.signature else None,
        other_signatures=tuple(
            SignatureInfo(other.key, records.ports(other.inputs), records.ports(other.outputs))
            for other in sorted(others, key=lambda signature: signature.key)
        ),
        parts={name: _stored(part) for name, part in sorted(analysis.once(parts).items())},
        labels=_labels(analysis),
        label_files=label_files.collect(analysis) or None,
        preprocessing=preprocessing.of_model(analysis) or None,
        tabular=model.tabular,
        served=served.collect(analysis),
        settings={key: _stored_setting(key, setting) for key, setting in stated.by_key.items()} or None,
        saved_by=stated.saved_by,
        newer_places=stated.newer_places,
        optional_inputs=tuple(port.name for port in model.inputs or () if port.is_optional),
        outputs_inferred=model.outputs_inferred,
        builds_itself=model.builds_itself,
    )


def settings(analysis: Analysis) -> Settings:
    """Returns the value in effect of each setting of a model's format and of its release."""
    found = [own for description in analysis.descriptions if (own := description.settings())]
    return Settings(
        {key: setting for own in found for key, setting in own.by_key.items()},
        next((own.saved_by for own in found if own.saved_by), None),
        {place: since for own in found for place, since in own.newer_places.items()},
    )


def parts(analysis: Analysis) -> Mapping[str, Part]:
    """Returns, by name, the digest and settings of each file beside or packed in a model, and of its metadata."""
    found = {name: part for description in analysis.descriptions for name, part in description.parts().items()}
    described = {posixpath.basename(name) for name, part in found.items() if part.is_companion}
    in_release = {companion.path for companion in analysis.companions if companion.kind == "release"}
    for path in companions.paths(analysis):
        if (name := posixpath.basename(path)) not in described or path not in in_release:
            found[f"./{name}" if name in found else name] = Part(file_digest(analysis.tree, path), is_companion=True)
    derived = {*found, *analysis.format.derived_metadata}
    if keys := {key: value for key, value in analysis.model.metadata.items() if key not in derived}:
        found[METADATA] = Part(_digest(ascii(sorted(keys.items()))), keys)
    return found


def file_digest(tree: Tree, path: str) -> str:
    """Returns a short digest of a file that describes a model, which is the same with either line ending."""
    return content.of_text_file(tree.stored(path))[:_DIGITS]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def _short(value: str, longest: int = _LONGEST_VALUE) -> str:
    return value if len(value) <= longest else f"{len(value):,} characters ({_digest(value)[:8]})"


def _stored(part: Part) -> StoredPart:
    keys = {key: _short(value) for key, value in islice(part.keys.items(), _MOST_KEYS)}
    return StoredPart(
        part.digest[:_DIGITS], keys, part.is_companion, part.is_needed, part.has_settings, part.is_damaged
    )


def _stored_setting(key: str, setting: Setting) -> Setting:
    return replace(setting, value=_short(masked(setting.value, key), _LONGEST_SETTING))


def _labels(analysis: Analysis) -> StoredLabels | None:
    try:
        found = companions.labels(analysis)
    except ReadError as error:
        # The rule `labels` says why the file does not parse.
        return StoredLabels(error.path)
    return found and StoredLabels(found.source, tuple(found.names), found.is_companion)
