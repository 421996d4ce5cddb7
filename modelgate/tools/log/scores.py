"""This module adds to each version of a model the measurements that were committed with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from modelgate.analysis.compare.snapshot import Measurements
from modelgate.config.settings import Settings
from modelgate.core.results.log import Revision
from modelgate.rules.scores import Limits
from modelgate.rules.scores import scores as rule
from modelgate.tools.log.walk import Found


def limits_of(settings: Settings) -> Mapping[str, Limits]:
    setting = settings.rules.get(rule.name)
    return setting.arguments["limits"] if setting and "measurements" in settings.options else {}


def with_scores(found: Sequence[Found], settings: Settings) -> Iterator[Revision]:
    """Yields the revisions, newest first, each with the numbers that are its own."""
    names = limits_of(settings)
    measured = [_read(each, settings.options["measurements"]) if names else None for each in found]
    for new, old, own, earlier in zip_longest(found, found[1:], measured, measured[1:]):
        assert new is not None
        has_changed = old is not None and old.version.content_ids != new.version.content_ids
        if own and not (has_changed and own.only_repeat(earlier)):
            yield replace(new.revision, scores={name: own.numbers[name] for name in names if name in own.numbers})
        else:
            yield new.revision


def _read(found: Found, path: str) -> Measurements | None:
    from modelgate.analysis import measurements

    return measurements.read_if_own(found.state.tree, path, found.version.paths(found.revision.path))
