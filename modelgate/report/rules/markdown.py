"""The pages of rules and packs. docs/rules.md is this output."""

from modelgate.core.results.rules import PackInfo, RuleInfo, RulesResult


def render(result: RulesResult) -> str:
    if len(result.rules) + len(result.packs) == 1:
        return "".join([*map(rule_page, result.rules), *map(_pack_page, result.packs)])
    rows = [f"| [`{r.name}`](#{r.name}) | {r.severity or 'off'} | {r.summary} |" for r in result.rules]
    packs = [f"| [`{pack.name}`](../rules/{pack.name}.yaml) | {pack.summary} |" for pack in result.packs]
    pages = [rule_page(rule).replace("\n## ", "\n### ").replace("# ", "## ", 1) for rule in result.rules]
    overview = [
        "# Rules and packs\n",
        "`modelgate rules --format markdown` writes this page. Each rule also takes `severity`, `ignore`, `message`"
        " and `formats`.\n",
        *("| pack | what it is for |", "| --- | --- |", *packs, ""),
        *("| rule | by default | what it checks |", "| --- | --- | --- |", *rows, ""),
    ]
    return "\n".join([*overview, *pages])


def rule_page(rule: RuleInfo) -> str:
    options = [
        f"- `{option.name}` ({option.takes}{'; required' if option.required else ''}): {option.help}\n"
        for option in rule.options
    ]
    source = f"\nIt comes from the plugin {rule.plugin}.\n" if rule.plugin else ""
    return f"# {rule.name}\n\n{rule.docs}\n{source}" + ("\n## Options\n" + "".join(options) if options else "")


def _pack_page(pack: PackInfo) -> str:
    return f"# {pack.name}\n\n```yaml\n{pack.text}```\n"
