"""This module checks a PEFT adapter's config against its tensors."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.core import display
from modelgate.core.description import Mismatch
from modelgate.core.model import Weight
from modelgate.releases.hub.structure import RAISES

_FACTOR = re.compile(r"(.*)\.lora_([AB])(?:\.\w+)?\.weight")
_PREFIX = "base_model.model."
_BASE_MODEL = "loading gives exactly the base model"


def mismatches(config: Mapping[str, Any], weights: Mapping[str, Weight], read_values: bool) -> Iterator[Mismatch]:
    if not weights:
        yield Mismatch("target_modules", "the adapter has no tensors", f"{_BASE_MODEL}; gather them before saving")
        return
    yield from _unmatched(config, weights)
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


def _unmatched(config: Mapping[str, Any], weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    """Yields the names that PEFT would find no place for. It passes over them with a warning at most."""
    # Prompt tuning and its kin adapt no module, and keep one tensor under a name of their own.
    names = [name for name in weights if "." in name and not name.startswith("prompt_")]
    if "num_virtual_tokens" in config or not names:
        return
    effect = "loading passes over them, and leaves those layers as in the base model"
    if bare := [name for name in names if not name.startswith("base_model.")]:
        message = f"{len(bare):,} of {display.plural(len(names), 'name')} lack PEFT's prefix {_PREFIX} ({bare[0]})"
        yield Mismatch(_PREFIX, message, effect)
    elif twice := [name for name in names if name.startswith(_PREFIX * 2)]:
        message = f"{display.plural(len(twice), 'name')} have the prefix {_PREFIX} twice ({twice[0]})"
        yield Mismatch(_PREFIX, message, f"{effect}; the model was wrapped by PEFT twice")
    elif named := [name for name in names if re.search(r"\.lora_[AB]\.(?!default\.)\w+\.weight$", name)]:
        # PEFT finds the name `default`, under which it loads an adapter unless it is given another.
        message = f"{display.plural(len(named), 'name')} still have the adapter's own name in them ({named[0]})"
        yield Mismatch("lora_A", message, f"{effect}; save it with save_pretrained")
    # One text is a regular expression, which is not run.
    targets = config.get("target_modules")
    if isinstance(targets, list) and not config.get("target_parameters"):
        endings = tuple(f".{target}" for target in targets)
        modules = dict.fromkeys(match[1] for name in names if (match := _FACTOR.fullmatch(name)))
        if missed := [module for module in modules if not f".{module}".endswith(endings)]:
            listed = display.listing(sorted(map(str, targets)), 8)
            count = display.plural(len(missed), "adapted module")
            message = f"target_modules ({listed}) does not match {count} ({missed[0]})"
            yield Mismatch("target_modules", message, effect)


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
