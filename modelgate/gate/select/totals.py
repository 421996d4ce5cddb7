"""This module selects the totals that a run touches, with all their members, even those outside the run."""

from collections.abc import Iterable, Iterator

from modelgate.config.config import Config, TotalEntry
from modelgate.config.path_index import PathIndex
from modelgate.config.patterns import PathPattern
from modelgate.config.settings import of_total
from modelgate.core.errors import ConfigError, ModelgateError
from modelgate.formats import artifacts
from modelgate.gate.errors import Errors
from modelgate.gate.select.selection import Selection, Selector
from modelgate.sources.paths import ancestors, parent, relative


class DueTotal:
    """A total that this run has to add up."""

    def __init__(self, config: Config, entry: TotalEntry) -> None:
        self.config, self.entry, self.paths = config, entry, entry.paths
        self.limits = [
            (setting, limit)
            for setting in of_total(entry)
            if setting.rule.total_limits
            for limit in setting.rule.total_limits(**setting.arguments)
        ]
        self.metrics = list(dict.fromkeys(limit.metric for _, limit in self.limits))
        self.grown_metrics = [limit.metric for setting, limit in self.limits if setting.rule.scope == "change"]
        # The paths that make the total due, which may turn out not to be models.
        self.touched_by: set[str] = set()
        self.members: list[str] = []
        # The errors of the folders under the total's paths that could not be searched.
        self.errors: dict[str, ModelgateError] = {}
        self.not_built: list[str] = []


class Totals:
    def __init__(self, selection: Selection, paths: Iterable[str]) -> None:
        """Selects the summed budgets that cover any of these paths, or whose whole config is being checked."""
        # By the path that led to it, each config with totals that cannot be read.
        self.errors = Errors()
        self.due = self._find_due(selection, paths)
        # For each member's main path, whether the config named it, in which case it must be readable.
        self.members: dict[str, bool] = {}
        self._index, self._covering = PathIndex(self.due), dict[str, list[DueTotal]]()
        if self.due:
            self._find_members(selection)

    def covering(self, main: str) -> list[DueTotal]:
        if main not in self._covering:
            self._covering[main] = self._index.matching(main)
        return self._covering[main]

    def metrics_of(self, main: str) -> list[str]:
        return list(dict.fromkeys(name for total in self.covering(main) for name in total.metrics))

    def _find_due(self, selection: Selection, paths: Iterable[str]) -> list[DueTotal]:
        due: dict[int, DueTotal] = {}
        for path in (*paths, *selection.whole_configs):
            with self.errors.guard(path):
                for config in selection.configs.with_totals(path):
                    for entry in config.totals.items if path == config.path else config.totals.matching(path):
                        if id(entry) not in due:
                            due[id(entry)] = DueTotal(config, entry)
                        due[id(entry)].touched_by.add(path)
        return list(due.values())

    def _find_members(self, selection: Selection) -> None:
        selector = Selector(selection.configs, generated_may_be_absent=True)
        searched = _searched_folders(selection)
        for pattern in (pattern for total in self.due for pattern in total.paths):
            with selector.errors.guard(pattern.base):
                if not artifacts.at(selector.tree, pattern.base).is_plain_folder:
                    for main, named in selector.expand(pattern):
                        selector.add_found(main, must_read=named)
                elif pattern.base not in searched:
                    # As a check of that folder would: a build's copies, which git ignores, do not count.
                    selector.add_folder(pattern.base)
                    searched.add(pattern.base)
        found = selector.finish()
        in_searched = {path: named for path, named in selection.models.items() if _is_under(path, selection.folders)}
        for path, named in sorted({**in_searched, **found.models}.items()):
            for total in self.covering(path):
                total.members.append(path)
                self.members[path] = named
        errors = {**selection.errors, **found.errors}
        broken = {path: error for path, error in errors.items() if isinstance(error, ConfigError)}
        for total in self.due:
            bases = [pattern.base for pattern in total.paths]
            total.errors |= {path: error for path, error in broken.items() if _is_under(path, bases)}
            total.not_built += _not_built(total, selector)
        for gap in (*selection.gaps, *found.gaps):
            for total in self.covering(gap.path):
                total.errors[gap.path] = ModelgateError("it was not searched")


def _searched_folders(selection: Selection) -> set[str]:
    """Returns the folders that need no second search, since the run's own search found a model in them."""
    holders = {parent(path) for path, named in selection.models.items() if not named}
    return {above for folder in holders for above in ancestors(folder) if _is_under(above, selection.folders)}


def _is_under(path: str, folders: Iterable[str]) -> bool:
    return any(relative(path, folder) for folder in folders)


def _not_built(total: DueTotal, selector: Selector) -> Iterator[str]:
    """Yields the paths of the `generated` models that count towards a summed budget, and were not built."""
    for pattern in (pattern for entry in total.config.entries if entry.is_generated for pattern in entry.paths):
        if any(_overlap(pattern, own) for own in total.paths) and not selector.expand(pattern):
            yield "/".join(pattern.where).removeprefix("./")


def _overlap(generated: PathPattern, total: PathPattern) -> bool:
    return total.matches("/".join(generated.where)) or bool(generated.glob and relative(total.base, generated.base))
