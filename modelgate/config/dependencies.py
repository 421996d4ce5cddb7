"""The one list of the files that a model's check reads besides the model. The hook, each base and `accept` use it."""

import posixpath

from modelgate.config.settings import Settings
from modelgate.core.dependency import Dependency
from modelgate.formats import artifacts
from modelgate.releases import registry as releases
from modelgate.sources.paths import join, parent
from modelgate.sources.tree import Tree


def of_model(tree: Tree, settings: Settings) -> list[Dependency]:
    """Returns the other files that a model's check reads: its config and tokenizer, then any that its settings name."""
    in_release = (Dependency(path, "release") for path in releases.companions(tree, settings.path))
    return [*in_release, *settings.named_dependencies]


def files(tree: Tree, dependency: Dependency) -> list[str]:
    """Returns the existing files behind a dependency: one file, all the files of another model, or of a checkpoint."""
    if dependency.kind == "model":
        model = artifacts.locate(tree, dependency.path)
        found = [*model.members, *(model.data_files if model.names_data else ())]
        if model.is_plain_folder:
            # A twin may be named by its folder, and is then compared by its config and its tokenizer too.
            found = [join(dependency.path, name) for name in tree.names(dependency.path)]
            found = [path for path in found if releases.models_described_by(tree, path)]
        else:
            found += releases.companions(tree, model.path)
    elif dependency.kind == "prefix":
        beside = (join(parent(dependency.path), name) for name in tree.names(parent(dependency.path)))
        found = [path for path in beside if includes(tree, dependency, path)]
    else:
        found = [dependency.path]
    return sorted(filter(tree.is_file, set(found)))


def includes(tree: Tree, dependency: Dependency, path: str) -> bool:
    """Says whether a file, present or deleted, is the dependency or a file of its model or checkpoint."""
    if dependency.kind == "prefix":
        return posixpath.splitext(path)[0] in (dependency.path, posixpath.splitext(dependency.path)[0])
    if dependency.kind == "model" and path != dependency.path:
        owners = {model.path for model in artifacts.models_of(tree, path)}
        return artifacts.locate(tree, dependency.path).path in owners or dependency.path in map(parent, owners)
    return path == dependency.path


def is_named(tree: Tree, settings: Settings, path: str) -> bool:
    """Says whether a model's settings name a file, such as its samples or labels."""
    return any(includes(tree, dependency, path) for dependency in settings.named_dependencies)
