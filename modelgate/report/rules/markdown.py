"""The pages of rules and packs. docs/rules.md is the one for them all."""

import re
from collections.abc import Sequence

from modelgate.analysis.metrics import METRICS
from modelgate.core.results.rules import OptionInfo, PackInfo, RuleInfo, RulesResult

# More options than these are one for each metric, and their names say enough.
_MOST_OPTIONS = 10


def render(result: RulesResult) -> str:
    if len(result.rules) + len(result.packs) == 1:
        return "".join([*map(rule_page, result.rules), *map(_pack_page, result.packs)])
    on_metrics = {f"max-{metric.key}" for metric in METRICS.values()}
    budgets = [rule for rule in result.rules if rule.name in on_metrics]
    packs = [f"| [`{pack.name}`](../rules/{pack.name}.yaml) | {pack.summary} |" for pack in result.packs]
    overview = [
        "# Rules and packs\n",
        "`modelgate rules --format markdown` writes this page. A rule is off unless it has a default here.",
        "Each also takes `severity`, `ignore`, `message` and `formats`.\n",
        *("| pack | what it is for |", "| --- | --- |", *packs, ""),
    ]
    others = (_section(rule) for rule in result.rules if rule.name not in on_metrics)
    return "\n".join([*overview, *([_budgets(budgets)] if budgets else []), *others])


def rule_page(rule: RuleInfo) -> str:
    options = "\n## Options\n" + "".join(map(_option, rule.options)) if rule.options else ""
    return f"# {rule.name}\n\n{rule.docs}\n{_source(rule)}{options}"


def _section(rule: RuleInfo) -> str:
    default = f" **By default: {rule.severity}.**" if rule.severity else ""
    options = "".join(map(_option, rule.options))
    if len(rule.options) > _MOST_OPTIONS:
        options = f"Options: {', '.join(f'`{option.name}`' for option in rule.options)}.\n"
    parts = f"## {rule.name}\n", f"{rule.summary}{default}\n", _text(rule), _source(rule).lstrip(), options
    return "\n".join(filter(None, parts))


def _budgets(rules: Sequence[RuleInfo]) -> str:
    """Returns one section for the rules that differ only in what they limit."""
    rows = "".join(f"- `{rule.name}`: {rule.summary}\n" for rule in rules)
    options = "".join(f"- `{option.name}`: {option.help}\n" for option in rules[0].options)
    return f"## Budgets\n\n{rows}\n{min(map(_text, rules), key=len)}\n{options}"


def _text(rule: RuleInfo) -> str:
    """Returns a rule's page without its summary and its headings."""
    text = re.sub(r"(?m)^## (Why|Fix)\n", "", rule.docs.removeprefix(rule.summary))
    text = re.sub(r"(?m)^## ", "### ", text).strip()
    return text and f"{text}\n"


def _source(rule: RuleInfo) -> str:
    return f"\nIt comes from the plugin {rule.plugin}.\n" if rule.plugin else ""


def _option(option: OptionInfo) -> str:
    return f"- `{option.name}` ({option.takes}{'; required' if option.required else ''}): {option.help}\n"


def _pack_page(pack: PackInfo) -> str:
    return f"# {pack.name}\n\n```yaml\n{pack.text}```\n"
