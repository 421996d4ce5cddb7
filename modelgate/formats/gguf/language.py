"""The tokenizer, the chat templates and the stop tokens in a GGUF file's keys, as llama.cpp takes them."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from modelgate.core.language import DEFAULT, SPACE_MARK, Definition, Language, Stops, Template, Templates, Tokenizer
from modelgate.formats.common import tokenizer_json as build
from modelgate.formats.gguf import pre_tokenizers
from modelgate.formats.gguf.header import Header, items
from modelgate.sources.files import File

_PREFIX, _TEMPLATE = "tokenizer.ggml.", "tokenizer.chat_template"
_ARRAYS = ("tokens", "token_type", "merges", "scores", "precompiled_charsmap")
# By `tokenizer.ggml.model`, the ids that llama.cpp takes where no key states them.
_DEFAULT_IDS = {
    "llama": {"bos": 1, "eos": 2, "unknown": 0},
    "gpt2": {"bos": 11, "eos": 11},
    "bert": {"bos": 101, "unknown": 100, "seperator": 102},
    "t5": {"eos": 1, "unknown": 2},
    "gemma4": {},
}
# llama.cpp stops on these by their text, and makes control tokens of them, whatever the file says.
_STOPPING = (
    "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|> </s> "
    "<|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response> [e~[ "
    "<\uff5cend\u2581of\u2581sentence\uff5c> <|fim_pad|> <|repo_name|> <|file_sep|>"
).split()
_ALWAYS_WHOLE = ("<|channel|>", "<|message|>", "<|start|>", "<|constrain|>")


class GgufLanguage(Language):
    is_companion = False
    added_token = "a control token in tokenizer.ggml.token_type"

    def __init__(self, file: File, header: Header) -> None:
        self._file, self._header = file, header
        self._kind, self._pre = str(self._key("model")), str(self._key("pre") or "default")

    def _key(self, name: str, default: Any = None) -> Any:
        return self._header.keys.get(_PREFIX + name, default)

    def _array(self, name: str) -> list[Any]:
        return items(self._file, self._header, _PREFIX + name)

    def _flag(self, name: str, default: bool) -> bool:
        return bool(self._key(name, default))

    @cached_property
    def _tokens(self) -> list[str]:
        tokens = list(map(str, self._array("tokens")))
        if self._kind != "bert":
            return tokens
        # The converter marks the start of a word, where WordPiece marks the rest. It leaves `[CLS]` and the like.
        return [
            token[1:] if token[:1] == SPACE_MARK else token if token[:1] + token[-1:] in ("[]", "<>") else f"##{token}"
            for token in tokens
        ]

    def _id(self, name: str) -> int | None:
        for token_id in (self._key(f"{name}_token_id"), _DEFAULT_IDS.get(self._kind, {}).get(name)):
            if type(token_id) is int and 0 <= token_id < len(self._tokens):
                return token_id
        return None

    def _named(self, *names: str) -> Mapping[str, tuple[str, int]]:
        return {name: (self._tokens[token_id], token_id) for name in names if (token_id := self._id(name)) is not None}

    def tokenizer_parts(self) -> Collection[str]:
        return [_PREFIX + name for name in _ARRAYS]

    def tokenizer_keys(self) -> str:
        return ascii(sorted((key, value) for key, value in self._header.keys.items() if key.startswith(_PREFIX)))

    def tokenizer(self) -> Tokenizer | None:
        return self._tokenizer

    @cached_property
    def _tokenizer(self) -> Tokenizer | None:
        if not (tokens := self._tokens):
            return None
        ids = dict(zip(tokens, range(len(tokens)), strict=True))
        whole = (build.UNKNOWN, build.CONTROL, build.USER_DEFINED)
        added = {
            token: ids[token] for token, kind in zip(tokens, self._array("token_type"), strict=False) if kind in whole
        }
        added |= {token: ids[token] for token in (*_STOPPING, *_ALWAYS_WHOLE) if token in ids}
        added.pop("", None)
        can_run = self._kind in _DEFAULT_IDS and (self._kind != "gpt2" or self._pre in pre_tokenizers.PATTERNS)
        flags = {key: str(value) for key, value in self._header.keys.items() if key.startswith(f"{_PREFIX}add_")}
        options = {f"{_PREFIX}model": self._kind, f"{_PREFIX}pre": self._pre, **flags}
        if merges := self._header.arrays.get(f"{_PREFIX}merges"):
            options[f"{_PREFIX}merges"] = f"{merges.length:,} merges in {merges.end - merges.start:,} bytes"
        return Tokenizer(f"{_PREFIX}tokens", ids, added, self._define if can_run else None, options)

    def _define(self) -> Definition:
        assert self._tokenizer is not None
        named = self._named("bos", "eos", "seperator", "unknown")
        model, steps = self._model_and_steps(self._tokenizer.ids, named.get("unknown"))
        starts = self._kind in ("llama", "bert") or (
            self._kind == "gpt2" and self._pre in pre_tokenizers.STARTING_WITH_BOS
        )
        first = "bos" if self._flag("add_bos_token", starts) else ""
        last = "eos" if self._flag("add_eos_token", self._kind == "t5") else ""
        if self._kind == "gemma4":
            first = "bos"
        elif self._kind == "bert":
            first, last = "bos", "seperator"
        added = (build.added_token(token, token_id, {}) for token, token_id in self._tokenizer.added.items())
        return build.definition(model, steps, added, (f"{first} A {last}", f"{first} A B {last}"), named)

    def _model_and_steps(
        self, ids: Mapping[str, int], unknown: tuple[str, int] | None
    ) -> tuple[build.Step, build.Step]:
        if self._kind == "gpt2":
            is_whole = self._pre in pre_tokenizers.TAKING_WHOLE_WORDS
            model = {"type": "BPE", "vocab": ids, "merges": self._array("merges"), "ignore_merges": is_whole}
            return model, {"pre_tokenizer": build.byte_level(pre_tokenizers.PATTERNS[self._pre])}
        if self._kind == "gemma4":
            marking = build.sentencepiece_normalizer(b"", adds_prefix=False, trims_spaces=False)
            model = {"type": "BPE", "vocab": ids, "merges": self._array("merges"), "byte_fallback": True}
            return model, {"normalizer": marking, "pre_tokenizer": build.split(r"[^\n]+|\n+")}
        if self._kind == "bert":
            lowers = self._flag("normalizer.lowercase", True)
            normalizer = {
                "type": "BertNormalizer",
                "clean_text": True,
                "handle_chinese_chars": True,
                "lowercase": lowers,
            }
            normalizer["strip_accents"] = self._flag("normalizer.strip_accents", lowers)
            steps = {"normalizer": normalizer, "pre_tokenizer": {"type": "BertPreTokenizer"}}
            return build.word_pieces(ids, unknown[0] if unknown else "[UNK]"), steps
        scores = [score for score in self._array("scores") if isinstance(score, int | float)]
        scored = list(zip(self._tokens, scores + [0.0] * (len(self._tokens) - len(scores)), strict=False))
        normalizer = build.sentencepiece_normalizer(
            bytes(byte & 0xFF for byte in self._array("precompiled_charsmap") if type(byte) is int),
            adds_prefix=self._flag("add_space_prefix", self._kind == "llama"),
            trims_spaces=self._flag("remove_extra_whitespaces", False),
        )
        if self._kind == "t5":
            return {"type": "Unigram", "vocab": scored, "unk_id": unknown and unknown[1]}, {"normalizer": normalizer}
        options = {"unk_token": unknown and unknown[0], "byte_fallback": True, "fuse_unk": True}
        merges = build.merges_by_score(dict(scored))
        return {"type": "BPE", "vocab": ids, "merges": merges, **options}, {"normalizer": normalizer}

    def templates(self) -> Templates | None:
        by_name = {
            key.removeprefix(_TEMPLATE)[1:] or DEFAULT: Template(key, text)
            for key, text in self._header.keys.items()
            if (key == _TEMPLATE or key.startswith(f"{_TEMPLATE}.")) and isinstance(text, str) and text
        }
        if not by_name:
            return None
        variables = {f"{name}_token": token for name, (token, _) in self._named("bos", "eos").items()}
        return Templates(by_name, variables, is_for_transformers=False)

    def stops(self) -> Stops | None:
        architecture = self._header.keys.get("general.architecture")
        is_encoder = self._header.keys.get(f"{architecture}.attention.causal") is False or self._kind == "bert"
        if is_encoder or self._header.keys.get(f"{architecture}.pooling_type") or not self._tokenizer:
            return None
        ids = self._tokenizer.ids
        stated = self._named("eos", "eot", "eom")
        stopping = {ids[token] for token in _STOPPING if token in ids} | {token_id for _, token_id in stated.values()}
        # Where a turn has channels, this token only ends one of them.
        if "<|end|>" in ids and "<|call|>" in ids and "<|return|>" in ids:
            stopping.discard(ids["<|end|>"])
        others = {f"{_PREFIX}eos_token_id": (stated["eos"][1],)} if "eos" in stated else {}
        return Stops("llama.cpp", tuple(sorted(stopping)), others)
