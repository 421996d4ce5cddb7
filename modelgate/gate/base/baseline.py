"""A saved baseline as the base."""

import posixpath
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.compare import capture
from modelgate.analysis.compare.snapshot import Measurements, SavedOutputs, SavedScores, Snapshot
from modelgate.analysis.contract import language
from modelgate.analysis.contract.collecting import file_digest
from modelgate.config import dependencies
from modelgate.config.settings import Settings
from modelgate.core.dependency import Dependency
from modelgate.core.errors import NotFetchedError
from modelgate.formats import artifacts
from modelgate.gate.base import baseline_file, migrations
from modelgate.rules.rule import Target
from modelgate.sources import content
from modelgate.sources.paths import absolute, normalize, relative
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url

_DIGITS = len("sha256:") + 16


class BaselineBase:
    def __init__(self, path: str, disk: Tree, holder: Tree | None = None) -> None:
        """Loads the baseline at `path`. `holder` is the tree to read it from, if that is not the disk."""
        self._disk, self._models = disk, baseline_file.load(holder or disk, path)
        self._checkouts = cache(lambda files: list(content.checkouts(disk, files)))

    @property
    def paths(self) -> list[str]:
        return list(map(normalize, self._models))

    def has(self, old: str) -> bool:
        return absolute(old) in self._models

    def models_in(self, folder: str) -> list[str]:
        return [path for path in self.paths if relative(path, folder)]

    def gone(self, passed_over: Collection[str]) -> Iterator[str]:
        yield from filter(self.has, passed_over)
        now = (artifacts.at(self._disk, path) for path in self.paths if not is_url(path))
        yield from (model.path for model in now if model.is_gone or model.is_replaced)

    def content_key(self, path: str, *, is_old: bool) -> Hashable:
        if is_old:
            return self._models[absolute(path)].digest
        _, digest = self._checkouts(frozenset(artifacts.at(self._disk, path).members))[0]
        return digest()

    def has_same_files(self, old: str, new: str, files: Collection[str] = ()) -> bool:
        saved = self._models[absolute(old)]
        checkouts = self._checkouts(frozenset(files or artifacts.at(self._disk, new).members))
        with suppress(NotFetchedError):
            return any(
                saved.metrics.get("file_bytes") == size and saved.digest == digest() for size, digest in checkouts
            )
        return False

    def changed_dependencies(self, old: str, settings: Settings) -> list[Dependency]:
        saved, found = self._models[absolute(old)], dependencies.of_model(self._disk, settings)
        changed = [
            named
            for named in found
            if (name := posixpath.basename(named.path)) in saved.rule_inputs
            and saved.rule_inputs[name] not in (_digests(self._disk, named) or [saved.rule_inputs[name]])
        ]
        if (parts := saved.contract.parts) is not None:
            companions = [named for named in found if named.is_companion and self._disk.is_file(named.path)]
            before = {(posixpath.basename(name), part.digest) for name, part in parts.items() if part.is_companion}
            after = {(posixpath.basename(named.path), file_digest(self._disk, named.path)) for named in companions}
            changed += (Dependency(name, "release") for name, _ in before ^ after)
        return changed

    def read(self, old: str, settings: Settings | None, new: Analysis | None, *, fetch: bool) -> Snapshot:
        return migrations.without_outdated(replace(self._models[absolute(old)], path=old), new)


def to_save(analysis: Analysis, settings: Settings, *, may_download: bool) -> Snapshot:
    """Returns the snapshot of a model that a baseline stores."""
    tree, files = analysis.tree, analysis.model.files
    digest, answers = content.digest(tree, files), _outputs_to_keep(analysis, settings)
    has_values = may_download or not content.to_download(tree, files)
    snapshot = analysis.once(capture.capture if has_values else capture.without_digests)
    inputs = {posixpath.basename(named.path): _digests(tree, named) for named in settings.named_dependencies}
    rule_inputs = {name: digests[0] for name, digests in inputs.items() if digests}
    snapshot = replace(snapshot, contract=language.for_baseline(analysis))
    if has_values and analysis.model.graphs:
        from modelgate.analysis.function import storing

        snapshot = replace(snapshot, flow=storing.lines(snapshot))
    snapshot = replace(snapshot, scores=_scores_to_keep(analysis, settings), measurements=_fresh(analysis, settings))
    return replace(snapshot, digest=digest, answers=answers, rule_inputs=rule_inputs, origin=None, sources=())


def _outputs_to_keep(analysis: Analysis, settings: Settings) -> SavedOutputs | None:
    asks = (rule.rule.keeps_answers and rule.rule.keeps_answers(**rule.arguments) for rule in settings.rules.values())
    if "sample-inputs" not in settings.options or not any(asks):
        return None
    from modelgate.analysis.behaviour.trial import Trial

    return Trial(analysis, settings.options["sample-inputs"], settings.options.get("sample-labels")).to_save()


def _scores_to_keep(analysis: Analysis, settings: Settings) -> SavedScores | None:
    target = Target(analysis, {}, settings.options, plugin_score=settings.plugin_score)
    asks = ((setting.rule.keeps_scores, setting.arguments) for setting in settings.rules.values())
    kept = [found for keep, arguments in asks if keep and (found := keep(target, **arguments))]
    values = {name: value for found in kept for name, value in found.values.items()}
    return replace(kept[0], values=values) if kept else None


def _fresh(analysis: Analysis, settings: Settings) -> Measurements | None:
    """Returns the entry's measurements, unless they are unreadable or another model's, which `scores` reports."""
    if "measurements" in settings.options:
        from modelgate.analysis import measurements

        return measurements.read_if_own(analysis.tree, settings.options["measurements"], analysis.model.files)
    return None


def _digests(tree: Tree, named: Dependency) -> list[str]:
    """Returns the digests of a file that a rule reads, such as samples, with either line ending.

    Returns none for labels or a checkpoint, whose digests are stored elsewhere.
    """
    if named.is_rule_input:
        with suppress(NotFetchedError):
            return [digest[:_DIGITS] for digest in content.digests(tree, dependencies.files(tree, named))]
    return []
