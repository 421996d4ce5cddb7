"""`accept:`, with which a config allows one exact content through the base rules."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from modelgate.config.config import Config
from modelgate.config.patterns import for_config
from modelgate.core.results.check import Finding, ModelResult
from modelgate.rules import catalogue
from modelgate.sources.paths import relative

REMOVED = "removed"
_SHORT = len("sha256:") + 12


def is_from_base_rule(finding: Finding) -> bool:
    return catalogue()[finding.rule].needs_base


def apply(result: ModelResult, config: Config, digest: Callable[[], str], strict: bool, only_warn: bool) -> ModelResult:
    """The digest reads the whole model, so it is only asked for when it matters."""
    findings = [finding for finding in result.findings if is_from_base_rule(finding)]
    if not (findings and (strict or any(finding.severity == "error" for finding in findings))):
        return result
    content = digest()
    own = (nodes for path, nodes in config.accept.items() if relative(path, result.path) == ".")
    given = (node.text.lower() for nodes in own for node in nodes)
    accepted = any(text == content or (len(text) >= _SHORT and content.startswith(text)) for text in given)
    if accepted or only_warn:
        lowered = (replace(each, severity="warning") if is_from_base_rule(each) else each for each in result.findings)
        result = replace(result, findings=tuple(sorted(lowered, key=lambda finding: finding.severity != "error")))
    line = f"{for_config(result.path, config.folder)}: {content[:_SHORT]}"
    return replace(result, accepted=accepted, accept=None if accepted else line)
