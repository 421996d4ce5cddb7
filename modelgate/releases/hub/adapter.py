"""This module checks a PEFT adapter's config against its tensors."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.core.model import Weight
from modelgate.releases.hub.structure import RAISES

_FACTOR = re.compile(r"(.*)\.lora_([AB])(?:\.\w+)?\.weight")
_BASE_MODEL = "loading gives exactly the base model"


def mismatches(config: Mapping[str, Any], weights: Mapping[str, Weight], read_values: bool) -> Iterator[Mismatch]:
    if not weights:
        yield Mismatch("target_modules", "the adapter has no tensors", f"{_BASE_MODEL}; gather them before saving")
        return
    if config.get("peft_type") != "LORA":
        return
    factors = {(match[1], match[2]): weight for name, weight in weights.items() if (match := _FACTOR.fullmatch(name))}
    if not any(".lora_" in name for name in weights):
        yield Mismatch("peft_type", "peft_type is LORA, but no tensor is a lora_A or a lora_B", _BASE_MODEL)
    if lone := [f"{module}.lora_{side}" for module, side in factors if (module, "AB"[side == "A"]) not in factors]:
        yield Mismatch(
            lone[0], f"{display.listing(lone)} lacks its other factor", "loading leaves that layer unadapted"
        )
    yield from _ranks(config, factors)
    updates = [weight for (_, side), weight in factors.items() if side == "B" and weight.values and weight.params]
    if read_values and updates and all(map(_is_zero, updates)):
        yield Mismatch("lora_B", f"all {len(updates):,} lora_B tensors are zero, as before training", _BASE_MODEL)


def _ranks(config: Mapping[str, Any], factors: Mapping[tuple[str, str], Weight]) -> Iterator[Mismatch]:
    patterns = config.get("rank_pattern") if isinstance(config.get("rank_pattern"), dict) else None
    # A key may be a regular expression, which is not run. A stack of experts multiplies the rank.
    if config.get("target_parameters") or any(re.search(r"[^\w.]", key) for key in patterns or ()):
        return
    for (module, side), weight in factors.items():
        own = next((key for key in patterns or () if f".{module}".endswith(f".{key}")), None)
        key, rank = (f"rank_pattern.{own}", patterns[own]) if patterns and own else ("r", config.get("r"))
        if type(rank) is int and len(weight.shape) > 1 and weight.params and weight.shape[side == "B"] != rank:
            yield Mismatch(key, f"{key} is {rank:,}, but {weight.name} has rank {weight.shape[side == 'B']:,}", RAISES)
            return


def _is_zero(weight: Weight) -> bool:
    from modelgate.analysis.weights.values import stored_chunks

    return not any(chunk.any() for chunk in stored_chunks(weight))
