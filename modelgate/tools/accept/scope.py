"""This module decides which findings `accept` may lift, and which files it may edit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from modelgate.config.config import Config
from modelgate.config.finder import NAMES
from modelgate.core import display
from modelgate.core.errors import ConfigError
from modelgate.core.results.check import CheckResult, Finding, ModelResult, Total
from modelgate.formats import artifacts
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection, select
from modelgate.sources.paths import checkout, given, identity, join, relative
from modelgate.sources.urls import is_url


class Scope:
    """One check's result, with the configs as they are drafted now."""

    def __init__(self, paths: Sequence[str], request: Request, result: CheckResult) -> None:
        self.result, self.request, self._paths = result, request, list(map(given, paths))
        self.configs, *self._policies = request.configs(result.base_commit)
        self.models = {model.path: model for model in result.models}

    @cached_property
    def selection(self) -> Selection:
        return select(self._paths, self.configs)

    def config_of(self, path: str) -> Config | None:
        """Returns the config that a model follows, or None if that is broken or may not be edited."""
        with suppress(ConfigError):
            config = self.configs.for_path(path)
            if config.path is None:
                # A new config goes to the top of the repository, from where it governs the models below.
                folder = checkout() or "."
                is_governed = is_url(path) or relative(path, folder)
                return config._replace(path=join(folder, NAMES[0]), folder=folder) if is_governed else None
            return config if self.may_edit(config.path) else None
        return None

    def may_edit(self, file: str) -> bool:
        of_policy = {identity(path) for policy in self._policies for path in policy.for_path(".").files}
        return not is_url(file) and identity(file) not in of_policy

    def to_lift(self, model: ModelResult) -> list[Finding]:
        """Returns a model's findings to lift. An unchanged model keeps its limits, unless the user named it."""
        is_meant = model.change != "unchanged" or model.path in self._named
        return model.to_accept(self.request.strict) if is_meant and self.config_of(model.path) else []

    def to_lift_of_total(self, total: Total) -> list[Finding]:
        changed = [member.path for member in total.members if member.now != member.base or member.path in self._named]
        has_broken = any(self.models[path].faults or self.models[path].error for path in changed if path in self.models)
        if has_broken or not (changed and total.location and self.may_edit(total.location.file)):
            return []
        own = (finding for finding in self.result.findings if finding.total == total.name and not total.policy)
        return [finding for finding in own if finding.is_acceptable and finding.fails(self.request.strict)]

    def refusals(self) -> Iterator[str]:
        """Yields the reasons for the failures that are left."""
        for model in self.result.models:
            failing = [finding for finding in model.findings if finding.fails(self.request.strict)]
            if model.faults:
                rules = display.listing(list(dict.fromkeys(fault.rule for fault in model.faults)))
                yield f"{model.path} fails {rules}, so nothing of it is accepted. Mend the model."
            elif model.error:
                yield f"{model.path} could not be checked, so nothing of it is accepted."
            else:
                yield from (self._refusal(model, finding) for finding in failing)
        yield from (
            self._refusal(None, finding) for finding in self.result.findings if finding.fails(self.request.strict)
        )

    def _refusal(self, model: ModelResult | None, finding: Finding) -> str:
        what = f"{finding.rule} of {model.path}" if model else finding.rule
        if finding.policy:
            return f"{what} comes from the policy, which `accept` never edits. Ask its owner for a waiver."
        if model and finding.is_acceptable and not self.config_of(model.path):
            return f"{what} needs a config that `accept` may edit. Name one with `--config FILE`."
        if model and finding.is_acceptable and model.change == "unchanged":
            return f"{what} fails, though the model is as in the base. To move the limit anyway, name the model."
        place = finding.location
        if model and place and any(budget.rule == finding.rule for budget in model.budgets) and not finding.passes_with:
            config = self.config_of(model.path)
            if finding.kind == "violation" and not (config and config.path == place.file):
                return f"{what} is set in a pack ({place}), which `accept` never edits. Raise it there, or in an entry."
        return f"{what} is nothing that `accept` can lift."

    @cached_property
    def _named(self) -> set[str]:
        return {model.path for path in self._paths for model in artifacts.models_of(self.configs.tree, path)}
