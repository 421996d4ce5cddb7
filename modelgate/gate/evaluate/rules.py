"""This module runs all the rules of one model."""

from collections.abc import Iterator
from functools import partial

from modelgate.analysis.analysis import Analysis
from modelgate.config.config import Config
from modelgate.config.settings import RuleSetting, Settings
from modelgate.core import display
from modelgate.core.errors import NotApplicableError
from modelgate.core.options.document import in_flow_style
from modelgate.core.read_options import ReadOptions
from modelgate.formats import loading
from modelgate.gate.base.old_model import WORTH_A_DOWNLOAD, Relation
from modelgate.gate.evaluate.problems import Ignore, RuleResult, run_rule, skip
from modelgate.rules.rule import Outcome, Problem, Target
from modelgate.sources import content, session


def run_rules(analysis: Analysis, settings: Settings, relation: Relation) -> Iterator[RuleResult]:
    """Runs a model's rules and yields each one's result. Rules on the change do not run for an unchanged model."""
    format = analysis.model.format
    enabled = {name: setting.arguments for name, setting in settings.rules.items() if setting.is_for(format)}
    target = Target(
        analysis,
        enabled,
        settings.options,
        comparison=relation.comparison,
        no_base=relation.no_base,
        read_other=lambda path: loading.load(analysis.tree, path, ReadOptions()),
        errors=frozenset(name for name in enabled if settings.rules[name].severity == "error"),
        has_same_files=relation.has_same_files,
        plugin_score=settings.plugin_score,
    )
    for setting in settings.rules.values():
        if not setting.is_for(format):
            yield skip(setting, f"it is only for {', '.join(setting.formats or ['no format'])}")
        elif setting.rule.reads_values and setting.is_default and (unread := _left_unread(analysis, setting, relation)):
            yield unread
        elif setting.rule.scope == "model" or (setting.rule.scope == "change" and relation.comparison):
            result = run_rule(setting, partial(_check, target, setting))
            yield _with_amendment(result, target, setting, settings.config) if result.problems else result
        elif setting.rule.scope == "change" and relation.no_base:
            yield skip(setting, relation.no_base)


def _with_amendment(result: RuleResult, target: Target, setting: RuleSetting, config: Config) -> RuleResult:
    """Adds to a rule's problems the budget or pin that would pass, if the repository's own config sets it."""
    option, violations = setting.rule.main_option, [problem for problem in result.problems if not problem.unchecked]
    node = setting.nodes.get(option.name) if option else None
    is_editable = node and node.location.file == config.path and not config.is_policy
    if not (setting.rule.amend and node and is_editable and violations):
        return result
    amended = setting.rule.amend(target, node, violations)
    text = amended and in_flow_style(amended)
    return result._replace(
        problems=[problem if problem.unchecked else problem._replace(passes_with=text) for problem in result.problems]
    )


def _left_unread(analysis: Analysis, setting: RuleSetting, relation: Relation) -> RuleResult | None:
    """Returns a skip for a rule that reads weight values, if those are unchanged or need a download; else None.

    Only a rule that a shipped pack turned on is skipped, and never one that the user's config sets.
    """
    size = content.to_download(analysis.tree, analysis.model.files)
    if relation.has_same_files:
        reason = "its values are the base's"
    elif size and not (session.current().fetch and size <= WORTH_A_DOWNLOAD):
        remedy = "pass `--fetch`" if size <= WORTH_A_DOWNLOAD else "set the rule in the config, and pass `--fetch`"
        reason = f"its values are at a URL; to download their {display.size(size)}, {remedy}"
    else:
        return None
    # An ignore may be there for the values that were not read.
    ignores = {Ignore(setting.rule.name, glob.location, glob.text): True for glob in setting.ignore}
    is_unanswered = not relation.has_same_files and analysis.format.is_read
    return skip(setting, reason)._replace(ignores=ignores, is_unanswered=is_unanswered)


def _check(target: Target, setting: RuleSetting) -> Outcome:
    if not (target.analysis.format.is_read or setting.rule.takes_unread):
        raise NotApplicableError("the model is not read")
    if setting.rule.needs == "runtime":
        target.require_runnable()
    elif setting.rule.needs:
        target.require_graph()
    yield from setting.rule.check(target, **setting.arguments)
    if setting.rule.needs == "operators":
        dialect = target.analysis.dialect
        if unknown := [kind for kind in target.model.op_counts if dialect.describe_type(kind).family == "unknown"]:
            message = f"modelgate does not know what these operators do: {display.listing(unknown)}"
            yield Problem(f"{message}; upgrade it, or turn the rule off", "unknown-operators", unchecked=True)
