"""This module adds and replaces a config's `accept` lines, and drops those that are spent."""

from collections.abc import Iterator
from contextlib import suppress

from modelgate.config.config import Config
from modelgate.config.drafts import Drafts
from modelgate.config.editor import Addition
from modelgate.config.patterns import for_config, spellable
from modelgate.core.errors import ModelgateError
from modelgate.core.results.check import ModelResult
from modelgate.formats import dispatch
from modelgate.gate import accept
from modelgate.rules import totals
from modelgate.sources import content
from modelgate.sources.paths import identity, join, relative
from modelgate.sources.urls import is_url
from modelgate.tools.accept.scope import Scope


def update_accept_lines(scope: Scope, drafts: Drafts) -> None:
    configs = {config.path: config for path in scope.models if (config := scope.config_of(path))}
    wanted: dict[str | None, dict[str, tuple[str, str]]] = {}
    for config, path, line in _needed(scope):
        configs[config.path] = config
        wanted.setdefault(config.path, {}).setdefault(_key(path), (path, accept.digest_in(line)))
    models = {_key(path): model for path, model in scope.models.items()}
    in_totals = {_key(member.path) for total in scope.result.totals for member in total.members if member.accepted}
    for file, config in configs.items():
        if file is None or not (config.accept or file in wanted):
            continue
        editor, missing, spent = drafts.editor(file), wanted.get(file, {}), []
        for text, node in editor.root.fields["accept"].fields.items() if "accept" in editor.root.fields else ():
            path = text if is_url(text) else join(config.folder, text.replace("\\", "/"))
            if _key(path) in missing:
                editor.replace(node, missing.pop(_key(path))[1])
            elif _key(path) not in in_totals and _is_spent(scope, config, path, models.get(_key(path))):
                spent.append(node)
        added = [Addition.of(f"{for_config(path, config.folder)}: {digest}") for path, digest in missing.values()]
        editor.revise_under("accept", removed=spent, added=added)


def _key(path: str) -> str:
    return identity(spellable(path))


def _needed(scope: Scope) -> Iterator[tuple[Config, str, str]]:
    """Yields each line to add, after its config and its model. A model's own line comes before a total's."""
    for model in scope.result.models:
        is_needed = any(finding.of_change for finding in scope.to_lift(model))
        if is_needed and model.accept and (config := scope.config_of(model.path)):
            yield config, model.path, model.accept
    for total in scope.result.totals:
        if total.location and any(finding.of_change for finding in scope.to_lift_of_total(total)):
            config = scope.configs.load(total.location.file)
            grown = (
                member
                for limit in filter(totals.is_growth, total.limits)
                for member in totals.grown_members(total, limit.metric)
            )
            yield from ((config, member.path, member.accept) for member in grown if member.accept)


def _is_spent(scope: Scope, config: Config, path: str, model: ModelResult | None) -> bool:
    """True if this run shows that a line lifts nothing. A line for a model that it did not compare is kept."""
    if model is None:
        is_searched = any(relative(path, folder) for folder in scope.selection.folders)
        is_built = any(entry.is_generated for entry in config.entries.matching(path))
        is_compared = any(other.change for other in scope.result.models)
        return is_searched and is_compared and not is_built and scope.configs.tree.kind(path) is None
    if model.change is None or model.error or model.faults:
        return False
    of_change = [finding for finding in model.findings if finding.of_change]
    if any(finding.excused for finding in of_change):
        return False
    return not (of_change and _matches(scope, config, model))


def _matches(scope: Scope, config: Config, model: ModelResult) -> bool:
    """True if a line fits a model whose base rules only warn. A strict check in CI may need that line."""
    if model.change == "removed":
        return bool(accept.lines_for(config, model.path, [accept.REMOVED]))
    with suppress(ModelgateError):
        tree, options = scope.configs.tree, scope.request.options(scope.configs.settings_for(model.path))
        digests = content.digests(tree, dispatch.read(tree, model.path, options).files)
        return bool(accept.lines_for(config, model.path, digests))
    return True
