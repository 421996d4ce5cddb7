"""`waivers`: findings that only warn until a day."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone

from modelgate.config.config import Config, WaiverEntry
from modelgate.core.errors import ConfigError
from modelgate.core.results.check import Finding, ModelResult, Waiver
from modelgate.gate.selection import Selection
from modelgate.gate.whole import Whole
from modelgate.rules.waivers import SOON_DAYS, applied


def latest(entries: Iterable[WaiverEntry]) -> Waiver | None:
    return max(map(_record, entries), key=lambda each: each.until, default=None)


def apply(whole: Whole, selection: Selection) -> Whole:
    """The totals have met their waivers already."""
    configs: dict[str | None, Config] = {}
    used: dict[Waiver, list[str]] = {}
    for total in whole.totals:
        for limit in total.limits:
            if limit.waiver and any((each.total, each.rule) == (total.name, limit.rule) for each in whole.findings):
                used.setdefault(limit.waiver, []).append(total.name)

    def waived(model: ModelResult) -> ModelResult:
        with suppress(ConfigError):
            config = selection.configs.for_path(model.path)
            configs[config.path] = config
            own = [each for each in config.waivers if each.covers(model.path)]
            findings = []
            for finding in model.findings:
                waiver = latest(each for each in own if each.rule == finding.rule)
                if waiver and not finding.excused and finding.kind != "stale-ignore":
                    used.setdefault(waiver, []).append(model.path)
                    finding = applied(finding, waiver)
                findings.append(finding)
            is_open = any(each.of_change and not each.excused for each in findings)
            return replace(model, findings=tuple(findings), accept=model.accept if is_open else None) if own else model
        return model

    models = tuple(map(waived, whole.models))
    listed = [replace(each, used_by=tuple(dict.fromkeys(users))) for each, users in used.items()]
    unused = [(config, entry) for config in configs.values() for entry in config.waivers if _record(entry) not in used]
    unneeded = [entry for config, entry in unused if _is_unneeded(entry, config, whole, selection)]
    idle = (_record(entry) for config, entry in unused if entry not in unneeded and not config.is_policy)
    listed += (each for each in idle if each.days_left <= SOON_DAYS)
    return whole._replace(
        models=models,
        findings=(*whole.findings, *_warnings(unneeded)),
        waivers=tuple(sorted((each for each in listed if each.days_left >= 0), key=lambda each: each.until)),
    )


def _record(entry: WaiverEntry) -> Waiver:
    days_left = (entry.until - datetime.now(timezone.utc).date()).days
    return Waiver(
        entry.rule, entry.scope, entry.until.isoformat(), entry.owner, entry.reason, days_left, entry.location
    )


def _is_unneeded(entry: WaiverEntry, config: Config, whole: Whole, selection: Selection) -> bool:
    if config.path not in selection.whole_configs:
        return False
    # What a base rule finds only shows up in some changes.
    is_occasional = selection.configs.catalog.covering([entry.rule])[entry.rule].scope == "change"
    unread = any(
        each.status in ("error", "skipped") and (entry.total or entry.covers(each.path)) for each in whole.models
    )
    return _record(entry).days_left < 0 or not (is_occasional or unread)


def _warnings(unneeded: Iterable[WaiverEntry]) -> Iterator[Finding]:
    for each in unneeded:
        message = f"the waiver of {each.owner} for {each.scope} is no longer needed; remove it"
        yield Finding(each.rule, "stale-ignore", "warning", each.scope, message, location=each.location)
