"""This module finds what a change loosened in the config, since a reviewer must see a limit that was raised."""

import contextlib
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from modelgate.config import model_options, packs
from modelgate.config import settings as config_settings
from modelgate.config.config import Config, WaiverEntry
from modelgate.config.finder import NAMES
from modelgate.config.patterns import PathPattern
from modelgate.config.settings import RuleSetting, Settings
from modelgate.core import display
from modelgate.core.errors import ConfigError
from modelgate.core.options import globs
from modelgate.core.options.looser import Given
from modelgate.core.results.check import LimitChange
from modelgate.gate.base.commit import CommitBase
from modelgate.gate.select.selection import Selection
from modelgate.rules.registry import RULES
from modelgate.sources.paths import parent, relative


class Loosening:
    """A comparison of the base's configs with the current ones.

    Rules are compared as they apply to each model, so moving a limit is no change, and hiding one is.
    """

    def __init__(self, base: CommitBase, selection: Selection, strict: bool) -> None:
        self._base, self._selection, self._strict = base, selection, strict
        self.notes: list[str] = []
        self._ignored_doubts: Collection[tuple[str, str]] = ()
        self._found: dict[LimitChange, list[str]] = {}
        self._before: dict[str | None, Config] = {}
        self._now: dict[str | None, Config] = {}

    def run(
        self, old_paths: Mapping[str, str], removed: Collection[str], ignored_doubts: Collection[tuple[str, str]]
    ) -> list[LimitChange]:
        """Returns the settings that the change made less strict.

        `old_paths` has each model's path in the base. `ignored_doubts` has each rule and `ignore` that hid only
        problems which are warnings by default.
        """
        self._ignored_doubts = ignored_doubts
        as_strict = [old for path, old in old_paths.items() if not self._compare_model(path, old, path in removed)]
        moves = {
            old: None if path in removed else path for path, old in old_paths.items() if old != path or path in removed
        }
        folders = self._selection.folders
        configs = [path for path in self._base.touched if posixpath.basename(path) in NAMES]
        searched = [path for path in configs if any(relative(path, folder) for folder in folders)]
        for place in (*folders, *map(parent, (*searched, *sorted(self._selection.whole_configs)))):
            self._configs(place, place)
        for before in list(self._before.values()):
            if pair := self._configs(before.folder, before.folder):
                self._add(_removed_entries(before, pair[1], as_strict))
                self._add(_totals(before, pair[1], moves))
        for now in list(self._now.values()):
            if pair := self._configs(now.folder, now.folder):
                self._add(_new_exceptions(pair[0], now))
                self._add(_waivers(pair[0], now, moves))
        return [replace(change, models=tuple(dict.fromkeys(models))) for change, models in self._found.items()]

    def _configs(self, old: str, new: str) -> tuple[Config, Config] | None:
        try:
            now = self._selection.configs.for_path(new)
        except ConfigError:
            return None
        try:
            before = self._base.configs.for_path(old)
        except ConfigError as error:
            note = f"the config was not compared with the base's, which cannot be read: {error.mistakes[0]}"
            self.notes += [] if note in self.notes else [note]
            return None
        self._before[before.path], self._now[now.path] = before, now
        return before, now

    def _compare_model(self, path: str, old: str, removed: bool) -> bool:
        """Records what is looser for one model. Returns whether it lost more than a limit or a pin that was moved."""
        pair = self._configs(old, path)
        if pair is None or (pair[0] is pair[1] and old == path):
            return False
        changes: list[LimitChange] = []
        with contextlib.suppress(ConfigError):
            before, now = self._base.configs.settings_for(old), self._selection.configs.settings_for(path)
            # Models with the same entries of one config share their rules.
            if before is None or before.rules is now.rules:
                return False
            changes = [*_rules(before, now, _packs(pair[0], old) - _packs(pair[1], path)), *_reading(before, now)]
            if before.config.path is None:
                changes = [change for change in changes if not self._is_first_setting(change, before, now)]
            was_required = any(
                not (entry.is_generated or entry.may_be_absent) for entry in pair[0].entries.matching(old)
            )
            for mark in ("generated", "optional"):
                if now.options.get(mark) and not before.options.get(mark) and was_required and self._base.has(old):
                    changes.append(LimitChange("option", None, f"marked as {mark}, so it may be absent", None, "true"))
        self._add((change for change in changes if not removed or _outlives_its_model(change.rule)), path)
        return not removed and any(change.kind not in ("limit", "pin") for change in changes)

    def _is_first_setting(self, change: LimitChange, before: Settings, now: Settings) -> bool:
        """True for a line of a repository's first config that lets nothing through which failed without a config."""
        if change.rule is None:
            return change.kind == "option" and before.read_options == now.read_options
        if change.kind == "ignore":
            # A wildcard could hide an error tomorrow.
            names = [node.text for node in now.rules[change.rule].ignore]
            are_doubts = all((change.rule, name) in self._ignored_doubts and "*" not in name for name in names)
            return not self._strict and (before.rules[change.rule].severity == "warning" or are_doubts)
        # A shipped pack turns a default off only where another of its rules covers it.
        lines = now.config.rules_for(now.config.entries.matching(now.path))
        return all(packs.is_shipped(line.location.file) for line in lines if line.rule.name == change.rule)

    def _add(self, changes: Iterator[LimitChange], *models: str) -> None:
        for change in changes:
            self._found.setdefault(change, []).extend(models or change.models)


def _outlives_its_model(rule: str | None) -> bool:
    return rule is not None and rule in RULES and bool(RULES[rule].if_removed)


def _packs(config: Config, path: str) -> set[str]:
    own = (pack for entry in config.entries.matching(path) for pack in entry.packs)
    return {pack.file for pack in (*config.packs, *own)}


def _rules(before: Settings, now: Settings, dropped_packs: set[str]) -> Iterator[LimitChange]:
    lost: dict[str, list[str]] = {}
    for name, old in before.rules.items():
        if name in now.rules:
            yield from _rule(old, now.rules[name])
        elif old.location.file in dropped_packs:
            lost.setdefault(old.location.file.strip("<>"), []).append(name)
        else:
            was = old.spelling or old.severity
            message = f"{name}: turned off or removed (was {display.shorten(was, 80)})"
            yield LimitChange("severity", name, message, was, "off")
    for pack, names in lost.items():
        yield LimitChange("pack", None, f"pack {pack} dropped, and with it {display.listing(names, 6)}", pack)


def _rule(old: RuleSetting, new: RuleSetting) -> Iterator[LimitChange]:
    name = new.rule.name
    if (old.severity, new.severity) == ("error", "warning"):
        where = new.nodes["severity"].location if "severity" in new.nodes else new.location
        yield LimitChange("severity", name, f"{name}: lowered from error to warning", "error", "warning", (), where)
    if new.formats is not None and (old.formats is None or set(old.formats) - set(new.formats)):
        now, formats = new.nodes["formats"], old.nodes.get("formats")
        message = f"{name}: now only for {', '.join(new.formats) or 'no format'}"
        yield LimitChange("option", name, message, formats and formats.spelling(), now.spelling(), (), now.location)
    ignores = {node.text: node.location for node in new.ignore}
    if fresh := globs.not_covered(ignores, [node.text for node in old.ignore]):
        message = f"{name}: now ignores {display.listing(fresh, 6)}"
        yield LimitChange("ignore", name, message, None, ", ".join(fresh), location=ignores[fresh[0]])
    for option in new.rule.options:
        key = option.name.replace("-", "_")
        before, after = (Given(side.arguments[key], side.nodes.get(option.name)) for side in (old, new))
        # The order of a mapping's keys can matter.
        is_reordered = isinstance(before.value, dict) and list(before.value) != list(after.value or ())
        if before.text != after.text and (before.value != after.value or is_reordered):
            for kind, words in option.kind.looser(option.name, before, after):
                line = after.node.location if after.node else None
                yield LimitChange(kind, name, f"{name}: {words}", before.text, after.text, location=line)


def _reading(before: Settings, now: Settings) -> Iterator[LimitChange]:
    """Yields the changes to the options that a model is read with, any of which can make a metric smaller."""
    old, new = model_options.shown(before.options), model_options.shown(now.options)
    for name in sorted(old | new):
        if old.get(name) != new.get(name):
            message = f"{name} changed from {old.get(name, 'the default')} to {new.get(name, 'the default')}"
            yield LimitChange("option", None, message, old.get(name), new.get(name))


def _removed_entries(before: Config, now: Config, as_strict: list[str]) -> Iterator[LimitChange]:
    kept = {path for entry in now.entries for path in entry.where}
    covered: dict[int, list[str]] = {}
    if before is not now:
        for old in as_strict:
            for entry in before.entries.near(old):
                covered.setdefault(id(entry), []).append(old)
    for entry in before.entries:
        for pattern in (path for path in entry.paths if path.where not in kept):
            # An entry that was reworded, or that followed its model to a new name, took nothing away.
            if not any(pattern.matches_any_file(old) for old in covered.get(id(entry), ())):
                yield LimitChange("entry", None, f"the entry for {pattern.text} is removed", pattern.text)


def _new_exceptions(before: Config, now: Config) -> Iterator[LimitChange]:
    excluded = {pattern.where for pattern in before.exclude}
    for pattern in (pattern for pattern in now.exclude if pattern.where not in excluded):
        message = f"{pattern.text} is now excluded"
        yield LimitChange("exclude", None, message, None, pattern.text, location=pattern.location)
    for path, node in (line for lines in now.accept.values() for line in lines):
        if all(node.text != known.text for known in before.accepted(path)):
            message = f"accept: {'the removal' if node.text == 'removed' else f'the content {node.text}'} is accepted"
            yield LimitChange("accept", None, message, None, node.text, (path,), node.location)


def _has_followed(old: PathPattern, now: Sequence[PathPattern], moves: Mapping[str, str | None]) -> bool:
    """True if a path named one model, which was removed or which the new paths cover under its new name."""
    successors = [new for former, new in moves.items() if not old.glob and old.base == former]
    return any(new is None or any(path.matches_any_file(new) for path in now) for new in successors)


def _totals(before: Config, now: Config, moves: Mapping[str, str | None]) -> Iterator[LimitChange]:
    by_name = {total.name: total for total in now.totals}
    by_paths = {frozenset(path.where for path in total.paths): total for total in reversed(now.totals.items)}
    if before is not now:
        for old in before.totals:
            new = by_name.get(old.name) or by_paths.get(frozenset(path.where for path in old.paths))
            if not new:
                yield LimitChange("entry", None, f"the total {old.name} is removed", old.name)
                continue
            for path in old.paths:
                is_covered = any(path.where == pattern.where or path.lies_within(pattern) for pattern in new.paths)
                if not (is_covered or _has_followed(path, new.paths, moves)):
                    message = f"the total {old.name} no longer covers {path.text}"
                    yield LimitChange("entry", None, message, path.text, location=new.location)
            sides = [
                Settings("", now, {it.rule.name: it for it in config_settings.of_total(total)}, {})
                for total in (old, new)
            ]
            for change in _rules(sides[0], sides[1], set()):
                yield replace(change, message=f"{old.name}: {change.message}")


def _waivers(before: Config, now: Config, moves: Mapping[str, str | None]) -> Iterator[LimitChange]:
    def scope(waiver: WaiverEntry) -> object:
        places = (path.where if path.glob else moves.get(path.base, path.base) for path in waiver.paths)
        return waiver.rule, waiver.total, bool(waiver.paths), frozenset(filter(None, places))

    last_days = {scope(waiver): waiver.until for waiver in sorted(before.waivers, key=lambda waiver: waiver.until)}
    for new in now.waivers:
        old = last_days.get(scope(new))
        if old is None or new.until > old:
            what = f"the waiver for {new.scope} is extended from {old} to" if old else f"waived for {new.scope} until"
            message = f"{new.rule}: {what} {new.until}"
            yield LimitChange("waiver", new.rule, message, str(old) if old else None, str(new.until), (), new.location)
