"""This module raises the budgets and updates the pins that a change broke."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from modelgate.analysis.metrics import METRICS
from modelgate.config.drafts import Drafts
from modelgate.config.editor import Addition
from modelgate.config.patterns import for_config
from modelgate.core.errors import ConfigError
from modelgate.core.options import yaml_parser
from modelgate.core.options.document import Node
from modelgate.core.results.check import Finding, Total
from modelgate.gate.select.selection import select
from modelgate.tools.accept.scope import Scope


class _Setting(NamedTuple):
    """One value in a config, with the finding that it gives each model."""

    node: Node
    is_budget: bool
    findings: dict[str, Finding]


def move_limits(scope: Scope, drafts: Drafts) -> None:
    broken: dict[object, _Setting] = {}
    for model in scope.result.models:
        for finding in (finding for finding in scope.to_lift(model) if finding.passes_with):
            node = _main_option(scope, model.path, finding.rule)
            # The entry of a model that moved to another config's folder has stayed behind.
            if node and node.span and node.location.file == scope.configs.path_for(model.path):
                is_budget = any(budget.rule == finding.rule for budget in model.budgets)
                broken.setdefault(_place(node), _Setting(node, is_budget, {})).findings[model.path] = finding
    own_entries: dict[str, dict[str, list[Finding]]] = {}
    for node, is_budget, findings in broken.values():
        if is_budget or _is_agreed(scope, node, findings):
            largest = max(findings.values(), key=lambda finding: finding.actual or 0)
            wanted = yaml_parser.parse((largest.passes_with or "").encode(), node.location.file)
            drafts.editor(node.location.file).update(node, wanted)
        else:
            for path, finding in findings.items():
                own_entries.setdefault(node.location.file, {}).setdefault(path, []).append(finding)
    for file, by_model in own_entries.items():
        folder = scope.configs.load(file).folder
        added = [_entry(for_config(path, folder), findings) for path, findings in by_model.items()]
        drafts.editor(file).revise_under("models", added=added)
    for total in scope.result.totals:
        _raise_total(scope, drafts, total)


def _main_option(scope: Scope, path: str, rule: str) -> Node | None:
    with suppress(ConfigError):
        setting = scope.configs.settings_for(path).rules.get(rule)
        return setting.nodes.get(setting.rule.main_option.name) if setting and setting.rule.main_option else None
    return None


def _place(node: Node | None) -> object:
    return node and node.span and (node.location.file, node.span.start.line, node.span.start.column)


def _is_agreed(scope: Scope, pin: Node, findings: Mapping[str, Finding]) -> bool:
    """True if every model that a pin applies to, checked in this run or not, needs the same new pin."""
    first, *others = findings.values()
    if any(other.passes_with != first.passes_with for other in others):
        return False
    for path in select([scope.configs.load(pin.location.file).folder], scope.configs).models.keys() - findings.keys():
        other = _main_option(scope, path, first.rule)
        # An alias has a place of its own, and the very list that its anchor has.
        shares_list = other and isinstance(pin.value, list) and other.value is pin.value
        if _place(other) == _place(pin) or (shares_list and not (pin.span and pin.span.is_alias)):
            return False
    return True


def _entry(path: str, findings: list[Finding]) -> Addition:
    """Returns an entry that pins one model, so that the models with which it shared a pin keep theirs."""
    rules = [f"{finding.rule}: {finding.passes_with}" for finding in findings]
    lines = [f"path: {path}", "rules:", *(f"  {rule}" for rule in rules)]
    return Addition(lines, f"{{path: {path}, rules: {{{', '.join(rules)}}}}}")


def _raise_total(scope: Scope, drafts: Drafts, total: Total) -> None:
    for finding in scope.to_lift_of_total(total):
        if finding.passes_with and finding.actual is not None and total.location:
            entry = next(entry for entry in scope.configs.load(total.location.file).totals if entry.name == total.name)
            line = next(line for line in entry.rules if line.rule.name == finding.rule)
            metric = next(limit.metric for limit in total.limits if limit.rule == finding.rule)
            node = line.nodes[line.rule.options[0].name]
            raised = METRICS[metric].unit.limit_for(finding.actual, like=node.text)
            drafts.editor(total.location.file).replace(node, raised)
