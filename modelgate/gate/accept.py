"""`accept:`, with which a config allows one exact content through the base rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from modelgate.config.config import Config
from modelgate.config.patterns import for_config
from modelgate.config.settings import Settings
from modelgate.core.errors import NotFetchedError
from modelgate.core.results.check import Finding, ModelResult
from modelgate.gate.request import Request
from modelgate.sources.paths import relative

REMOVED = "removed"
_SHORT = len("sha256:") + 12


def apply(
    result: ModelResult,
    settings: Settings,
    digests: Callable[[], Sequence[str]],
    request: Request,
    accepted: bool = False,
    companions_digests: Callable[[], Sequence[str]] = tuple,
) -> ModelResult:
    """The digest reads the whole model, so it is only asked for when it matters. That of the companions follows a +."""
    failing = [each for each in result.findings if each.of_change and each.fails(request.strict)]
    if not failing:
        return result
    try:
        contents, config = digests(), settings.config
    except NotFetchedError:
        # Its server gives no digest, so there is no line to offer.
        return result
    beside = companions_digests() if any(each.of_companion for each in failing) else ()
    matching = lines_for(config, result.path, contents)
    covers_model = accepted or bool(matching)
    accepted |= covers_model and (not beside or any(_names(f"sha256:{rest}", beside) for rest in matching))

    def judged(finding: Finding) -> Finding:
        is_covered = accepted if finding.of_companion else covers_model
        if not finding.of_change or (request.mode.enforces_changes and not is_covered):
            return finding
        return replace(finding, severity="warning", excused=is_covered)

    line = line_for(config, result.path, contents[0])
    line += f"+{beside[0][:_SHORT].removeprefix('sha256:')}" if beside else ""
    return replace(
        result, findings=tuple(map(judged, result.findings)), accepted=accepted, accept=None if accepted else line
    )


def lines_for(config: Config, path: str, contents: Sequence[str]) -> list[str]:
    """Returns, for each line that accepts this content, its digest of the companions."""
    own = (nodes for each, nodes in config.accept.items() if relative(each, path) == ".")
    given = [node.text.lower().partition("+") for nodes in own for node in nodes]
    return [rest for text, _, rest in given if _names(text, contents)]


def line_for(config: Config, path: str, content: str) -> str:
    return f"{for_config(path, config.folder)}: {content[:_SHORT]}"


def _names(given: str, digests: Sequence[str]) -> bool:
    return any(given == digest or (len(given) >= _SHORT and digest.startswith(given)) for digest in digests)
