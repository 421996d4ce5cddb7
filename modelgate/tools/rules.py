"""The rules and packs, described for `modelgate rules` and the docs."""

from modelgate.config import packs, settings
from modelgate.config.finder import Configs
from modelgate.config.settings import RuleSetting
from modelgate.core.errors import ModelgateError
from modelgate.core.options.units import nearest
from modelgate.core.results.rules import OptionInfo, PackInfo, RuleInfo, RulesResult
from modelgate.formats import artifacts
from modelgate.rules.registry import RULES
from modelgate.rules.rule import Rule
from modelgate.sources.stack import Stack


def describe(name: str | None = None) -> RulesResult:
    """Describes one rule or pack, or all of them."""
    known = [*RULES, *packs.names()]
    if name is not None and name not in known:
        raise ModelgateError(f"there is no rule or pack `{name}`.{nearest(name, known)} `modelgate rules` lists them.")
    on = settings.for_model(Configs(Stack()).default, ".").rules
    rules = tuple(_info(rule, on.get(key)) for key, rule in RULES.items() if name in (None, key))
    chosen = [each for each in packs.names() if name in (None, each)]
    return RulesResult(
        None, None, rules, tuple(PackInfo(p, packs.summary(p), packs.content(p).decode()) for p in chosen)
    )


def applying_to(path: str, config_path: str | None, name: str | None) -> RulesResult:
    tree = Stack()
    main = artifacts.locate(tree, path).path
    found = Configs(tree, config_path).for_path(main)
    if tree.kind(main) is None and not found.entries_for(main):
        raise ModelgateError(f"{path}: no such file, and no `models` entry matches it. Check the path.")
    on = settings.for_model(found, main).rules
    rules = tuple(_info(on[key].rule, on[key]) for key in sorted(on) if name in (None, key))
    return RulesResult(main, found.path, rules, ())


def _info(rule: Rule, setting: RuleSetting | None) -> RuleInfo:
    options = tuple(OptionInfo(each.name, each.kind.title, each.help, each.required) for each in rule.options)
    if setting is None:
        return RuleInfo(rule.name, rule.summary, rule.docs, options, None, None)
    return RuleInfo(rule.name, rule.summary, rule.docs, options, setting.severity, setting.location, setting.spelling)
