"""`--policy`: the same models judged a second time, by a config that the repository has no say in."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from modelgate.core.results.check import Finding, ModelResult
from modelgate.core.results.diff import Side
from modelgate.core.results.metrics import Metrics
from modelgate.gate.selection import Selection
from modelgate.gate.whole import Whole

T = TypeVar("T")


def widened(selection: Selection, own: Whole) -> Selection:
    """Adds the models that only the repository's config knows of, as those that git ignores."""
    known = [each.path for each in own.models if each.format and each.change != "removed"]
    more = {path: False for path in known if not selection.configs.excludes_from_here(path)}
    return selection._replace(models=dict(sorted({**more, **selection.models}.items())), typed_folders=())


def joined(own: Whole, policy: Whole, name: str) -> Whole:
    models = {each.path: each for each in own.models}
    for model in policy.models:
        mine = models.get(model.path)
        model = replace(model, findings=_marked(model.findings, name), accept=None, accepted=False)
        models[model.path] = _both(mine, model) if mine else model
    told = {each.message for each in own.findings if each.location is None}
    findings = _marked((each for each in policy.findings if each.location or each.message not in told), name)
    return Whole(
        models=tuple(models[path] for path in sorted(models)),
        findings=(*own.findings, *findings),
        limit_changes=_once(own.limit_changes, policy.limit_changes),
        notes=_once(own.notes, policy.notes),
        totals=(*own.totals, *(each for each in policy.totals if each.members or each.not_built)),
        waivers=(*own.waivers, *policy.waivers),
    )


def _marked(findings: Iterable[Finding], name: str) -> tuple[Finding, ...]:
    return tuple(each.from_policy(name) for each in findings)


def _both(own: ModelResult, policy: ModelResult) -> ModelResult:
    if own.status == "error" and not policy.format:
        return own
    # The same finding need not be read twice.
    counted = {(each.rule, each.message) for each in policy.findings if each.severity == "error"}
    kept = (each for each in own.findings if (each.rule, each.message) not in counted)
    fuller = policy if policy.format and own.format in (None, "opaque") else own
    return replace(
        fuller,
        status="error" if own.error or policy.error else fuller.status,
        error=own.error or policy.error,
        metrics=Metrics({**policy.metrics, **fuller.metrics}),
        incomplete={**{k: v for k, v in policy.incomplete.items() if k not in fuller.metrics}, **fuller.incomplete},
        base=_side(fuller.base, policy.base),
        findings=(*policy.findings, *kept),
        budgets=_once(own.budgets, policy.budgets),
        skipped=_once(own.skipped, policy.skipped),
        notable_skips=_once(own.notable_skips, policy.notable_skips),
        behaviour=own.behaviour or policy.behaviour,
    )


def _side(own: Side | None, policy: Side | None) -> Side | None:
    return replace(own, metrics=Metrics({**policy.metrics, **own.metrics})) if own and policy else own


def _once(own: Iterable[T], policy: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys((*own, *policy)))
