"""This module makes the paths in a config follow the models that were renamed or removed."""

from collections.abc import Iterator, Sequence

from modelgate.config.config import Config
from modelgate.config.drafts import Drafts
from modelgate.config.editor import Editor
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
        for node, total in zip(_items(editor, "totals"), config.totals, strict=True):
            follower.follow(node, total.paths)
        for node, waiver in zip(_items(editor, "waivers"), config.waivers, strict=True):
            follower.follow(node, waiver.paths)
        entries = zip(_items(editor, "models"), config.entries, strict=True)
        editor.revise_under("models", removed=[node for node, it in entries if not follower.follow(node, it.paths)])


class _Follower:
    def __init__(self, scope: Scope, config: Config, editor: Editor, models: Sequence[ModelResult]) -> None:
        self._scope, self._config, self._editor, self._selector = scope, config, editor, Selector(scope.configs)
        self._by_old_path = {model.base.path: model for model in models if model.base}

    def follow(self, owner: Node, patterns: Sequence[PathPattern]) -> bool:
        """Updates the `path` of an entry, a total or a waiver. Returns False, with no edit, if none would be left."""
        if not patterns:
            return True
        node, wanted = owner.fields["path"], list[Node]()
        for item, pattern in zip((item for item in node.items if item.text), patterns, strict=True):
            former = [old for old in self._by_old_path if pattern.matches_any_file(old)]
            if former and not self._selector.expand(pattern):
                wanted += self._successors(former, pattern, item)
            else:
                wanted.append(item)
        if wanted:
            self._editor.update(
                node, node._replace(value=wanted) if wanted[1:] or node.items[0] is not node else wanted[0]
            )
        return bool(wanted)

    def _successors(self, former: Sequence[str], pattern: PathPattern, item: Node) -> Iterator[Node]:
        for old in former:
            model = self._by_old_path[old]
            if model.change == "renamed" and self._scope.configs.path_for(model.path) == self._config.path:
                is_folder = pattern.text.endswith("/") and parent(model.path) != self._config.folder
                path = parent(model.path) if is_folder and self._scope.configs.tree.is_file(model.path) else model.path
                yield Node(spellable(seen_from(path, self._config.folder)) + "/" * is_folder, item.location)


def _items(editor: Editor, key: str) -> list[Node]:
    return editor.root.fields[key].items if key in editor.root.fields else []
