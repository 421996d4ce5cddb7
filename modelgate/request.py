"""What the command line or the API adds to the config."""

from __future__ import annotations

from typing import NamedTuple

from modelgate.analysis.analysis import InputShapes
from modelgate.config.settings import Settings
from modelgate.core.model import ReadOptions


class Request(NamedTuple):
    config: str | None = None
    strict: bool = False
    read_options: ReadOptions = ReadOptions()
    input_shapes: InputShapes = {}
    # A revision, or `auto`.
    base: str | None = None
    baseline: str | None = None
    save_baseline: str | None = None
    # Whether Git LFS objects may be downloaded.
    fetch: bool = False
    # The base rules only warn, and the commit must stay quick.
    in_hook: bool = False

    def options(self, settings: Settings) -> ReadOptions:
        """The command line wins over the config."""
        options = zip(self.read_options, settings.read_options, strict=True)
        return ReadOptions._make(own if asked is None else asked for asked, own in options)
