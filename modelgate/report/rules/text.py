"""The list of rules, one rule's page, or what applies to a model."""

import re

from modelgate.core import display
from modelgate.core.results.rules import RuleInfo, RulesResult
from modelgate.report.rules.markdown import rule_page
from modelgate.report.terminal import columns, paint


def render(result: RulesResult) -> str:
    if result.path is not None:
        follows = display.inert(f"{result.path} follows {result.config or 'no config, so the default pack applies'}")
        rows = [
            (r.name, r.severity or "", display.shorten(r.value or "", 50), f"{r.location}{' (policy)' * r.policy}")
            for r in result.rules
        ]
        lines = [paint(follows, "bold"), *(columns(rows, "<<<<") or ["  no rule is on"])]
    elif not result.rules:
        return "".join(pack.text for pack in result.packs)
    elif not result.packs:
        page = re.sub(r"(?m)^```\w*\n", "", rule_page(result.rules[0]))
        return re.sub(r"(?m)^##? (.*)", lambda heading: paint(heading[1], "bold"), page)
    else:
        lines = [
            paint("rules, with their severity by default", "bold"),
            *columns([(rule.name, rule.severity or "", _summary(rule)) for rule in result.rules], "<<<"),
            paint("packs, for `extends`", "bold"),
            *columns([(pack.name, pack.summary) for pack in result.packs], "<<"),
            "",
            "`modelgate rules NAME` explains a rule or prints a pack.",
        ]
    return "\n".join(lines) + "\n"


def _summary(rule: RuleInfo) -> str:
    return f"{rule.summary} (plugin {rule.plugin})" if rule.plugin else rule.summary
