"""This module measures the members of the totals, and lists them for each total."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from modelgate.analysis import metrics, records
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.metrics import METRICS
from modelgate.config.settings import Settings
from modelgate.core.errors import ModelgateError, NotAModelError, NotFetchedError, PointerError, pointer_behind
from modelgate.core.results.check import Member, Total, TotalLimit
from modelgate.core.results.metrics import Metrics, Side
from modelgate.formats import artifacts
from modelgate.gate import accept
from modelgate.gate.base.old_model import OldModel
from modelgate.gate.evaluate.plan import Plan
from modelgate.gate.select.totals import DueTotal
from modelgate.sources import content


class MemberFigures(NamedTuple):
    """One model's figures for all the totals that it belongs to."""

    # None on a side where there is no such model.
    now: Side | None = None
    base: Side | None = None
    files: frozenset[str] = frozenset()
    is_changed: bool = False
    is_pointer: bool = False
    is_in_new_baseline: bool = False


def measure(plan: Plan, path: str) -> MemberFigures:
    """Measures a model, and its earlier version, for the budgets that limit a sum over several models."""
    names, old, analysis = plan.totals.metrics_of(path), plan.pairing.former_self(path), None
    try:
        settings = plan.selection.configs.settings_for(path)
        analysis, now = _read(plan, settings, names)
        is_changed = not (old and old.is_same(analysis, settings))
        is_saved = plan.pairing.is_saved_again(analysis, settings)
        found = MemberFigures(now, None, frozenset(analysis.model.files), is_changed, is_in_new_baseline=is_saved)
    except PointerError as error:
        files = frozenset(artifacts.at(plan.selection.tree, path).members)
        now = _unknown(path, names, error, records.known_size(plan.selection.tree, files))
        found = MemberFigures(now, None, files, not plan.pairing.is_same_pointer(settings), is_pointer=True)
    except ModelgateError as error:
        is_other = isinstance(error, NotAModelError) and not (plan.totals.members[path] or pointer_behind(error))
        found = MemberFigures(None if is_other else _unknown(path, names, error), is_changed=True)
    if old and found.now and not found.is_changed:
        return found._replace(base=replace(found.now, path=old.path))
    return found._replace(base=old and measure_old(plan, old, path, analysis))


def measure_old(plan: Plan, old: OldModel, path: str, new: Analysis | None = None) -> Side | None:
    """Measures a model's earlier version for the summed budgets that cover `path`. None if it was no model."""
    names = list(dict.fromkeys(name for total in plan.totals.covering(path) for name in _base_metrics(plan, total)))
    try:
        return old.figures(names, plan.selection.configs.settings_for(path), new)
    except NotAModelError:
        return None
    except ModelgateError as error:
        return _unknown(old.path, names, error)


def gone_members(plan: Plan) -> dict[str, tuple[OldModel, list[DueTotal]]]:
    """Returns the models that were deleted or renamed out of a summed budget, each with the budgets that it left."""
    successors, found = {old: new for new, old in plan.pairing.renamed.items()}, {}
    if plan.totals.due:
        for path, old in plan.pairing.gone().items():
            kept = plan.totals.covering(successors[path]) if path in successors else []
            if path not in plan.totals.members and (
                left := [it for it in plan.totals.covering(path) if it not in kept]
            ):
                found[path] = old, left
    return found


def add_up(
    plan: Plan, due: DueTotal, measured: Mapping[str, MemberFigures], left: Sequence[Side]
) -> tuple[Total | None, list[str]]:
    """Assembles a budget on a sum over models: its models' figures and its limits. Also returns notes.

    The budget is None if it has to be skipped. `left` has the figures of the models that have left it.
    """
    names, notes = _base_metrics(plan, due), list[str]()
    data = {file for path in due.members for file in measured[path].files - {path}}
    present = [path for path in due.members if path not in data]
    members = [Member(path, _unknown(path, due.metrics, error)) for path, error in due.errors.items()]
    members += (_member(plan, due, path, measured[path], notes) for path in present if measured[path].now)
    former = [*left, *(side for path in present if not measured[path].now and (side := measured[path].base))]
    members += (Member(side.path, None, _only(side, names)) for side in former if side.path not in data)
    needs_content = any(
        measured[member.path].is_pointer and member.now.incomplete
        for member in members
        if member.now and member.path in measured
    )
    if needs_content and all(member.now == member.base for member in members) and _has_same_config(plan, due):
        return None, [*notes, f"the total {due.entry.name} is skipped: it has pointers, and nothing in it changed"]
    total = Total(
        due.entry.name,
        due.entry.location,
        due.config.is_policy,
        tuple(members),
        tuple(_limits(due, members, notes)),
        tuple(due.not_built),
        compared=bool(plan.pairing.bases),
        strict=plan.request.strict,
    )
    return total, notes


def _read(plan: Plan, settings: Settings, names: Sequence[str]) -> tuple[Analysis, Side]:
    def read(fetch: bool) -> tuple[Analysis, Side]:
        analysis = plan.reads.new(plan.selection.tree, settings, fetch=fetch)
        return analysis, records.side(analysis, settings.path, names)

    try:
        return read(fetch=False)
    except ModelgateError as error:
        if not (plan.request.fetch and pointer_behind(error) and _needs_content(plan, settings, names)):
            raise
    return read(fetch=True)


def _needs_content(plan: Plan, settings: Settings, names: Sequence[str]) -> bool:
    """True if an LFS or DVC object must be downloaded for a summed budget, since its recorded size is not enough."""
    tree, path, commit = plan.selection.tree, settings.path, plan.pairing.commit
    if list(names) == [metrics.RECORDED] and records.known_size(tree, artifacts.at(tree, path).members):
        return False
    if not (commit and plan.pairing.is_same_pointer(settings)):
        return True
    return any(
        not _has_same_config(plan, total)
        or any(total in plan.totals.covering(changed) for changed in commit.changed_under(total.config.folder))
        for total in plan.totals.covering(path)
    )


def _has_same_config(plan: Plan, due: DueTotal) -> bool:
    commit = plan.pairing.commit
    return bool(
        commit and all(not commit.git.covers(file) or commit.is_same_file(file, file) for file in due.config.files)
    )


def _base_metrics(plan: Plan, due: DueTotal) -> list[str]:
    """Returns the metrics to measure on the earlier versions of a summed budget's models.

    That is all of its metrics, or in the hook only those with a limit on growth.
    """
    return due.metrics if plan.request.mode.enforces_changes else due.grown_metrics


def _member(plan: Plan, due: DueTotal, path: str, measured: MemberFigures, notes: list[str]) -> Member:
    now = _only(measured.now, due.metrics)
    if not plan.pairing.bases:
        return Member(path, now)
    if not plan.pairing.old_model(path) and plan.pairing.change_if_unreadable(path) is None:
        notes.append(f"{path} has no base, so it does not count towards the growth of {due.entry.name}")
        return Member(path, now, now)
    # A model that is renamed into the set is new to it.
    base = measured.base if measured.base and due in plan.totals.covering(measured.base.path) else None
    if base and not measured.is_changed:
        return Member(path, now, _only(base, due.metrics))
    member = Member(path, now, _only(base, _base_metrics(plan, due)))
    if measured.files and due.grown_metrics:
        with suppress(NotFetchedError):
            digests = content.digests(plan.selection.tree, measured.files)
            if measured.is_in_new_baseline or accept.lines_for(due.config, path, digests):
                return replace(member, accepted=True)
            return replace(member, accept=accept.line_for(due.config, path, digests[0]))
    return member


def _limits(due: DueTotal, members: Sequence[Member], notes: list[str]) -> Iterator[TotalLimit]:
    """Yields a summed budget's limits, leaving out a growth limit for which the baseline has no valid figure."""
    bases = [member.base for member in members if member.base and member.base != member.now]
    for setting, limit in due.limits:
        if setting.rule.scope == "change" and any(limit.metric not in {*it.metrics, *it.incomplete} for it in bases):
            what = f"the {METRICS[limit.metric].title} of {due.entry.name}"
            notes.append(f"{what} was not compared, since the baseline lacks it; save it again")
            continue
        yield TotalLimit(
            setting.rule.name,
            limit.metric,
            setting.severity,
            limit.amount,
            limit.share,
            limit.written,
            allow_incomplete=setting.arguments["allow_incomplete"],
            advice=setting.advice,
            location=setting.location,
        )


def _unknown(path: str, names: Sequence[str], error: ModelgateError, known: Metrics | None = None) -> Side:
    cause = str(error).removeprefix(f"{path}: ")
    return Side(path, Metrics(known), None, {name: cause for name in names if name not in (known or ())})


def _only(side: Side | None, names: Sequence[str]) -> Side | None:
    if side is None:
        return None
    figures = Metrics({name: side.metrics[name] for name in names if name in side.metrics})
    return Side(side.path, figures, None, {name: side.incomplete[name] for name in names if name in side.incomplete})
