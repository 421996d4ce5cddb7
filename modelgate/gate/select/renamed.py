"""This module keeps a config entry applied to a renamed model, so that a new name is no way round its rules."""

from collections.abc import Mapping
from contextlib import suppress

from modelgate.core.errors import ConfigError
from modelgate.gate.select.selection import Selection
from modelgate.releases import registry as releases
from modelgate.sources.paths import seen_from


def follow_renames(selection: Selection, old_paths: Mapping[str, str]) -> list[str]:
    """Applies to each renamed model the entries that its old path matched. Returns a note on each unmatched path."""
    configs, unmatched = selection.configs, set(selection.unmatched)
    notes = {pattern: f"the optional path {pattern.text} matches no model" for pattern in selection.unmatched}
    for path, old in old_paths.items():
        with suppress(ConfigError):
            config = configs.for_path(path)
            own = config.entries.matching(path)
            for entry in (entry for entry in config.entries.matching(old) if entry not in own):
                matching = (pattern for pattern in entry.paths if pattern.matches_any_file(old))
                if left := next(
                    (
                        pattern
                        for pattern in matching
                        if pattern in unmatched or (not pattern.glob and pattern.names(old))
                    ),
                    None,
                ):
                    configs.inherited.setdefault(path, []).append(entry)
                    now = seen_from(path, config.folder)
                    notes[left] = f"{left.text} is now {now}, and keeps its rules; update the path"
                    if family := releases.family_glob(selection.tree, path):
                        notes[left] += f" to {seen_from(family, config.folder)}, which covers each version"
    return [f"{pattern.location}: {note}" for pattern, note in notes.items()]
