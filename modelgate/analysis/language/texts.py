"""The fixed texts that every tokenizer encodes. A baseline keeps each text with its ids, so the list may change."""

from collections.abc import Iterable

from modelgate.core.language import SPACE_MARK, byte_characters

# Every layout and every runtime of one tokenizer agrees on these.
PORTABLE = (
    "Hello world",
    "The quick brown fox jumps over the lazy dog.",
    "McDonald's CEO didn't say I'M SURE they'll RE-open; we've waited, you'd agree?",
    "Internationalization of antidisestablishmentarian photosynthesis",
    "7 42 365 2024 86400 1234567 3.14159 1,000,000 v2.0 10am",
    "def add(x, y):\n\treturn x+y # sum\n\n\tprint(f'{x[0]}') != None",
    "https://example.org/a_b?q=1&r=%20 me@example.org $5 <b>bold</b> a/b\\c ~`^|",
    "four\nfive\n\nsix.\n\n\nseven",
    "Café naïve Über Straße señor İstanbul Ångström",
    "Привет, мир! Καλημέρα Κόσμε",
    "你好世界。今天天气很好",
    "こんにちは、カタカナ 안녕하세요",
    "مرحبا بالعالم שלום עולם",
    "नमस्ते दुनिया สวัสดีชาวโลก",
    "Good job 👍 🎉🚀",
)
# On these, a slow tokenizer, its fast version and llama.cpp often differ.
DELICATE = (
    " leading space",
    "one  two   three    4",
    "if done:\n    return 1  # end\n        pass",
    "trailing spaces  ",
    "\n\nnew lines\r\n",
    "e\u0301 \ufb01ne \uff21\uff22\uff11 x\u00b2 \u00bd \u2026 \u201cquoted\u201d ``so''",
    "no\u00a0break zero\u200bwidth \x07bell",
    "\U0001f468\u200d\U0001f469\u200d\U0001f467 \U0001f1ea\U0001f1f9 \u2764\ufe0f \U00013080",
    "a" * 120,
)
_MOST_TOKENS = 40


def for_tokens(tokens: Iterable[str]) -> list[str]:
    """Returns texts that show how a tokenizer finds its special tokens: alone, among spaces and inside a word."""
    listed = list(tokens)
    if len(listed) > _MOST_TOKENS:
        listed = listed[: _MOST_TOKENS // 2] + listed[-_MOST_TOKENS // 2 :]
    return [text for token in listed for text in (token, f"a {token} b{token}c")]


def is_portable(text: str) -> bool:
    """Says whether every layout of one tokenizer must agree on a text: one of the list, or a special token alone."""
    return text in PORTABLE or (text[:1] in "<[" and text[-1:] in ">]" and " " not in text)


def of_token(token: str, *, is_byte_level: bool) -> str:
    """Returns the text that a token stands for, or nothing if it is part of a character."""
    if not is_byte_level:
        return token.replace(SPACE_MARK, " ")
    as_bytes = {character: byte for byte, character in byte_characters().items()}
    try:
        return bytes(as_bytes[character] for character in token.removesuffix("</w>")).decode()
    except (KeyError, UnicodeDecodeError):
        return ""
