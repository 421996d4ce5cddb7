"""Describes a folder's tokenizer as transformers loads it, from `tokenizer.json` or from one of the older layouts."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from modelgate.core.language import MERGES, Definition, Tokenizer
from modelgate.formats.common import tokenizer_json as build
from modelgate.formats.common.parsing import text
from modelgate.releases.hub import tokenizer_steps, vocabularies
from modelgate.releases.hub.folder import Folder
from modelgate.releases.hub.tokenizer_config import OPTIONS, TOKENIZER_CONFIG, TokenizerConfig
from modelgate.releases.settings import as_dict
from modelgate.sources import content

FAST, _MERGES_FILE = "tokenizer.json", "merges.txt"
# Of the classes that read a SentencePiece model, these are known to number its pieces as `_Layout` does.
_NUMBERED_ALIKE = ("Llama", "CodeLlama", "Gemma", "T5", "XLMRoberta", "Albert", "DebertaV2", "BigBird", "XLNet")
_SENTENCEPIECE_BPE = 2
_OTHER_IDS = "this changes the ids for"
_BY_THE_FILE = f"{_OTHER_IDS} code that loads tokenizer.json without transformers"


def of(folder: Folder, name: str, config: TokenizerConfig) -> Tokenizer:
    """Returns the tokenizer whose vocabulary is in the file `name`. Raises ReadError."""
    layout = _Layout(folder, name, config)
    ids, added = layout.tokens
    return Tokenizer(
        folder.prefix + name,
        ids,
        {token: entry["id"] for token, entry in added.items()},
        layout.define if layout.can_run else None,
        dict(layout.options()),
        dict(layout.side_options()),
        is_approximate=not layout.is_exact,
        rebuilt_as=_digest([config.entry.get("model"), layout.class_steps]) if "pipeline" in config.entry else None,
        is_rebuilt="backend" in config.stated and layout.has_class_steps,
    )


class _Layout:
    def __init__(self, folder: Folder, name: str, config: TokenizerConfig) -> None:
        self._folder, self._name, self._config = folder, name, config
        self._stored = folder.json(name) if name in (FAST, "tekken.json") else {}
        self._pieces: Any = vocabularies.sentencepiece(folder, name) if name.endswith(".model") else None
        self._family = config.class_name.removesuffix("Tokenizer")
        self.model = as_dict(self._stored.get("model"))
        self.class_steps = tokenizer_steps.with_options(config.entry.get("pipeline", {}), config)

    @property
    def has_class_steps(self) -> bool:
        """Whether the file splits a text as its class does by itself."""
        return bool(self._stored.get("pre_tokenizer") == self.class_steps["pre_tokenizer"])

    @property
    def can_run(self) -> bool:
        kind = self._config.entry.get("model", {}).get("type")
        if self._name == "vocab.txt":
            return bool(kind == "WordPiece")
        if self._name == "vocab.json":
            return kind == "BPE" and _MERGES_FILE in self._folder.paths
        return bool(self._stored or self._pieces)

    @property
    def is_exact(self) -> bool:
        if self._pieces:
            return self._family in _NUMBERED_ALIKE
        # Whisper's first tokens follow from the language and the task.
        return self.can_run and (self._name == FAST or self._family != "Whisper")

    @cached_property
    def _vocabulary(self) -> Mapping[str, int]:
        """The ids before any token is added. Two classes number a SentencePiece model's pieces in their own way."""
        ids = vocabularies.ids(self._folder, self._name)
        if self._pieces and self._family == "XLMRoberta":
            tokens = ["<s>", "<pad>", "</s>", "<unk>", *list(ids)[3:], "<mask>"]
        elif self._pieces and self._family == "T5" and "<extra_id_0>" not in ids:
            count = self._config.option("extra_ids")
            tokens = [
                *ids,
                *(f"<extra_id_{at}>" for at in reversed(range(min(count, 2**16) if type(count) is int else 0))),
            ]
        else:
            return ids
        return {token: token_id for token_id, token in enumerate(tokens)}

    @cached_property
    def tokens(self) -> tuple[Mapping[str, int], Mapping[str, build.Step]]:
        """Each token's id, and the entry of each added token."""
        config, vocabulary = self._config, self._vocabulary
        added = dict(self._own_added_tokens())
        for token_id, flags in config.numbered_tokens.items():
            token = flags["content"]
            # transformers takes the flags from the config, and keeps the id of a token that it knows.
            added[token] = build.added_token(token, vocabulary.get(token, token_id), {**added.get(token, {}), **flags})
        unknown = [token for token in (*config.special_tokens.values(), *config.unnamed_tokens) if token not in added]
        if unknown and vocabulary:
            next_id = max([*vocabulary.values(), *(entry["id"] for entry in added.values())]) + 1
            for token in dict.fromkeys(unknown):
                flags = {"lstrip": token in config.entry.get("left_stripping", ())}
                added[token] = build.added_token(token, vocabulary.get(token, next_id), flags)
                next_id += token not in vocabulary
        fresh = {token: entry["id"] for token, entry in added.items() if token not in vocabulary}
        return ({**vocabulary, **fresh} if fresh else vocabulary), added

    def _own_added_tokens(self) -> Iterator[tuple[str, build.Step]]:
        """Yields the added tokens that the vocabulary's own file marks."""
        if self._name == FAST:
            ids = vocabularies.added_in(self._stored)
            entries = (
                entry for entry in vocabularies.as_list(self._stored.get("added_tokens")) if isinstance(entry, dict)
            )
            yield from (
                (token, entry)
                for entry in entries
                if (token := str(entry.get("content"))) in ids and type(entry.get("id")) is int
            )
            return
        if self._pieces:
            whole = (build.CONTROL, build.USER_DEFINED)
            tokens = [text(piece.text) for piece in self._pieces.pieces if piece.type in whole]
            tokens += (token for token in self._vocabulary if token.startswith("<extra_id_"))
        else:
            tokens = vocabularies.tekken_special_tokens(self._stored) if self._stored else []
        ids = dict(self._vocabulary)
        yield from ((token, build.added_token(token, ids[token], {})) for token in tokens if token in ids)

    def options(self) -> Iterator[tuple[str, str]]:
        yield from ((key, json.dumps(self._config.stated[key])) for key in OPTIONS if key in self._config.stated)
        if self._name == FAST:
            steps = (*tokenizer_steps.STEPS, "post_processor")
            yield from ((step, _digest(self._stored.get(step))) for step in steps)
            yield MERGES, f"{len(vocabularies.as_list(self.model.get('merges'))):,}"
            return
        # A file of plain ids says nothing that the vocabulary does not.
        names = [
            name for name in (self._name, _MERGES_FILE) if name in self._folder.paths and not name.startswith("vocab.")
        ]
        yield from ((name, content.of_text_file(self._folder.file(name))[:8]) for name in names)

    def side_options(self) -> Iterator[tuple[str, tuple[str, str]]]:
        if self._name != FAST:
            return
        limit = as_dict(self._stored.get("truncation")).get("max_length")
        padding = as_dict(as_dict(self._stored.get("padding")).get("strategy")).get("Fixed")
        lengths = [
            f"{verb} every text to {length} tokens"
            for verb, length in (("truncates", limit), ("pads", padding))
            if length
        ]
        if limit and limit == padding:
            lengths = [f"truncates and pads every text to {limit} tokens"]
        yield "length", (" and ".join(lengths), _BY_THE_FILE)
        has_marks = "ByteLevel" in json.dumps(self._stored.get("pre_tokenizer")) or self.model.get("byte_fallback")
        is_garbled = has_marks and not self._stored.get("decoder")
        yield "decoder", ("has no decoder" if is_garbled else "", "decoded text shows the marks for spaces and bytes")
        own = {step: self._stored.get(step) for step in tokenizer_steps.STEPS}
        is_overridden = tokenizer_steps.lowers(own["normalizer"]) != tokenizer_steps.lowers(self._steps["normalizer"])
        case = "lowers every text" if tokenizer_steps.lowers(own["normalizer"]) else "keeps capitals"
        yield "case", (f"{case}, unlike {TOKENIZER_CONFIG}" if is_overridden else "", _BY_THE_FILE)
        prefix = as_dict(own["pre_tokenizer"]).get("add_prefix_space")
        is_overridden = prefix != as_dict(self._steps["pre_tokenizer"]).get("add_prefix_space", prefix)
        spacing = f"has add_prefix_space {json.dumps(prefix)}, unlike {TOKENIZER_CONFIG}"
        yield "prefix", (spacing if is_overridden else "", _BY_THE_FILE)
        for key in ("add_bos_token", "add_eos_token"):
            if isinstance(value := self._config.stated.get(key), bool) and "pipeline" in self._config.entry:
                yield key, (f"has {key} {json.dumps(value)} in {TOKENIZER_CONFIG}", f"{_OTHER_IDS} transformers 4")
        if splitter := self.class_steps["pre_tokenizer"]:
            kind = self._config.entry["model"].get("type")
            is_byte_level = "ByteLevel" in json.dumps(splitter)
            yield (
                "class",
                (f"has a tokenizer_class for {'byte-level ' * is_byte_level}{kind}", f"{_OTHER_IDS} transformers 5"),
            )
        if self._config.takes("legacy") and isinstance(value := self._config.stated.get("legacy"), bool):
            yield "legacy", (f"has legacy {json.dumps(value)} in {TOKENIZER_CONFIG}", f"{_OTHER_IDS} transformers 5")

    @cached_property
    def _steps(self) -> dict[str, Any]:
        return tokenizer_steps.with_options(self._stored, self._config) if self._name == FAST else self.class_steps

    def define(self) -> Definition:
        ids, added = self.tokens
        if self._name == FAST:
            entries = sorted(added.values(), key=lambda entry: entry["id"])
            changes = {**self._steps, "added_tokens": entries, "truncation": None, "padding": None}
            if all(self._stored.get(key) == value for key, value in changes.items()):
                return Definition(self._stored, self._folder.text(FAST))
            return Definition(self._stored | changes)
        special = {"bos_token": "<s>"} if self._stored else {}
        special |= self._config.special_tokens
        named = {key: (token, ids[token]) for key, token in special.items() if token in ids}
        # CLIP's class has other names for the two.
        named = {
            new: named[old] for new, old in (("cls_token", "bos_token"), ("sep_token", "eos_token")) if old in named
        } | named
        model, steps = self._model_and_steps(named.get("unk_token"))
        return build.definition(model, steps, added.values(), self._around(), named)

    def _around(self) -> list[str]:
        forms: list[str] = self._config.entry.get("wrapping", ["A", "A B:1"])
        if forms[0] != "A":
            return forms
        starts = self._config.stated.get("add_bos_token", bool(self._pieces or self._stored))
        first, last = "bos_token" * bool(starts), "eos_token" * bool(self._config.stated.get("add_eos_token"))
        return [f"{first} A {last}", f"{first} A {last} {first}:1 B:1 {last}:1"]

    def _model_and_steps(self, unknown: tuple[str, int] | None) -> tuple[build.Step, Mapping[str, Any]]:
        vocabulary = self._vocabulary
        if self._name == "vocab.txt":
            return build.word_pieces(vocabulary, unknown[0] if unknown else "[UNK]"), self._steps
        if self._name == "vocab.json":
            lines = (line.removesuffix("\r") for line in self._folder.text(_MERGES_FILE).split("\n"))
            merges = [line for line in lines if line and not line.startswith("#version")]
            return {**self._config.entry["model"], "vocab": vocabulary, "merges": merges}, self._steps
        if self._stored:
            by_rank = build.merges_by_score({token: -token_id for token, token_id in vocabulary.items()})
            steps = {"pre_tokenizer": build.byte_level([str(as_dict(self._stored.get("config")).get("pattern"))])}
            return {"type": "BPE", "vocab": vocabulary, "merges": by_rank, "ignore_merges": True}, steps
        return self._of_sentencepiece(unknown)

    def _of_sentencepiece(self, unknown: tuple[str, int] | None) -> tuple[build.Step, Mapping[str, Any]]:
        pieces, spec = self._pieces.pieces, self._pieces.normalizer
        scores = {text(piece.text): piece.score for piece in pieces}
        unknown_token = next(
            (text(piece.text) for piece in pieces if piece.type == build.UNKNOWN), unknown and unknown[0]
        )
        normalizer = build.sentencepiece_normalizer(
            spec.character_map,
            adds_prefix=spec.add_dummy_prefix and self._config.option("add_prefix_space") is not False,
            trims_spaces=spec.remove_extra_whitespaces,
        )
        if self._config.option("do_lower_case"):
            normalizer["normalizers"].insert(0, {"type": "Lowercase"})
        model: build.Step = {"byte_fallback": self._pieces.trainer.byte_fallback}
        if self._pieces.trainer.model_type == _SENTENCEPIECE_BPE:
            model |= {"type": "BPE", "vocab": self._vocabulary, "merges": build.merges_by_score(scores)}
            return model | {"unk_token": unknown_token, "fuse_unk": True}, {"normalizer": normalizer}
        scored = [(token, scores.get(token, 0.0)) for token in self._vocabulary]
        model |= {"type": "Unigram", "vocab": scored, "unk_id": self._vocabulary.get(unknown_token or "")}
        if self._family in ("T5", "XLMRoberta", "Albert", "XLNet"):
            # These classes normalize and split further than the model's own file says.
            own = [build.precompiled(spec.character_map)] if spec.character_map else []
            steps = [*filter(None, [self._steps["normalizer"]]), *own]
            return model, {**self._steps, "normalizer": {"type": "Sequence", "normalizers": steps}}
        return model, {"normalizer": normalizer}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
