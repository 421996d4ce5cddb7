"""Finds the text side of a model among its descriptions."""

from modelgate.analysis.analysis import Analysis
from modelgate.core.language import Language


def language_of(analysis: Analysis) -> Language:
    """Returns a model's tokenizer, templates and stop tokens: those of the last description that has any."""
    found = (description.language() for description in reversed(analysis.descriptions))
    return next(filter(None, found), Language())
