"""What a GGUF file's own keys say about its tensors."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING

from modelgate.core import display, limits
from modelgate.core.causes import MEASURE, Cause
from modelgate.core.description import Cache, CacheLayer, Description, Mismatch, Part
from modelgate.core.model import Model
from modelgate.formats.gguf.header import Header, items
from modelgate.sources import content
from modelgate.sources.files import File, Slice

if TYPE_CHECKING:
    from modelgate.core.language import Language
    from modelgate.core.settings import Settings

_TOKENS, _EMBEDDING = "tokenizer.ggml.tokens", "token_embd.weight"
_PRE = "tokenizer.ggml.pre"
_REFUSED = "llama.cpp refuses to load it"
_CONTEXT_STEP = 256


class Keys(Description):
    def __init__(self, file: File, header: Header, model: Model) -> None:
        self._file, self._header, self._prefix = file, header, f"{header.keys.get('general.architecture')}."
        self._weights = {weight.name: weight for weight in model.weights}

    def _number(self, key: str) -> int:
        value = self._header.keys.get(self._prefix + key)
        return value if isinstance(value, int) and value > 0 else 0

    def _by_layer(self, key: str, depth: int) -> list[int]:
        listed = [item for item in items(self._file, self._header, self._prefix + key) if isinstance(item, int)]
        return listed[:depth] if len(listed) >= depth else [self._number(key)] * depth

    def parts(self) -> Mapping[str, Part]:
        def tokens(key: str) -> dict[str, int]:
            return {str(token): at for at, token in enumerate(items(self._file, self._header, key))}

        return {
            key: Part(
                content.hashed(Slice(self._file.path, self._file, start, end - start), "sha256"),
                {"length": str(length)},
                partial(tokens, key) if key == _TOKENS else None,
            )
            for key, (start, end, length) in self._header.arrays.items()
        }

    def replaces(self, name: str) -> bool:
        """Says that no companion of a source model is needed, since a GGUF file holds its config and its tokenizer."""
        return True

    def settings(self) -> "Settings":
        from modelgate.formats.gguf import settings

        return settings.of(self._file, self._header)

    def language(self) -> "Language":
        return self._language

    @cached_property
    def _language(self) -> "Language":
        from modelgate.formats.gguf.language import GgufLanguage

        return GgufLanguage(self._file, self._header)

    def _head_sizes(self, slides: bool = False) -> tuple[int, int]:
        """Returns the size of an attention head's key and value. `slides` picks those of sliding-window layers."""
        heads = self._by_layer("attention.head_count", 1)[0]
        usual = self._number("embedding_length") // heads if heads > 0 else 0
        key, value = (
            (slides and self._number(f"attention.{part}_length_swa"))
            or self._number(f"attention.{part}_length")
            or usual
            for part in ("key", "value")
        )
        return key, value

    def _values_per_head(self, slides: bool) -> int:
        """Returns how many values the key-value cache holds for one head and one token."""
        key, value = self._head_sizes(slides)
        is_latent = self._number("attention.key_length_mla") and self._number("attention.value_length_mla")
        return key if is_latent else key + value

    def _shared_heads(self, depth: int) -> list[int]:
        key = "attention.head_count_kv"
        is_stated = any(self._prefix + key in own for own in (self._header.keys, self._header.arrays))
        return self._by_layer(key if is_stated else "attention.head_count", depth)

    def cache(self) -> Cache | None:
        if not (depth := min(self._number("block_count"), limits.RANK**2)):
            return None
        cache = Cache((), longest_context=self._number("context_length") or None, granularity=_CONTEXT_STEP)
        if self._header.keys.get(f"{self._prefix}attention.causal") is False:
            return cache.not_kept()
        own = [
            key.removeprefix(self._prefix) for key in self._header.keys if self._number(key.removeprefix(self._prefix))
        ]
        others = [key for key in own if re.match(r"ssm\.|wkv\.|shortconv\.|attention\.shared_kv|decoder_", key)]
        if others or not sum(self._head_sizes()):
            cause = f"its layers keep other state than keys and values ({next(iter(others), 'it has no heads')})"
            return cache._replace(unmeasured=Cause(cause, MEASURE))
        depth = max(depth - self._number("nextn_predict_layers"), 0)
        window = self._number("attention.sliding_window") or None
        slides = self._by_layer("attention.sliding_window_pattern", depth)
        if period := self._number("attention.sliding_window_pattern"):
            slides = [(at + 1) % period for at in range(depth)]
        if window and not period and f"{self._prefix}attention.sliding_window_pattern" not in self._header.arrays:
            slides, cause = [1] * depth, Cause("the file does not say which layers slide", MEASURE)
            has_two_sizes = self._head_sizes(slides=True) != self._head_sizes()
            cache = cache._replace(unmeasured=cause, unmeasured_from=0 if has_two_sizes else window + 1)
        layers = [
            CacheLayer(max(heads, 0) * self._values_per_head(bool(slide)), window if slide else None)
            for heads, slide in zip(self._shared_heads(depth), slides, strict=True)
        ]
        return cache._replace(layers=layers)

    def mismatches(self, read_values: bool) -> Iterator[Mismatch]:
        """Yields where the tensors contradict the GGUF metadata. A vocabulary file or an adapter may lack tensors."""
        if not self._weights or self._header.keys.get("general.type", "model") != "model":
            return
        if self._header.keys.get("tokenizer.ggml.model") == "gpt2" and not self._header.keys.get(_PRE):
            effect = "llama.cpp splits text by a default rule, and logs that quality will suffer; convert it again"
            yield Mismatch(_PRE, f"the tokenizer is BPE, but there is no {_PRE}", effect)
        blocks = {match[1] for name in self._weights if (match := re.match(r"blk\.([0-9]+)\.", name))}
        depth, optional = self._number("block_count"), self._number("nextn_predict_layers")
        if depth and blocks and not depth - optional <= len(blocks) <= depth:
            yield self._wrong("block_count", f"there are tensors for {display.plural(len(blocks), 'block')}")
        if (table := self._weights.get(_EMBEDDING)) and len(table.shape) == 2:
            yield from self._of_embedding(*table.shape)
        first = self._weights.get("blk.0.attn_k.weight")
        wanted = self._shared_heads(1)[0] * self._head_sizes()[0]
        is_plain = not any(key.endswith("_swa") for key in self._header.keys)
        if first and wanted > 0 and is_plain and first.shape[:1] != (wanted,):
            found = f"{first.name} is {display.shape(first.shape)}, and not of {wanted:,} rows"
            yield self._wrong(
                "attention.head_count_kv" if self._number("attention.head_count_kv") else "attention.head_count", found
            )
        for key, name, axis in (("expert_count", "ffn_down_exps", 0), ("feed_forward_length", "ffn_down", 1)):
            sizes = {
                weight.shape[axis]
                for own, weight in self._weights.items()
                if own.endswith(f".{name}.weight") and weight.shape[1:]
            }
            if (
                self._number(key)
                and sizes
                and self._number(key) not in sizes
                and (not axis or self._number(key) // 2 not in sizes)
            ):
                yield self._wrong(key, f"{name}.weight has {max(sizes):,}")

    def _of_embedding(self, rows: int, width: int) -> Iterator[Mismatch]:
        if self._number("embedding_length") not in (0, width) and not self._number("features_length"):
            yield self._wrong("embedding_length", f"{_EMBEDDING} is {width:,} wide")
        if _TOKENS in self._header.arrays and (count := self._header.arrays[_TOKENS].length) != rows:
            yield Mismatch(_TOKENS, f"{_TOKENS} has {count:,} tokens, but {_EMBEDDING} has {rows:,} rows", _REFUSED)
        elif _TOKENS not in self._header.arrays and self._number("vocab_size") not in (0, rows):
            yield self._wrong("vocab_size", f"{_EMBEDDING} has {rows:,} rows")
        for key, value in self._header.keys.items():
            # All ones stands for none.
            if (
                re.fullmatch(r"tokenizer\.ggml\.\w+_token_id", key)
                and isinstance(value, int)
                and rows <= value < 2**32 - 1
            ):
                effect = "llama.cpp warns, and takes its own default"
                yield Mismatch(key, f"{key} is {value:,}, but {_EMBEDDING} has {rows:,} rows", effect, doubtful=True)

    def _wrong(self, key: str, found: str) -> Mismatch:
        return Mismatch(self._prefix + key, f"{self._prefix}{key} is {self._number(key):,}, but {found}", _REFUSED)
