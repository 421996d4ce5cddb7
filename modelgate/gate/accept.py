"""The `accept:` setting, with which a config allows one exact model content through the base rules."""

from collections.abc import Sequence
from typing import NamedTuple

from modelgate.config.config import Config
from modelgate.config.patterns import for_config
from modelgate.core.results.check import CheckResult
from modelgate.gate.request import Request
from modelgate.sources.urls import without_secrets

REMOVED = "removed"
_SHORT = len("sha256:") + 12


class Acceptance(NamedTuple):
    """What a config accepts of one model's change."""

    covers_model: bool = False
    covers_companions: bool = False
    # The `accept` line that would accept the whole change, if the config lacks one.
    line: str | None = None


def acceptance(
    config: Config, path: str, digests: Sequence[str], companions: Sequence[str], *, is_in_new_baseline: bool
) -> Acceptance:
    """Returns whether the config's `accept` lines approve a changed model, and else the line to add.

    The model is looked up by its digests. If its config, tokenizer or labels break a rule, theirs must match too.
    """
    matching = lines_for(config, path, digests)
    covers_model = is_in_new_baseline or bool(matching)
    has_companions = not companions or any(_is_digest_of(f"sha256:{rest}", companions) for rest in matching)
    if is_in_new_baseline or (covers_model and has_companions):
        return Acceptance(True, True)
    rest = f"+{companions[0][:_SHORT].removeprefix('sha256:')}" if companions else ""
    return Acceptance(covers_model, False, line_for(config, path, digests[0]) + rest)


def lines_for(config: Config, path: str, digests: Sequence[str]) -> list[str]:
    """Finds the `accept` lines that match a model's digests, and returns the text after the `+` of each."""
    given = (node.text.lower().partition("+") for node in config.accepted(path))
    return [rest for text, _, rest in given if _is_digest_of(text, digests)]


def line_for(config: Config, path: str, digest: str) -> str:
    return f"{for_config(path, config.folder)}: {digest[:_SHORT]}"


def digest_in(line: str) -> str:
    """Returns the value of a line that `line_for` made."""
    return line.rpartition(" ")[2]


def commands(result: CheckResult, request: Request, paths: Sequence[str]) -> tuple[str, ...]:
    """Returns the `modelgate accept` command that sees what this check saw, or nothing if it would have no work."""
    models = [model for model in result.models if model.to_accept(request.strict)]
    has_totals = any(finding.is_acceptable and finding.fails(request.strict) for finding in result.findings)
    if not (models or has_totals):
        return ()
    import shlex

    # `accept` moves the limits of a model that did not change only if it is named.
    named = [model.path for model in models if model.change in (None, "unchanged")]
    if has_totals or len(named) < len(models):
        named = [*paths, *named]
    if has_totals and not any(model.change not in (None, "unchanged") for model in result.models):
        named += [member.path for total in result.totals for member in total.members if member.now][:1]
    words = [f"./{path}" if path.startswith("-") else path for path in dict.fromkeys(named) if named != ["."]]
    tags, signature, checkpoint, _ = request.read_options
    flags = [
        ("--base", None if request.base == "auto" else request.base),
        ("--against", request.against),
        ("--baseline", request.baseline),
        ("--config", request.config),
        ("--tags", ",".join(tags or ())),
        ("--signature", signature),
        ("--checkpoint", checkpoint),
        *(("--plugin", plugin) for plugin in request.plugins),
        *(("--input-shape", f"{name}={','.join(map(str, sizes))}") for name, sizes in request.input_shapes.items()),
    ]
    words += [word for flag, value in flags if value for word in (flag, value)]
    words += ["--strict"] if request.strict else []
    return (shlex.join(["modelgate", "accept", *map(without_secrets, words)]),)


def _is_digest_of(given: str, digests: Sequence[str]) -> bool:
    return any(given == digest or (len(given) >= _SHORT and digest.startswith(given)) for digest in digests)
