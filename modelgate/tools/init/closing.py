"""What `init` says last: how to make git explain the models, and what the new config checks and does not."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from modelgate.analysis.metrics import METRICS
from modelgate.config.finder import Configs
from modelgate.config.patterns import spellable
from modelgate.core import display
from modelgate.core.errors import ReadError
from modelgate.formats import artifacts
from modelgate.formats.registry import has_model_name
from modelgate.sources.line_endings import is_text
from modelgate.sources.paths import suffix
from modelgate.sources.tree import Tree
from modelgate.sources.urls import is_url
from modelgate.tools.init.survey import SurveyedModel

GIT_CONFIG = (
    'git config diff.modelgate.command "modelgate git-diff"; '
    'git config diff.modelgate.textconv "modelgate git-diff --describe"'
)
_ATTRIBUTES = ".gitattributes"


def git_setup(tree: Tree, models: Sequence[SurveyedModel]) -> list[str]:
    """Returns the two shell lines that make git explain these models, or none if git could not see any of them."""
    stored = (file for model in models if not model.is_generated for file in sorted(model.files))
    files = {next(iter(tree.containers(file)), file) for file in stored if not is_url(file)}
    patterns = sorted(set(filter(None, (_attribute_pattern(tree, file) for file in files))))
    if not patterns:
        return []
    has_open_line = tree.is_file(_ATTRIBUTES) and tree.stored(_ATTRIBUTES).tail(1) not in (b"", b"\n")
    line = "\\n" * has_open_line + "%s diff=modelgate\\n"
    return [f"printf {shlex.join([line, *patterns])} >> {_ATTRIBUTES}", GIT_CONFIG]


def _attribute_pattern(tree: Tree, file: str) -> str | None:
    """Returns the pattern for a model's file. Source code and a shard index have none: git's own diff reads well."""
    any_name = f"x{suffix(file)}"
    if artifacts.is_source_file(file):
        return None
    if has_model_name(any_name) and not artifacts.is_everyday(any_name):
        return f"*{posixpath.splitext(file)[1]}"
    with suppress(ReadError):
        if is_text(tree.file(file).head(4096)):
            return None
    return re.sub(r'[\s\[\\"#!]', "?", spellable(posixpath.basename(file)))


def runtimes(models: Sequence[SurveyedModel]) -> list[str]:
    """Returns the lines that say what the pre-commit hook must install to run these models."""
    packages = ", ".join(sorted({model.runtime for model in models if model.runtime}))
    return ["", f"The pre-commit hook needs `additional_dependencies: [{packages}]` to run them."] if packages else []


def coverage(configs: Configs, models: Sequence[SurveyedModel]) -> Iterator[str]:
    """Yields three lines: what every check now looks at, what a base adds, and what is not checked."""
    rules = {name: setting.rule for model in models for name, setting in configs.settings_for(model.path).rules.items()}
    budgets = [metric.title for metric in METRICS.values() if f"max-{metric.key}" in rules]
    on_changes = [name for name, rule in rules.items() if rule.scope == "change"]
    others = display.plural(len(rules) - len(on_changes) - len(budgets), "rule")
    yield f"Checked by `modelgate check`: {', '.join(budgets)}, and {others} on what is broken or left over."
    if on_changes:
        yield f"Checked against a base, as in a pull request: {display.listing(on_changes, 12)}."
    else:
        yield "Checked against a base: nothing, since the config has no rule on changes."
    is_scored = all(
        not configs.settings_for(it.path).rules.keys().isdisjoint(("scores", "min-accuracy")) for it in models
    )
    gaps = [] if is_scored else ["the outputs' quality (`init --inputs` takes samples)"]
    gaps += [] if "max-slowdown" in rules else ["speed (`max-slowdown`)"]
    if unread := [model.path for model in models if model.is_unread]:
        gaps.append(f"anything but the size of {display.listing(unread, 2)}")
    for name in dict.fromkeys(name for model in models for name in model.unknown):
        paths = [model.path for model in models if name in model.unknown]
        gaps.append(f"the {METRICS[name].title} of {display.listing(paths, 2)} (`inspect` says why)")
    yield f"Not checked: {'; '.join(gaps) or 'how it does on other data, and on the device'}."
