"""`accept:`, with which a config allows one exact content through the base rules."""

from collections.abc import Callable
from dataclasses import replace

from modelgate.config.patterns import for_config
from modelgate.config.settings import Settings
from modelgate.core.results.check import Finding, ModelResult
from modelgate.gate.request import Request
from modelgate.sources.paths import relative

REMOVED = "removed"
_SHORT = len("sha256:") + 12


def apply(
    result: ModelResult,
    settings: Settings,
    digest: Callable[[], str],
    request: Request,
    accepted: bool = False,
    companions_digest: Callable[[], str] = str,
) -> ModelResult:
    """The digest reads the whole model, so it is only asked for when it matters. That of the companions follows a +."""
    rules = {name for name, setting in settings.rules.items() if setting.rule.scope == "change"}
    failing = [each for each in result.findings if each.rule in rules and (request.strict or each.severity == "error")]
    if not failing:
        return result
    content, config = digest(), settings.config
    beside = companions_digest() if any(each.of_companion for each in failing) else ""
    own = (nodes for path, nodes in config.accept.items() if relative(path, result.path) == ".")
    given = [node.text.lower().partition("+") for nodes in own for node in nodes]
    matching = [rest for text, _, rest in given if _names(text, content)]
    covers_model = accepted or bool(matching)
    accepted |= covers_model and (not beside or any(_names(f"sha256:{rest}", beside) for rest in matching))

    def judged(finding: Finding) -> Finding:
        is_covered = (accepted if finding.of_companion else covers_model) or not request.policy.enforces_changes
        return replace(finding, severity="warning") if finding.rule in rules and is_covered else finding

    line = f"{for_config(result.path, config.folder)}: {content[:_SHORT]}"
    line += f"+{beside[:_SHORT].removeprefix('sha256:')}" if beside else ""
    return replace(
        result, findings=tuple(map(judged, result.findings)), accepted=accepted, accept=None if accepted else line
    )


def _names(given: str, digest: str) -> bool:
    return given == digest or (len(given) >= _SHORT and digest.startswith(given))
