"""The rules and packs, described for `modelgate rules` and the docs."""

from collections.abc import Sequence
from dataclasses import replace

from modelgate.config import packs, settings
from modelgate.config.finder import Configs
from modelgate.config.settings import RuleSetting
from modelgate.core.errors import ModelgateError
from modelgate.core.options.amounts import nearest
from modelgate.core.results.rules import OptionInfo, PackInfo, RuleInfo, RulesResult
from modelgate.formats import artifacts
from modelgate.rules.catalog import Catalog
from modelgate.rules.registry import RULES
from modelgate.rules.rule import Rule
from modelgate.sources.stack import Stack


def describe(name: str | None = None, catalog: Catalog | None = None) -> RulesResult:
    """Describes one rule or pack, or all of them. Without a catalog, only those that ship with modelgate."""
    known, named = (catalog.all, packs.all_names()) if catalog else (RULES, packs.names())
    if name is not None and name not in (names := [*known, *named]):
        hint = nearest(name, names) + "".join(f" Also, {failure}" for failure in (catalog.failures if catalog else ()))
        raise ModelgateError(f"there is no rule or pack `{name}`.{hint} `modelgate rules` lists them.")
    on = settings.merge(Configs(Stack()).default, []).rules
    rules = tuple(_info(rule, on.get(key)) for key, rule in known.items() if name in (None, key))
    chosen = [pack for pack in named if name in (None, pack)]
    pages = (PackInfo(pack, packs.summary(pack), packs.content(pack).decode(errors="replace")) for pack in chosen)
    return RulesResult(None, None, rules, tuple(pages))


def applying_to(path: str, configs: Sequence[Configs], name: str | None) -> RulesResult:
    """Describes the rules that apply to one model. The second of the configs, if there is one, is the policy."""
    tree = configs[0].tree
    main = artifacts.locate(tree, path).path
    found = configs[0].for_path(main)
    if tree.kind(main) is None and not found.entries.matching(main):
        raise ModelgateError(f"{path}: no such file, and no `models` entry matches it. Check the path.")
    rules = [
        replace(_info(setting.rule, setting), policy=config.is_policy)
        for config in configs
        for key, setting in sorted(config.settings_for(main).rules.items())
        if name in (None, key)
    ]
    return RulesResult(main, found.path, tuple(rules), ())


def _info(rule: Rule, setting: RuleSetting | None) -> RuleInfo:
    options = tuple(OptionInfo(option.name, option.kind.title, option.help, option.required) for option in rule.options)
    info = RuleInfo(rule.name, rule.summary, rule.docs, options, None, None, plugin=rule.plugin)
    return (
        replace(info, severity=setting.severity, location=setting.location, value=setting.spelling) if setting else info
    )
