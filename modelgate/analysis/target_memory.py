"""Measures the memory that a model needs on its target: a microcontroller's arena, or a language model's cache."""

from bisect import bisect_right

from modelgate.analysis.analysis import Analysis, Figure
from modelgate.core import display, dtypes
from modelgate.core.causes import Cause, Remedy
from modelgate.core.description import Cache
from modelgate.core.errors import ReadError
from modelgate.core.setup import MICROCONTROLLERS

_LONGEST_CONTEXT = 2**40
_NO_CONTEXT = Cause("the model does not say how long its context is", Remedy("set `context`", "give --context"))


def arena_bytes(analysis: Analysis) -> Figure:
    target = analysis.setup.target or MICROCONTROLLERS[0]
    if (devices := analysis.format.devices) is None:
        return Figure(None)
    arena = devices.arena(analysis.model, target)
    sizes = {
        "planned tensors": arena.tensors,
        "scratch": arena.scratch,
        "persistent data": arena.persistent,
        "more while it allocates": arena.planning,
    }
    note = f"on {target}, " + ", ".join(f"{display.size(size)} {title}" for title, size in sizes.items() if size)
    if op := arena.peak:
        note += f"; fullest at {display.shorten(op.type)} {display.shorten(analysis.own_name(op.name, op.type), 40)}"
    alive = [(analysis.own_name(name, ""), size) for name, size in arena.alive]
    return Figure(arena.total, arena.incomplete, lambda: alive, f"{note}; by {arena.source}")


def _cache(analysis: Analysis) -> Cache | None:
    try:
        found = next(filter(None, (description.cache() for description in analysis.descriptions)), None)
    except ReadError as error:
        return Cache((), Cause(f"{error.path}: {error.cause}", error.remedy))
    analysis.assumptions += found.assumptions if found else ()
    return found


def _size(analysis: Analysis, cache: Cache, context: int) -> int:
    tokens = -(-context // cache.granularity) * cache.granularity
    values = sum(layer.values_per_token * min(tokens, layer.window or tokens) for layer in cache.layers)
    return dtypes.byte_size(analysis.setup.cache_dtype or cache.dtype, values * (analysis.setup.batch or 1))


def kv_cache_bytes(analysis: Analysis) -> Figure:
    setup, cache = analysis.setup, analysis.once(_cache)
    if cache is None:
        return Figure(None, note="that takes a language model's config.json beside its weights, or a GGUF header")
    context = setup.context or cache.longest_context or 0
    incomplete = cache.unmeasured if context >= cache.unmeasured_from else None
    note = f"at {display.plural(context, 'token')}{'' if setup.context else ', the longest that the model states'}"
    note += f", a batch of {setup.batch or 1}, in {setup.cache_dtype or cache.dtype}"
    return Figure(
        _size(analysis, cache, context),
        incomplete or (_NO_CONTEXT if cache.layers and not context else None),
        note=note,
    )


def serving_bytes(analysis: Analysis) -> Figure:
    cache, kept = analysis.once(_cache), kv_cache_bytes(analysis)
    if cache is None or kept.value is None:
        return kept
    weights = sum(weight.bytes for weight in analysis.model.weights)

    def fitting(limit: float) -> str:
        if limit < weights:
            return "the weights alone do not fit"
        longest = bisect_right(
            range(1, _LONGEST_CONTEXT), limit - weights, key=lambda tokens: _size(analysis, cache, tokens)
        )
        if cache.unmeasured and longest >= cache.unmeasured_from:
            return "the longest context that fits is not known"
        return (
            "any context fits" if longest == _LONGEST_CONTEXT - 1 else f"the longest context that fits is {longest:,}"
        )

    parts = [("weights", weights), ("key-value cache", kept.value)]
    incomplete = kept.incomplete or next(iter(analysis.model.uncounted_weights), None)
    note = f"{kept.note}; a runtime's working buffers are extra"
    return Figure(weights + kept.value, incomplete, lambda: parts, note, fitting)
