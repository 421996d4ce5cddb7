"""This module checks a config's sizes against the weights' names and shapes. Only stated sizes are checked."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from modelgate.core import display, dtypes
from modelgate.core.description import Mismatch
from modelgate.core.model import Model, Weight
from modelgate.releases.hub import tower as keys
from modelgate.releases.hub.tower import Stack, Stated, Tower, projections

RAISES = "loading raises a size mismatch"
FRESH = "loading fills what is missing with random values, and only logs it"
DROPPED = "loading drops the rest, and only logs it"
_HEAD = re.compile(
    r"(^|\.)(\w*lm_head|predictions\.decoder|embed_out|proj_out|output_projection|vocab_projector|output|head)\."
)
_CLASSIFIER = re.compile(r"(^|\.)(classifier|score|classification_head)(\.\w+)?\.weight$")
# With these, layers are shared or come in stages, and their number is not that of a stack.
_IRREGULAR = r"^depths$|hidden_groups|shared?_(layer|block)|(layer|block)s?_shar|loop|repeats|recurr|cycles|^stages?$"
_WITH_OWN_ROWS = ("mllama", "moshi", "kyutai")
_EXTRA_LAYERS = "num_nextn_predict_layers mtp_num_hidden_layers num_mtp_layers"


def by_name(model: Model) -> dict[str, Weight]:
    """Returns a model's weights under each of their names, without the optimizer's state."""
    own = (weight for weight in model.weights if weight.role == "model")
    return {name: weight for weight in own for name in (weight.name, *weight.aliases)}


def wrappers(weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    for prefix, origin in (("module.", "DataParallel"), ("_orig_mod.", "torch.compile")):
        count = sum(name.startswith(prefix) or (origin == "torch.compile" and f".{prefix}" in name) for name in weights)
        if 2 * count > len(weights):
            message = (
                f"{count:,} of {display.plural(len(weights), 'name')} have the prefix {prefix} of a {origin} wrapper"
            )
            yield Mismatch(prefix, message, f"{FRESH}; save the model that is inside the wrapper")


def empty_tensors(weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    empty = [name for name, weight in weights.items() if 0 in weight.shape and name.endswith(("weight", "bias"))]
    if empty:
        message = f"{display.listing(empty)} {'have' if empty[1:] else 'has'} no elements"
        yield Mismatch(empty[0], message, f"{RAISES}; gather partitioned parameters before saving")


def dtype(config: Mapping[str, Any], weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    key, counts = "dtype" if config.get("dtype") else "torch_dtype", Counter[str]()
    for weight in set(weights.values()):
        counts[weight.dtype] += weight.params * (weight.name.rpartition(".")[2] != "bias")
    stated, stored = str(config.get(key)).removeprefix("torch."), max(counts, key=counts.__getitem__, default=None)
    if (
        stated in dtypes.BITS
        and dtypes.is_float(stored)
        and 2 * counts[stored or ""] > counts.total()
        and stated != stored
    ):
        yield Mismatch(
            key, f"{key} is {stated}, but most weights are {stored}", "loading casts them without a word", doubtful=True
        )


def depth(tower: Tower) -> Iterator[Mismatch]:
    if not tower.has(_IRREGULAR):
        for stated, stacks in tower.sides():
            if stated and stacks and not any(_has_depth(tower, stack, stated) for stack in stacks.values()):
                name, stack = max(
                    stacks.items(),
                    key=lambda item: sum(weight.params for own in item[1].values() for weight in own.values()),
                )
                gap = next((at for at in range(max(stack)) if at not in stack), None)
                found = f"{name} has {display.plural(len(stack), 'layer')}" + (
                    "" if gap is None else f", and no layer {gap}"
                )
                inner = (value for value in tower.config.values() if isinstance(value, dict))
                is_anothers = any(level.get(stated.key) == len(stack) for level in inner)
                if not is_anothers and ((len(stacks) == 1 and tower.is_whole) or _has_width(tower, stack)):
                    yield Mismatch(
                        stated.key, f"{stated}, but {found}", DROPPED if len(stack) > stated.value else FRESH
                    )


def _has_depth(tower: Tower, stack: Stack, stated: Stated) -> bool:
    return len(stack) == max(stack) + 1 and 0 <= len(stack) - stated.value <= tower.number(_EXTRA_LAYERS)


def _norms(stack: Stack) -> list[Weight]:
    named = (item for layer in stack.values() for item in layer.items())
    return [weight for name, weight in named if len(weight.shape) == 1 and re.search(r"norm|Norm|(^|[._])ln", name)]


def _has_width(tower: Tower, stack: Stack) -> bool:
    return any(weight.shape == (tower.number(keys.WIDTH),) for weight in _norms(stack))


def width(tower: Tower) -> Iterator[Mismatch]:
    stated, stacks = tower.stated(keys.WIDTH), tower.stacks.values()
    if not stated or not tower.is_whole or tower.has(_IRREGULAR) or any(_has_width(tower, stack) for stack in stacks):
        return
    norms, tables = [norm for stack in stacks for norm in _norms(stack)], list(tower.embeddings.values())
    # Beside `embed_dim`, the other key may be the width that it hands on.
    if any(table.shape[1] == stated.value for table in tables) or any(
        norm.shape == (tower.number("embed_dim"),) for norm in norms
    ):
        return
    if norms or (tables and not tower.has("emb")):
        weight = max(norms or tables, key=lambda table: table.shape[-1])
        yield Mismatch(stated.key, f"{stated}, but {weight.name} is {weight.shape[-1]:,} wide", RAISES)


def heads(tower: Tower) -> Iterator[Mismatch]:
    """Yields the head counts that contradict the weights.

    In plain multi-head attention a wrong count changes no shape, so it only shows if it does not divide the width.
    """
    count, shared, size = (tower.stated(key) for key in (keys.HEADS, "num_key_value_heads", keys.HEAD_SIZE))
    if not count or tower.has_two_sides or not tower.is_whole or tower.has("lora_rank|per_layer|layers_block"):
        return
    stacks = tower.stacks.values()
    queries, rows = (
        {weight.shape[0]: weight.name for stack in stacks for weight in projections(stack, letter)} for letter in "qk"
    )
    # A gate may be fused with the queries.
    fitting = (
        query in (count.value * size.value, 2 * count.value * size.value) if size else not query % count.value
        for query in queries
    )
    if queries and not any(fitting):
        stated, (found, name) = f"{count} and {size}" if size else str(count), next(iter(queries.items()))
        yield Mismatch(count.key, f"{stated}, but {name} has {found:,} rows", RAISES)
        return
    each_head = size.value if size else tower.number(keys.WIDTH) // count.value * (tower.number(keys.WIDTH) in queries)
    if shared and each_head and rows and shared.value * each_head not in rows:
        found, name = next(iter(rows.items()))
        yield Mismatch(
            shared.key, f"{shared}, but {name} has rows for {found / each_head:g} of {each_head:,} each", RAISES
        )
    fused = [
        layer[name] for stack in stacks for layer in stack.values() if (name := "self_attn.qkv_proj.weight") in layer
    ]
    each_head = size.value if size else tower.number(keys.WIDTH) // count.value
    if (
        shared
        and each_head
        and fused
        and "linear_attention" not in str(tower.config.get("layer_types"))
        and not any((count.value + 2 * shared.value) * each_head in weight.shape for weight in fused)
    ):
        yield Mismatch(
            shared.key, f"{shared} and {count}, but {fused[0].name} is {display.shape(fused[0].shape)}", RAISES
        )


def experts(tower: Tower) -> Iterator[Mismatch]:
    stated, numbered, counts = (
        tower.stated("num_local_experts num_experts n_routed_experts"),
        dict[str, set[str]](),
        set[int](),
    )
    if stated:
        for name, weight in tower.weights.items():
            if match := re.match(r"(.*\.experts)\.([0-9]+)\.", name):
                numbered.setdefault(match[1], set()).add(match[2])
            elif ".experts." in name and len(weight.shape) == 3:
                counts.add(weight.shape[0])
    found = counts | {len(layer) for layer in numbered.values()}
    if stated and found and stated.value not in found and not tower.has("zero_expert"):
        yield Mismatch(stated.key, f"{stated}, but a layer has {display.plural(max(found), 'expert')}", RAISES)


def vocabulary(tower: Tower) -> Iterator[Mismatch]:
    stated, tables = tower.stated("vocab_size"), tower.embeddings
    if not stated or not tables:
        return
    heads = {
        name: weight
        for name, weight in tower.weights.items()
        if name.endswith("lm_head.weight") and len(weight.shape) == 2
    }
    others = {value for key, value in tower.config.items() if type(value) is int and "vocab" in key}
    name, table = max(tables.items(), key=lambda item: item[1].params)
    # Some models keep a few rows of their own past the tokens that they can give.
    has_own_rows = table.shape[0] > stated.value and any(weight.shape[0] == stated.value for weight in heads.values())
    is_padded = table.shape[0] > stated.value and tower.has("vocab.*(multiple|divisible)|(pad|additional|extra).*vocab")
    # These keep rows of their own too, which without a head only their type tells.
    is_padded |= table.shape[0] > stated.value and str(tower.config.get("model_type")).startswith(_WITH_OWN_ROWS)
    if not (has_own_rows or is_padded or any(weight.shape[0] in others for weight in tables.values())):
        yield Mismatch(stated.key, f"{stated}, but {name} has {table.shape[0]:,} rows", RAISES)
    elif "lm_head.weight" in heads and (rows := heads["lm_head.weight"].shape[0]) < stated.value and rows not in others:
        yield Mismatch(stated.key, f"{stated}, but lm_head.weight has {rows:,} rows", RAISES)


def output_head(config: Mapping[str, Any], tower: Tower, weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    stated = {
        level["tie_word_embeddings"]
        for level in (config, tower.config)
        if isinstance(level.get("tie_word_embeddings"), bool)
    }
    if stated != {False} or not keys.architecture(config).endswith((*keys.GENERATIVE, "ForMaskedLM")):
        return
    rows = {weight.shape[0] for weight in tower.embeddings.values()}
    candidates = (
        weight for name, weight in weights.items() if name not in tower.embeddings and not _NUMBERED_LAYER.search(name)
    )
    named = (name for name in weights if _HEAD.search(name) and not _NUMBERED_LAYER.search(name))
    if (
        rows
        and not any(named)
        and not any(len(weight.shape) > 1 and not rows.isdisjoint(weight.shape) for weight in candidates)
    ):
        message = "tie_word_embeddings is false, but there is no lm_head.weight or other output head"
        yield Mismatch("tie_word_embeddings", message, FRESH)


_NUMBERED_LAYER = re.compile(r"(^|\.)(layers?|h|blocks?)\.[0-9]+\.")


def output_heads(weights: Mapping[str, Weight]) -> list[Weight]:
    """Returns the kernels that are named like the head of a language model."""
    named = (weight for name, weight in weights.items() if len(weight.shape) == 2 and _HEAD.search(name))
    return [weight for weight in named if not _NUMBERED_LAYER.search(weight.name)]


def classifiers(weights: Mapping[str, Weight]) -> list[Weight]:
    """Returns the classification heads' kernels, square ones last, since a head's output layer is narrower."""
    found = (weight for name, weight in weights.items() if len(weight.shape) == 2 and _CLASSIFIER.search(name))
    return sorted(found, key=lambda weight: weight.shape[0] == weight.shape[1])


def labels(config: Mapping[str, Any], weights: Mapping[str, Weight]) -> Iterator[Mismatch]:
    if not keys.architecture(config).endswith("Classification"):
        return
    named, given = config.get("id2label"), config.get("num_labels", config.get("_num_labels"))
    count = len(named) if isinstance(named, dict) else given if type(given) is int else 2
    stated = (
        f"id2label has {display.plural(count, 'label')}" if named else f"with no id2label, there are {count:,} labels"
    )
    if heads := classifiers(weights):
        if all(weight.shape[0] != count for weight in heads) and count:
            yield Mismatch("id2label", f"{stated}, but {heads[0].name} has {heads[0].shape[0]:,} rows", RAISES)
    elif named and not any(
        re.search("classifier|score|head", name) or (count in weight.shape[:1] and not _NUMBERED_LAYER.search(name))
        for name, weight in weights.items()
    ):
        yield Mismatch("id2label", f"{stated}, but there is no classifier among the weights", FRESH)
