"""This module finds the waiver for a finding, and reports which waivers are in use, ending, or no longer needed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from modelgate.config.config import Config, WaiverEntry
from modelgate.core.results.check import Finding, ModelResult, Waiver
from modelgate.gate.select.selection import Selection


class Waivers:
    def __init__(self, selection: Selection) -> None:
        self._selection, self._today = selection, datetime.now(timezone.utc).date()
        self._configs: dict[str | None, Config] = {}
        self._users: dict[Waiver, dict[str, None]] = {}

    def for_model(self, config: Config, path: str) -> dict[str, Waiver]:
        """Returns, for each rule, the config's waiver for this model that expires last."""
        self._configs[config.path] = config
        return self._longest(config.waivers_for(path))

    def for_total(self, config: Config, name: str) -> dict[str, Waiver]:
        return self._longest(entry for entry in config.waivers.pathless if entry.total == name)

    def use(self, waiver: Waiver, user: str) -> None:
        """Records that a waiver excused a finding of the named model or summed budget."""
        self._users.setdefault(waiver, {})[user] = None

    def report(self, models: Sequence[ModelResult]) -> tuple[list[Waiver], list[Finding]]:
        """Returns the waivers that are in use or end soon, and a warning for each that is no longer needed."""
        listed = [replace(waiver, used_by=tuple(users)) for waiver, users in self._users.items()]
        unread = [model.path for model in models if model.status in ("error", "skipped")]
        warnings = []
        for config in self._configs.values():
            for entry, is_unneeded in self._unused(config, unread):
                if is_unneeded:
                    message = f"the waiver of {entry.owner} for {entry.scope} is no longer needed; remove it"
                    warnings.append(
                        Finding(entry.rule, "stale-ignore", "warning", entry.scope, message, location=entry.location)
                    )
                elif not config.is_policy and self._record(entry).ends_soon:
                    listed.append(self._record(entry))
        return sorted((waiver for waiver in listed if waiver.days_left >= 0), key=lambda waiver: waiver.until), warnings

    def _unused(self, config: Config, unread: Sequence[str]) -> Iterator[tuple[WaiverEntry, bool]]:
        """Yields each waiver of a config that covered no finding, and whether this run shows that it never will."""
        may_be_for_unread = {id(entry) for path in unread for entry in config.waivers_for(path)}
        for entry in (entry for entry in config.waivers if self._record(entry) not in self._users):
            # What a base rule finds only shows up in some changes.
            is_occasional = self._selection.configs.catalog.covering([entry.rule])[entry.rule].scope == "change"
            may_be_needed = is_occasional or id(entry) in may_be_for_unread or bool(entry.total and unread)
            is_whole = config.path in self._selection.whole_configs
            yield entry, is_whole and (entry.until < self._today or not may_be_needed)

    def _longest(self, entries: Iterable[WaiverEntry]) -> dict[str, Waiver]:
        by_last_day = sorted(entries, key=lambda entry: (entry.until, -entry.location.line))
        return {entry.rule: self._record(entry) for entry in by_last_day}

    def _record(self, entry: WaiverEntry) -> Waiver:
        days_left = (entry.until - self._today).days
        return Waiver(
            entry.rule, entry.scope, entry.until.isoformat(), entry.owner, entry.reason, days_left, entry.location
        )
