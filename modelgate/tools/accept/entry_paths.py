"""This module makes the paths in a config follow the models that were renamed or removed."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelgate.config.config import Config
from modelgate.config.drafts import Drafts
from modelgate.config.editor import Editor
from modelgate.config.path_index import PathIndex
from modelgate.config.patterns import PathPattern, spellable
from modelgate.core.options.document import Node
from modelgate.core.results.check import ModelResult
from modelgate.gate.select.selection import Selector
from modelgate.sources.paths import parent, seen_from
from modelgate.tools.accept.scope import Scope


def follow_models(scope: Scope, drafts: Drafts) -> None:
    moved: dict[str, list[ModelResult]] = {}
    for model in scope.result.models:
        if model.change in ("renamed", "removed") and model.base and not (model.faults or model.error):
            config = scope.config_of(model.base.path)
            if config and config.path and scope.configs.tree.is_file(config.path):
                moved.setdefault(config.path, []).append(model)
    for file, models in moved.items():
        config, editor = scope.configs.load(file), drafts.editor(file)
        follower = _Follower(scope, config, editor, models)
        follower.follow_all("totals", config.totals)
        follower.follow_all("waivers", config.waivers)
        editor.revise_under("models", removed=follower.follow_all("models", config.entries))


class _Follower:
    def __init__(self, scope: Scope, config: Config, editor: Editor, models: Sequence[ModelResult]) -> None:
        self._scope, self._config, self._editor, self._selector = scope, config, editor, Selector(scope.configs)
        self._by_old_path = {model.base.path: model for model in models if model.base}

    def follow_all(self, key: str, owners: PathIndex[Any]) -> list[Node]:
        """Updates the `path` of each item under a top-level key. Returns, unedited, those that would have none left."""
        former: dict[int, list[str]] = {}
        for old in self._by_old_path:
            for index in owners.matching_by_index(old):
                former.setdefault(index, []).append(old)
        nodes = self._editor.root.fields[key].items if former else []
        return [nodes[at] for at, olds in former.items() if not self._follow(nodes[at], owners.items[at].paths, olds)]

    def _follow(self, owner: Node, patterns: Sequence[PathPattern], old_paths: Sequence[str]) -> bool:
        node, wanted = owner.fields["path"], list[Node]()
        for item, pattern in zip((item for item in node.items if item.text), patterns, strict=True):
            former = list(filter(pattern.matches_any_file, old_paths))
            if former and not self._selector.expand(pattern):
                wanted += self._successors(former, pattern, item)
            else:
                wanted.append(item)
        if wanted:
            is_list = wanted[1:] or isinstance(node.value, list)
            self._editor.update(node, node._replace(value=wanted) if is_list else wanted[0])
        return bool(wanted)

    def _successors(self, former: Sequence[str], pattern: PathPattern, item: Node) -> Iterator[Node]:
        for old in former:
            model = self._by_old_path[old]
            if model.change == "renamed" and self._scope.configs.path_for(model.path) == self._config.path:
                is_folder = pattern.text.endswith("/") and parent(model.path) != self._config.folder
                path = parent(model.path) if is_folder and self._scope.configs.tree.is_file(model.path) else model.path
                yield Node(spellable(seen_from(path, self._config.folder)) + "/" * is_folder, item.location)
