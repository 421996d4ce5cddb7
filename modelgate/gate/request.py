"""The options that the command line or the API adds to the config, and how the hook differs from a full check."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from modelgate.config.finder import Configs
from modelgate.core.read_options import ReadOptions
from modelgate.rules.catalog import Catalog
from modelgate.sources.disk import DiskWithDrafts
from modelgate.sources.stack import Stack

if TYPE_CHECKING:
    from modelgate.analysis.analysis import InputShapes
    from modelgate.config.settings import Settings


class Mode(NamedTuple):
    # Whether the rules that need a base can fail the run.
    enforces_changes: bool = True
    # The values of a model larger than this are not compared with the base's, since the base rules need none.
    most_digested_bytes: float = float("inf")
    # Whether a changed model gets every metric, for its row in the comment, though no rule asks.
    measures_changes: bool = True
    # Whether the user chose the models, so that each shape given must be for one of them.
    shapes_must_fit: bool = True
    # Whether changed settings make the content behind an unchanged pointer necessary; and the reason to give if not.
    rechecks_pointers: bool = True
    unchanged_pointer: str = "neither it nor its settings changed"


# The hook must keep a commit quick, and CI checks again.
HOOK = Mode(
    enforces_changes=False,
    most_digested_bytes=32 * 2**20,
    measures_changes=False,
    shapes_must_fit=False,
    rechecks_pointers=False,
    unchanged_pointer="this commit does not touch it",
)


class Request(NamedTuple):
    config: str | None = None
    strict: bool = False
    read_options: ReadOptions = ReadOptions()
    input_shapes: InputShapes = {}
    # A revision, or `auto`.
    base: str | None = None
    baseline: str | None = None
    save_baseline: str | None = None
    # Whether the content behind pointers may be downloaded.
    fetch: bool = False
    mode: Mode = Mode()
    # A file, or the name of an installed pack.
    policy: str | None = None
    plugins: tuple[str, ...] = ()
    fail_on_loosened: bool = False
    # Another model, folder or release, as the base.
    against: str | None = None
    # The files of a commit, when the caller knows that nothing else has changed.
    changed: tuple[str, ...] | None = None
    # Why there is no base, though one was asked for.
    lacks_base: str | None = None
    # Whether the default rules read the values of a model that is the same in the base.
    reads_unchanged: bool = False
    # Whether the run may fork workers, which is only safe in modelgate's own process.
    may_fork: bool = False
    # By path, the content of configs that are edited and not yet written. It is read in place of the files.
    drafts: Mapping[str, bytes] = {}
    # Whether an entry that matches no model is only a note.
    entries_are_optional: bool = False

    def configs(self, commit: str | None = None) -> list[Configs]:
        """Returns the repository's configs, then the policy if there is one."""
        own = Configs(
            Stack(DiskWithDrafts(self.drafts) if self.drafts else None, since=commit),
            self.config,
            Catalog(self.plugins),
        )
        own.are_all_optional = self.entries_are_optional
        return [own, *([own.policy(self.policy)] if self.policy is not None else [])]

    def options(self, settings: Settings) -> ReadOptions:
        """Returns how to read a model. The command line wins over the config."""
        options = zip(self.read_options, settings.read_options, strict=True)
        return ReadOptions._make(own if asked is None else asked for asked, own in options)
