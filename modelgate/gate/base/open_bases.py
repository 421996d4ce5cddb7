"""This module opens the commit and the baseline of a run once, for the repository's config and a policy alike."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from modelgate.core.errors import ModelgateError
from modelgate.formats import artifacts
from modelgate.gate.request import Request
from modelgate.gate.select.selection import Selection
from modelgate.releases import registry as releases
from modelgate.sources import git
from modelgate.sources.paths import join, parent, relative
from modelgate.sources.stack import Stack

if TYPE_CHECKING:
    from modelgate.gate.base.baseline import BaselineBase
    from modelgate.sources.revision import GitTree


class OpenBases:
    """The run's commit and baseline, either of which may be None. Call `close` to delete the blobs written out."""

    def __init__(self, selections: Sequence[Selection], request: Request, commit: str | None) -> None:
        self.commit: GitTree | None = None
        # The commit with its pointers resolved.
        self.tree: Stack | None = None
        # For each submodule whose clone lacks the commit that the base recorded, that commit, by the submodule's
        # folder.
        self.absent_submodules: Mapping[str, str] = {}
        self.baseline: BaselineBase | None = None
        # The baseline as this change rewrote it. It accepts the models that it holds, and is not compared with.
        self.saved_again: BaselineBase | None = None
        self.notes: list[str] = []
        if commit:
            self._open_commit(commit, selections, request)
        if request.baseline:
            self._open_baseline(request.baseline, selections[0].tree)

    def trim(self) -> None:
        """Deletes temporary copies of the base's files, to free disk space between two models."""
        if self.commit:
            self.commit.trim()

    def close(self) -> None:
        if self.commit:
            self.commit.close()

    def _open_commit(self, commit: str, selections: Sequence[Selection], request: Request) -> None:
        from modelgate.sources.revision import GitTree

        self.commit = GitTree(commit, git.root() or ".")
        self.tree = Stack(self.commit)
        if request.changed and not any(selection.folders for selection in selections):
            self.commit.watch_only({*request.changed, *(path for own in selections for path in _likely_files(own))})
        self.absent_submodules = self.commit.absent_submodules()
        if self.absent_submodules and request.fetch:
            for folder, wanted in self.absent_submodules.items():
                # Fetch only as deep as the clone is, because git must not make a full clone shallow.
                is_shallow = git.ask_text("rev-parse", "--is-shallow-repository", folder=folder) == "true"
                git.attempt(
                    "fetch", "--no-tags", *(["--depth=1"] if is_shallow else []), "origin", wanted, folder=folder
                )
            self.absent_submodules = self.commit.absent_submodules()
        self.notes += (
            f"the submodule {folder} lacks the base's commit, so a model removed from it would not be seen"
            for folder in self.absent_submodules
            if any(relative(folder, searched) for searched in selections[0].folders)
        )

    def _open_baseline(self, path: str, disk: Stack) -> None:
        from modelgate.gate.base.baseline import BaselineBase

        self.baseline = BaselineBase(path, disk)
        if self.commit and self.commit.is_file(path) and not self.commit.has_content_of(path, path):
            try:
                self.baseline, self.saved_again = BaselineBase(path, disk, self.tree), self.baseline
                self.notes.append(f"this change rewrites the baseline {path}, and is compared with the base's")
            except ModelgateError as error:
                self.notes.append(f"this change rewrites the baseline, and is compared with the new one: {error}")


def _likely_files(selection: Selection) -> Iterator[str]:
    """Yields the files that the selected models and their configs are likely to have, without reading a model."""
    yield from selection.configs.files
    for model in (artifacts.at(selection.tree, main) for main in selection.models):
        yield from (*model.members, *releases.companions(model.tree, model.path))
        if model.names_data:
            # Data mostly lies beside its model.
            folder = parent(model.path)
            beside = (join(folder, name) for name in model.tree.names(folder))
            yield from filter(os.path.isfile, beside) if folder == "." else [folder]
