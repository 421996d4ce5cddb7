"""One network of a model, called a tower: what the config states about it, and what its weights' names tell."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from modelgate.core.model import Weight

# Where two keys disagree, the first wins.
WIDTH = "hidden_size d_model n_embd dim emb_dim"
DEPTH = "num_hidden_layers n_layer n_layers num_layers encoder_layers"
DECODER_DEPTH = "decoder_layers num_decoder_layers"
HEADS = "num_attention_heads n_head n_heads num_heads encoder_attention_heads"
HEAD_SIZE = "head_dim d_kv kv_channels attention_head_dim"
GENERATIVE = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_LAYER = re.compile(r"((?:[^.]*\.)*?(?:layers|layer|h|block|blocks))\.([0-9]{1,6})\.(.*)")
# Layers inside a layer, or after the network.
_NO_STACK = re.compile(r"\.[0-9]+\.|postnet")
_EMBEDDING = re.compile(
    r"(^|\.)(embed_(text_)?tokens|word_embeddings|shared|embeddings|wte|tok_embeddings|embed_in)\.weight$"
)
_VISION = re.compile(r"vision|visual|(^|[._])vit[._]|image")
_TEXT_KEYS = ("text_config", "llm_config", "language_config")


class Stated(NamedTuple):
    # The key's path in the config, with the keys above it.
    key: str
    value: int

    def __str__(self) -> str:
        return f"{self.key} is {self.value:,}"


# The weights of each layer by its number, and by their names inside it.
Stack = Mapping[int, Mapping[str, Weight]]


class Tower:
    def __init__(self, config: Mapping[str, Any], prefix: str, weights: Mapping[str, Weight], is_whole: bool) -> None:
        """Describes one network of a model, such as its text or vision part, by its config keys and weights.

        `is_whole` says that `weights` are all of this network's, and no other's.
        """
        self.config, self.prefix, self.weights, self.is_whole = config, prefix, weights, is_whole

    def stated(self, keys: str) -> Stated | None:
        found = (key for key in keys.split() if type(self.config.get(key)) is int and 0 < self.config[key] < 2**48)
        return next((Stated(self.prefix + key, self.config[key]) for key in found), None)

    def number(self, keys: str) -> int:
        return found.value if (found := self.stated(keys)) else 0

    def has(self, pattern: str) -> bool:
        """True if the config sets a key that matches the pattern."""
        return any(value and re.search(pattern, key) for key, value in self.config.items())

    @cached_property
    def stacks(self) -> Mapping[str, Stack]:
        found: dict[str, dict[int, dict[str, Weight]]] = {}
        for name, weight in self.weights.items():
            if len(name) < 500 and (match := _LAYER.fullmatch(name)) and not _NO_STACK.search(match[1]):
                found.setdefault(match[1], {}).setdefault(int(match[2]), {})[match[3]] = weight
        return found

    @property
    def has_two_sides(self) -> bool:
        sides = (any(side in name for name in self.stacks) for side in ("encoder", "decoder"))
        return self.stated(DECODER_DEPTH) is not None or self.config.get("is_encoder_decoder") is True or all(sides)

    def sides(self) -> Iterator[tuple[Stated | None, Mapping[str, Stack]]]:
        """Yields the layer count that the config states for the encoder and the decoder, with their layer stacks."""
        if not self.has_two_sides:
            yield self.stated(DEPTH), self.stacks
            return
        for side, keys in (("encoder", f"encoder_layers num_encoder_layers {DEPTH}"), ("decoder", DECODER_DEPTH)):
            yield self.stated(keys), {name: stack for name, stack in self.stacks.items() if side in name}

    @cached_property
    def embeddings(self) -> Mapping[str, Weight]:
        return {
            name: weight for name, weight in self.weights.items() if len(weight.shape) == 2 and _EMBEDDING.search(name)
        }


def towers(config: Mapping[str, Any], weights: Mapping[str, Weight]) -> list[Tower]:
    """Returns the networks that a config describes, the one with the vocabulary first."""
    inner = {key: value for key, value in config.items() if isinstance(value, dict)}
    if {"encoder", "decoder"} <= inner.keys():
        sides = {
            side: {name: weight for name, weight in weights.items() if name.startswith(f"{side}.")} for side in inner
        }
        return [Tower(inner[side], f"{side}.", sides[side], True) for side in ("decoder", "encoder")]
    networks = [
        key for key, value in inner.items() if "model_type" in value or not value.keys().isdisjoint(DEPTH.split())
    ]
    seen = {name: weight for name, weight in weights.items() if "vision_config" in inner and _VISION.search(name)}
    rest = {name: weight for name, weight in weights.items() if name not in seen}
    text = next((key for key in _TEXT_KEYS if key in inner), None)
    is_whole = {*networks} <= {text, "vision_config"}
    found = [Tower(inner[text] if text else config, f"{text}." if text else "", rest, is_whole)]
    return [*found, Tower(inner["vision_config"], "vision_config.", seen, is_whole)] if seen else found


def architecture(config: Mapping[str, Any]) -> str:
    listed = config.get("architectures")
    return str(listed[0]) if listed and isinstance(listed, list) else ""


def is_quantized(config: Mapping[str, Any]) -> bool:
    """True if the config declares a quantization, in which case the kernels have packed shapes and types."""
    levels = (config, *(value for value in config.values() if isinstance(value, dict)))
    return any(
        level.get(key) for level in levels for key in ("quantization_config", "quantization", "compression_config")
    )


def projections(stack: Stack, letter: str) -> list[Weight]:
    """Returns each layer's kernel for the queries, the keys or the values of its own attention."""
    names = (f"{part}.{letter}_proj.weight" for part in ("self_attn", "attn", "attention"))
    return [layer[name] for name in names for layer in stack.values() if name in layer and len(layer[name].shape) == 2]
