"""What `init` learns of one model."""

import posixpath
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from modelgate.analysis import metrics
from modelgate.analysis.analysis import Analysis, Figure
from modelgate.config import packs
from modelgate.config.documents import Inline
from modelgate.config.finder import Configs
from modelgate.config.patterns import for_config
from modelgate.config.settings import Settings
from modelgate.core import display
from modelgate.core.model import Model, Port
from modelgate.core.options.document import quoted
from modelgate.core.results.check import Finding
from modelgate.gate.base.old_model import Relation
from modelgate.gate.evaluate.rules import run_rules
from modelgate.gate.judge import severity
from modelgate.gate.read_cache import ReadCache
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.releases import registry as releases
from modelgate.rules.registry import RULES
from modelgate.sources import c_arrays, git
from modelgate.sources.paths import ancestors, parent, relative, suffix
from modelgate.sources.urls import is_url
from modelgate.tools.init import samples
from modelgate.tools.init.samples import Samples

# Where each weight is used more often than this, as in a convolution, the size says little about the compute.
_MACS_PER_PARAMETER = 2
_APP_FILES = ("AndroidManifest.xml", "build.gradle", "build.gradle.kts", "pubspec.yaml", "Podfile", ".xcodeproj")
_APP_PACK, _FIRMWARE_PACK, _RELEASE_PACK = "mobile", "tflite-micro", "hub-release"
# A rule, and the subject of its finding.
Found = tuple[str, str | None]


class SurveyedModel(NamedTuple):
    path: str
    format: str
    files: frozenset[str]
    # Whether its files may be split or joined differently tomorrow.
    may_be_resharded: bool
    is_unread: bool
    # Whether retraining changes its size, as it does a forest's.
    grows_in_training: bool
    # What models of one kind have in common, whatever their values are.
    architecture: Hashable
    # The glob of all its numbered versions, in a model server's folder.
    served_versions: str | None
    pack: str | None
    # The entry's other settings, and the rules that run the model, each as a `key: value` of one line.
    settings: tuple[str, ...]
    behaviour: tuple[str, ...]
    # The package that those rules need.
    runtime: str | None
    # The figures that deserve a budget, and the metrics that would but are only lower bounds.
    figures: Mapping[str, float]
    unknown: tuple[str, ...]
    inputs: tuple[Port, ...] | None
    outputs: tuple[Port, ...] | None
    # Whether git ignores it, so that no commit holds a base for it.
    is_generated: bool
    # The findings that its entry ignores; and its faults, which no entry may ignore.
    findings: tuple[Found, ...]
    faults: tuple[Finding, ...]
    # What the user should know of why its entry lacks something.
    notes: tuple[str, ...]

    @property
    def size(self) -> float:
        return self.figures[metrics.RECORDED]


class Survey:
    def __init__(self, selection: Selection, request: Request, samples: Samples) -> None:
        self._selection, self._request, self._samples = selection, request, samples
        self._with_packs, self._is_app = cache(self._with_packs_now), cache(self._is_app_now)

    def of(self, path: str) -> SurveyedModel:
        selection, own = self._selection, self._with_packs()._replace(path=path)
        is_alone = len(selection.models) == 1
        analysis = ReadCache(self._request).new(selection.tree, own, fetch=self._request.fetch, is_alone=is_alone)
        model, findings = analysis.model, self._findings(analysis)
        faults = tuple(finding for finding in findings if finding.severity == "error")
        is_generated = self._is_generated(path)
        pack, sign = _pack_for(analysis, any(map(self._is_app, ancestors(parent(path)))))
        notes = []
        if pack:
            stricter, known = self._findings(analysis, pack), set(map(_found, findings))
            if new := sorted({finding.rule for finding in stricter if _found(finding) not in known}):
                notes.append(f"the pack {pack} suits {sign}, but is left out: it finds {display.listing(new)} today")
                pack = None
            else:
                findings = stricter
        running = samples.rules_for(analysis, self._samples)
        notes += running.notes
        figures = _budgeted(analysis, is_firmware=pack == _FIRMWARE_PACK)
        return SurveyedModel(
            path=model.path,
            format=model.format,
            files=frozenset(model.files),
            may_be_resharded=not (model.graphs or model.seems),
            is_unread=bool(model.seems),
            grows_in_training=bool(metrics.figure(analysis, "tree_nodes").value),
            architecture=_architecture(model),
            served_versions=releases.family_glob(selection.tree, model.path),
            pack=pack,
            settings=(*["generated: true"] * is_generated, *self._reading(analysis), *running.settings),
            behaviour=running.rules,
            runtime=running.package,
            figures={name: it.value for name, it in figures.items() if it.value is not None and not it.incomplete},
            unknown=tuple(name for name, figure in figures.items() if figure.incomplete),
            inputs=model.inputs,
            outputs=metrics.outputs(analysis),
            is_generated=is_generated,
            findings=tuple(dict.fromkeys(_found(finding) for finding in findings if _may_be_ignored(finding, faults))),
            faults=faults,
            notes=tuple(notes),
        )

    def _is_generated(self, path: str) -> bool:
        """True if git ignores a model that DVC does not track, which means that a build makes it."""
        tree = self._selection.tree
        file = next(iter(tree.containers(path)), path)
        is_named = self._selection.models[path] or any(
            relative(path, folder) for folder in self._selection.folders if folder != "."
        )
        return is_named and not is_url(path) and not tree.recorded_id(file) and git.is_ignored(file)

    def _with_packs_now(self, *more: str) -> Settings:
        return Configs(self._selection.tree, Inline.of({"extends": [packs.DEFAULT, *more]})).settings_for(".")

    def _is_app_now(self, folder: str) -> bool:
        return bool(relative(folder, ".")) and any(it.endswith(_APP_FILES) for it in self._selection.tree.names(folder))

    def _findings(self, analysis: Analysis, *more: str) -> list[Finding]:
        settings = self._with_packs(*more)
        results = run_rules(analysis, settings, Relation(None))
        return [severity.finding(settings.rules[rule.rule], problem) for rule in results for problem in rule.problems]

    def _reading(self, analysis: Analysis) -> Iterator[str]:
        model, options = analysis.model, self._request.read_options
        if options.tags and model.tags:
            yield f"tags: [{', '.join(map(quoted, options.tags))}]"
        if options.signature and model.signature:
            yield f"signature: {quoted(options.signature)}"
        if options.checkpoint and "checkpoint" in analysis.format.capabilities:
            yield f"checkpoint: {for_config(options.checkpoint, '.')}"
        if analysis.input_shapes:
            shapes = ", ".join(f"{quoted(name)}: {list(sizes)}" for name, sizes in analysis.input_shapes.items())
            yield f"input-shapes: {{{shapes}}}"


def _budgeted(analysis: Analysis, *, is_firmware: bool) -> dict[str, Figure]:
    """Returns the size, and those other figures that do not follow from it."""
    figures = {metrics.RECORDED: metrics.figure(analysis, metrics.RECORDED)}
    macs, params = (metrics.figure(analysis, name) for name in ("macs", "params"))
    if macs.incomplete or (macs.value or 0) > _MACS_PER_PARAMETER * (params.value or 0):
        figures["macs"] = macs
    if is_firmware:
        figures["arena_bytes"] = metrics.figure(analysis, "arena_bytes")
    return figures


def _architecture(model: Model) -> Hashable:
    """Returns the ports and the kinds of layer, without their number. If the files show neither, it is the path."""
    ports = tuple((port.names[0], port.dtype, port.shape) for port in (*(model.inputs or ()), *(model.outputs or ())))
    layers = model.op_counts if model.graphs else (re.sub(r"\d+", "", weight.name) for weight in model.weights)
    kinds = frozenset(layers)
    return (ports, kinds) if ports or kinds else model.path


def _found(finding: Finding) -> Found:
    return finding.rule, finding.subject


def _may_be_ignored(finding: Finding, faults: Sequence[Finding]) -> bool:
    """True if `init` may ignore a finding.

    An ignore must not hide a present or future fault, so none is written for a rule that found one.
    """
    if RULES[finding.rule].is_never_ignored_by_init or any(fault.rule == finding.rule for fault in faults):
        return False
    return finding.kind != "unchecked" and finding.subject is not None


def _pack_for(analysis: Analysis, is_in_app: bool) -> tuple[str | None, str]:
    """Returns the name of the rule pack that `init` should suggest for a model, or None, and the reason."""
    model, is_for_devices = analysis.model, "flex" in analysis.format.capabilities
    if is_for_devices and any(suffix(path) in c_arrays.SUFFIXES for path in (model.path, parent(model.path))):
        return _FIRMWARE_PACK, "a C array"
    if is_for_devices or (is_in_app and model.graphs):
        return _APP_PACK, "a model in an app" if is_in_app else "a format for phones"
    if "config.json" in (posixpath.basename(companion.path) for companion in analysis.companions):
        return _RELEASE_PACK, "a Hugging Face folder"
    return None, ""
