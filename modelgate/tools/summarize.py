"""The work of `summarize`, which collects the summaries that a user asked for into one result."""

import re
from dataclasses import replace

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.run.sites import find_sites
from modelgate.analysis.run.tally import Observation, observe
from modelgate.analysis.weights import places
from modelgate.analysis.weights.kinds import uses_by_weight
from modelgate.core import display
from modelgate.core.model import Weight
from modelgate.core.results.summarize import SummarizeResult, Summary

COLLECTIONS = ("all", "variables", "kernels", "biases", "activations")
_KINDS = {"kernels": "kernel", "biases": "bias"}


def summarize(analysis: Analysis, collection: str, pattern: re.Pattern[str], samples: str | None) -> SummarizeResult:
    """Summarizes a model's weights.

    With samples it also runs the model, and lists the activations after the weights.
    """
    from modelgate.analysis.weights.summaries import summarize_weights

    model = analysis.model
    # First, so that samples that do not fit are found before a long read.
    seen = Observation() if samples is None else _activations(analysis, pattern, samples)
    members = [weight for weight in model.weights if _belongs(analysis, weight, collection)]
    labels = {weight.name: places.of_weight(analysis, weight).label for weight in members}
    chosen = [
        weight for weight in members if any(map(pattern.match, (weight.name, labels[weight.name], *weight.aliases)))
    ]
    stored = summarize_weights(analysis, [weight for weight in chosen if weight.dtype != "bool"])
    notes = [*stored.notes, *seen.notes]
    if collection != "activations":
        notes += model.uncounted_weights
        if booleans := [weight.name for weight in chosen if weight.dtype == "bool"]:
            notes.append(f"skipped as boolean: {display.listing(booleans)}")
        if not members:
            notes.append(f"the model has no {'weights' if collection == 'all' else collection}")
        elif not chosen:
            notes.append(_no_match("weight", pattern, [weight.name for weight in members]))
    return SummarizeResult(
        path=model.path,
        format=model.format,
        collection=collection,
        summaries=(*(_labelled(summary, labels[summary.name]) for summary in stored.summaries), *seen.summaries),
        unobserved=stored.unobserved + seen.unobserved,
        notes=tuple(notes),
        runtime=seen.runtime,
        samples=seen.samples,
        filter=pattern.pattern or None,
    )


def _labelled(summary: Summary, label: str) -> Summary:
    return summary if label == summary.name else replace(summary, label=label)


def _belongs(analysis: Analysis, weight: Weight, collection: str) -> bool:
    if collection in _KINDS:
        return analysis.once(uses_by_weight)[weight].kind == _KINDS[collection]
    return collection == "all" or (collection == "variables" and weight.kind == "variable")


def _activations(analysis: Analysis, pattern: re.Pattern[str], samples: str) -> Observation:
    sites = find_sites(analysis)
    chosen = [site for site in sites if pattern.match(site.name)]
    seen = observe(analysis, chosen, samples)
    if chosen:
        return seen
    note = _no_match("activation", pattern, [site.name for site in sites]) if sites else "it has no activation function"
    return seen._replace(notes=(f"the model was not run: {note}",))


def _no_match(what: str, pattern: re.Pattern[str], names: list[str]) -> str:
    return f"no {what}'s name starts with a match of {pattern.pattern}; there are {display.listing(names)}"
