"""The rules that a run knows: the built-in ones, and those of plugins.

A config can name a plugin's rule, but never loads a file.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from functools import cached_property, partial
from types import ModuleType
from typing import TYPE_CHECKING

from modelgate.core.errors import ModelgateError

if TYPE_CHECKING:
    from modelgate.rules.rule import PluginScore, Rule

_ENTRY_POINTS = "modelgate.rules"


class Catalog:
    def __init__(self, files: Sequence[str] = ()) -> None:
        self._files = files
        # The error of each installed plugin that could not be loaded.
        self.failures: list[str] = []
        self._scores: dict[str, PluginScore] = {}

    @cached_property
    def given(self) -> Mapping[str, Rule]:
        """Returns the built-in rules, and those of the plugin files that the user named."""
        from modelgate.rules.registry import RULES

        known = dict(RULES)
        for file in dict.fromkeys(self._files):
            known |= _rules_of(file, partial(_run_file, file), known, self._scores)
        return known

    @cached_property
    def all(self) -> Mapping[str, Rule]:
        from importlib.metadata import entry_points

        known = dict(self.given)
        for point in entry_points(group=_ENTRY_POINTS):
            try:
                known |= _rules_of(point.dist.name if point.dist else point.name, point.load, known, self._scores)
            except ModelgateError as error:
                self.failures.append(str(error))
        return known

    @property
    def has_plugins(self) -> bool:
        return bool(self._files) or "all" in vars(self)

    def score(self, name: str) -> PluginScore | None:
        """Returns the score that a plugin declares under a name. A file that the user named comes before a package."""
        if self.given and name not in self._scores:
            _ = self.all
        return self._scores.get(name)

    def covering(self, names: Iterable[str]) -> Mapping[str, Rule]:
        """Returns the known rules by name, adding those of installed plugins only if one of `names` is missing.

        Searching for plugins takes longer than a small check.
        """
        return self.given if all(name in self.given for name in names) else self.all


def _run_file(file: str) -> ModuleType:
    from importlib.machinery import SourceFileLoader

    module = ModuleType(f"modelgate_plugin_{len(sys.modules)}")
    module.__file__, loader = file, SourceFileLoader(module.__name__, file)
    # Dataclasses look their module up.
    sys.modules[module.__name__] = module
    exec(loader.source_to_code(loader.get_data(file), file), vars(module))
    return module


def _rules_of(
    plugin: str, load: Callable[[], object], known: Mapping[str, Rule], scores: dict[str, PluginScore]
) -> dict[str, Rule]:
    """Loads a plugin. Returns its rules, and adds its scores to `scores`."""
    from modelgate.rules.rule import PluginScore

    try:
        with redirect_stdout(sys.stderr):
            found = list(_declared(load()))
    except (Exception, SystemExit) as error:
        cause = f"{type(error).__name__}: {error}"
        raise ModelgateError(f"the plugin {plugin} cannot be loaded ({cause}). Mend it, or leave it out.") from error
    if not found:
        raise ModelgateError(f"the plugin {plugin} has no rule or score. Declare one with `modelgate.plugin.rule`.")
    rules: dict[str, Rule] = {}
    for rule in found:
        if isinstance(rule, PluginScore):
            scores.setdefault(rule.name, rule._replace(plugin=plugin))
            continue
        other = rules.get(rule.name) or known.get(rule.name)
        if other and other.check is not rule.check:
            owner = f"the plugin {other.plugin}" if other.plugin else "modelgate"
            raise ModelgateError(f"the plugin {plugin} declares `{rule.name}`, which {owner} has already. Rename it.")
        rules[rule.name] = rule._replace(plugin=plugin)
    return rules


def _declared(loaded: object) -> Iterator[Rule | PluginScore]:
    """Yields the rules and scores of a loaded plugin, which may be a module, one of them, or a list of them."""
    from modelgate.rules.rule import PluginScore, Rule

    items = (
        vars(loaded).values()
        if isinstance(loaded, ModuleType)
        else loaded
        if isinstance(loaded, list | tuple)
        else [loaded]
    )
    for item in items:
        if type(item).__module__ == "modelgate.plugin" and not isinstance(item, type):
            yield from (own for own in vars(item).values() if isinstance(own, Rule | PluginScore))
