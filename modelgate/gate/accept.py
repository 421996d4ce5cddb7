"""`accept:`, with which a config allows one exact content through the base rules."""

from collections.abc import Callable
from dataclasses import replace

from modelgate.config.patterns import for_config
from modelgate.config.settings import Settings
from modelgate.core.results.check import ModelResult
from modelgate.gate.request import Request
from modelgate.sources.paths import relative

REMOVED = "removed"
_SHORT = len("sha256:") + 12


def apply(
    result: ModelResult, settings: Settings, digest: Callable[[], str], request: Request, accepted: bool = False
) -> ModelResult:
    """The digest reads the whole model, so it is only asked for when it matters."""
    rules = {name for name, setting in settings.rules.items() if setting.rule.scope == "change"}
    if not any(each.rule in rules and (request.strict or each.severity == "error") for each in result.findings):
        return result
    content, config = digest(), settings.config
    own = (nodes for path, nodes in config.accept.items() if relative(path, result.path) == ".")
    given = (node.text.lower() for nodes in own for node in nodes)
    accepted |= any(text == content or (len(text) >= _SHORT and content.startswith(text)) for text in given)
    if accepted or not request.policy.enforces_changes:
        lowered = (replace(each, severity="warning") if each.rule in rules else each for each in result.findings)
        result = replace(result, findings=tuple(lowered))
    line = f"{for_config(result.path, config.folder)}: {content[:_SHORT]}"
    return replace(result, accepted=accepted, accept=None if accepted else line)
