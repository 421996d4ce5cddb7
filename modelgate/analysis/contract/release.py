"""Compares what two versions of a release do: their settings, their tokenizers and their prompts."""

from collections.abc import Callable, Iterator

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract import collecting, exported, language, parts, settings
from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.contract.difference import Difference
from modelgate.core.format import Format


def differences(
    old: Contract,
    old_format: Format,
    origin: Analysis | None,
    new: Analysis,
    has_same_weights: Callable[[], bool] | None,
) -> Iterator[Difference]:
    """Yields the differences from the contract `old`, whose model is `origin` unless it comes from a baseline.

    `has_same_weights` is None for a conversion, which is taken to have its source's weights.
    """
    contract = new.once(collecting.contract)
    has_same_keys = old_format.holds_its_config == new.format.holds_its_config
    changes = settings.changes(old, contract) if has_same_keys else settings.across_formats(old, contract)
    yield from settings.differences(changes, has_same_weights, of_companion=not new.format.holds_its_config)
    if has_same_weights is None:
        yield from exported.differences(old, new)
    yield from settings.unread_by_older_library(old, contract)
    yield from language.differences(old, origin, new)


def against_source(source: Analysis, conversion: Analysis) -> Iterator[Difference]:
    """Yields what a conversion does otherwise than its source, the files that it lacks among that."""
    old, new = source.once(collecting.contract), conversion.once(collecting.contract)
    is_other_format = source.model.format != conversion.model.format
    lost = parts.differences(old, new, conversion.descriptions, is_other_format)
    found = (*lost, *differences(old, source.format, source, conversion, None))
    return (difference for difference in found if difference.effect != "harmless")
