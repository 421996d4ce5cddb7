"""`totals`: finding and measuring every model of a set, whichever of them the run is about."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from modelgate.analysis import metrics, records
from modelgate.analysis.metrics import METRICS
from modelgate.config.config import Config, TotalEntry
from modelgate.config.patterns import PathPattern
from modelgate.config.settings import RuleSetting, of_total
from modelgate.core.errors import ConfigError, ModelgateError, NotAModelError, NotFetchedError, PointerError
from modelgate.core.options.units import unit_of
from modelgate.core.results.check import Member, ModelResult, Total, TotalLimit
from modelgate.core.results.diff import Side
from modelgate.core.results.metrics import Metrics
from modelgate.formats import artifacts
from modelgate.gate import accept, waiving
from modelgate.gate.evaluation import Evaluated, analyse
from modelgate.gate.pairing import Base, OldModel
from modelgate.gate.request import Request
from modelgate.gate.selection import Selection, Selector
from modelgate.gate.whole import Whole
from modelgate.rules.totals import GROWTH, SUMMED, judge
from modelgate.sources import content
from modelgate.sources.paths import relative


class _Measured(NamedTuple):
    side: Side
    files: frozenset[str]
    is_unchanged: bool


def add(
    whole: Whole,
    due: Sequence[tuple[Config, TotalEntry]],
    selection: Selection,
    base: Base,
    evaluated: Sequence[Evaluated],
    request: Request,
) -> Whole:
    for config, entry in due:
        summing = _Summing(config, entry, selection, base, request)
        total, findings = judge(summing.total({each.path: each for each in evaluated}), is_final=False)
        if summing.is_settled(total):
            summing.notes.append(f"the total {entry.name} is skipped: it has pointers, and nothing in it changed")
        else:
            whole = whole._replace(totals=(*whole.totals, total), findings=(*whole.findings, *findings))
        whole = whole._replace(notes=(*whole.notes, *summing.notes))
    return whole


class _Summing:
    def __init__(self, config: Config, entry: TotalEntry, selection: Selection, base: Base, request: Request) -> None:
        self._config, self._entry, self._base, self._request = config, entry, base, request
        self._selector = Selector(selection.configs, generated_may_be_absent=True)
        self._selection = self._select()
        self._limits = [limit for setting in of_total(entry) for limit in self._limits_of(setting)]
        self._metrics = list(dict.fromkeys(each.metric for each in self._limits))
        self._spared_a_download = False
        self.notes: list[str] = []

    def total(self, evaluated: Mapping[str, Evaluated]) -> Total:
        present = [*self._selection.models, *self._selection.errors]
        earlier = self._base.versions(present, self._entry.covers)
        measured = {
            path: _Measured(self._unknown(path, error), frozenset(), False)
            for path, error in self._selection.errors.items()
        }
        for path in self._selection.models:
            if found := self._measure(path, evaluated.get(path), (earlier or {}).get(path)):
                measured[path] = found
        parts = {file for path, each in measured.items() for file in each.files - {path}}
        measured = {path: each for path, each in measured.items() if path not in parts}
        members = [self._member(path, each, earlier) for path, each in measured.items()]
        for path, old in sorted((earlier or {}).items()):
            if path not in measured and path not in parts:
                with suppress(NotAModelError):
                    members.append(Member(path, None, self._earlier(path, old)))
        total = Total(self._entry.name, self._entry.location, self._config.is_policy, tuple(members))
        limits = tuple(each for each in self._limits if earlier is None or self._can_compare(each, members))
        return replace(
            total,
            limits=limits,
            not_built=tuple(self._not_built()),
            compared=earlier is not None,
            strict=self._request.strict,
        )

    def is_settled(self, total: Total) -> bool:
        """Says whether it could not come out otherwise than in the base, so that its pointers need no content."""
        is_same = all(each.now == each.base for each in total.members) and self._base.has_same(self._config.files)
        return self._spared_a_download and is_same

    def _select(self) -> Selection:
        selector = self._selector
        for pattern in self._entry.paths:
            with selector.errors.guard(pattern.base):
                if artifacts.at(selector.tree, pattern.base).is_plain_folder:
                    # As a check of that folder would: a build's copies, which git ignores, do not count.
                    selector.add_folder(pattern.base)
                else:
                    for main, named in selector.expand(pattern):
                        selector.add_found(main, must_read=named)
        found = selector.finish()
        errors: dict[str, ModelgateError] = {
            path: error for path, error in found.errors.items() if isinstance(error, ConfigError)
        }
        errors |= {
            gap.path: ModelgateError("it was not searched") for gap in found.gaps if self._entry.covers(gap.path)
        }
        return found._replace(
            models={path: named for path, named in found.models.items() if self._entry.covers(path)}, errors=errors
        )

    def _limits_of(self, setting: RuleSetting) -> Iterator[TotalLimit]:
        name, given = setting.rule.name, setting.arguments
        waiver = waiving.latest(it for it in self._config.waivers if (it.total, it.rule) == (self._entry.name, name))
        severity = setting.severity if name != GROWTH or self._request.mode.enforces_changes else "warning"
        blank = TotalLimit(name, "", severity, 0, 0, "", given["allow_incomplete"], setting.advice, setting.location)
        blank = replace(blank, waiver=waiver)
        if name != GROWTH:
            yield replace(blank, metric=SUMMED[name].name, limit=given["limit"], written=unit_of(given["limit"]))
        for metric in METRICS if name == GROWTH else ():
            if allowed := given[metric]:
                yield replace(
                    blank, metric=metric, limit=allowed.amount, share=float(allowed.share), written=allowed.text
                )

    def _measure(self, path: str, known: Evaluated | None, old: OldModel | None) -> _Measured | None:
        """Returns None for a file that is no model."""
        if known and known.result and known.result.metrics.keys() >= set(self._metrics):
            return _Measured(self._side_of(known.result), known.files, known.result.change == "unchanged")
        try:
            settings = self._selection.configs.settings_for(path)
            is_same_pointer = bool(old and old.is_same_pointer(settings))
            is_settled = is_same_pointer and self._base.has_same(self._config.files) and not self._has_changes()
            fetch = (
                self._request.fetch and not is_settled and (self._metrics != ["file_bytes"] or not self._sized(path))
            )
            request = self._request._replace(fetch=fetch, mode=self._request.mode._replace(shapes_must_fit=False))
            analysis = analyse(self._selection, path, request, settings)
            figures = {name: metrics.figure(analysis, name) for name in self._metrics}
            side = Side(path, records.metrics(figures), None, dict(records.incomplete(figures)))
            return _Measured(side, frozenset(analysis.model.files), bool(old and old.has_content(analysis.model)))
        except PointerError as error:
            files = frozenset(artifacts.at(self._selection.tree, path).members)
            side = self._unknown(path, error, records.known_size(self._selection.tree, files))
            self._spared_a_download |= bool(side.incomplete)
            return _Measured(side, files, is_same_pointer)
        except ModelgateError as error:
            is_other = isinstance(error, NotAModelError) and not self._selection.models[path]
            is_other &= not isinstance(error.__cause__, PointerError)
            return None if is_other else _Measured(self._unknown(path, error), frozenset(), False)

    def _unknown(self, path: str, error: ModelgateError, known: Metrics | None = None) -> Side:
        cause = str(error).removeprefix(f"{path}: ")
        return Side(path, Metrics(known), None, {name: cause for name in self._metrics if name not in (known or ())})

    def _sized(self, path: str) -> bool:
        return bool(records.known_size(self._selection.tree, artifacts.at(self._selection.tree, path).members))

    def _has_changes(self) -> bool:
        return any(map(self._entry.covers, self._base.changed_under(self._config.folder)))

    def _side_of(self, result: ModelResult) -> Side:
        incomplete = {name: cause for name, cause in result.incomplete.items() if name in self._metrics}
        return Side(result.path, Metrics({name: result.metrics[name] for name in self._metrics}), None, incomplete)

    def _member(self, path: str, now: _Measured, earlier: Mapping[str, OldModel] | None) -> Member:
        if earlier is None:
            return Member(path, now.side)
        if path not in earlier and self._base.pair([path])[path].change_if_unreadable() is None:
            self.notes.append(f"{path} has no base, so it does not count towards the growth of {self._entry.name}")
            return Member(path, now.side, now.side)
        if now.is_unchanged and path in earlier:
            return Member(path, now.side, now.side)
        before = None
        with suppress(NotAModelError):
            before = self._earlier(path, earlier[path]) if path in earlier else None
        if not now.files or all(each.rule != GROWTH for each in self._limits):
            return Member(path, now.side, before)
        try:
            digests = content.digests(self._selection.tree, now.files)
        except NotFetchedError:
            return Member(path, now.side, before)
        accepted = bool(accept.lines_for(self._config, path, digests)) or self._base.accepts(path)
        return Member(
            path, now.side, before, None if accepted else accept.line_for(self._config, path, digests[0]), accepted
        )

    def _earlier(self, path: str, old: OldModel) -> Side:
        grown = [each.metric for each in self._limits if each.rule == GROWTH]
        shown = self._metrics if self._request.mode.enforces_changes else grown
        try:
            return old.figures(self._selection.configs.settings_for(path), shown)
        except NotAModelError:
            raise
        except ModelgateError as error:
            return self._unknown(path, error)
        finally:
            self._base.release()

    def _can_compare(self, limit: TotalLimit, members: Sequence[Member]) -> bool:
        """A baseline may lack a figure, or hold one that has since been corrected."""
        sides = (each.base for each in members if each.base and each.base != each.now)
        if limit.rule == GROWTH and any(limit.metric not in {*it.metrics, *it.incomplete} for it in sides):
            what = f"the {METRICS[limit.metric].title} of {self._entry.name}"
            self.notes.append(f"{what} was not compared, since the baseline lacks it; save it again")
            return False
        return True

    def _not_built(self) -> Iterator[str]:
        generated = (pattern for entry in self._config.entries if entry.is_generated for pattern in entry.paths)
        for pattern in generated:
            if any(_overlap(pattern, own) for own in self._entry.paths) and not self._selector.expand(pattern):
                yield "/".join(pattern.where).removeprefix("./")


def _overlap(one: PathPattern, total: PathPattern) -> bool:
    return total.matches("/".join(one.where)) or (bool(one.glob) and relative(total.base, one.base) is not None)
