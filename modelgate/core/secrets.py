"""Tokens, keys and passwords in a model's text: finding them, and masking them for every output."""

import re

MASK = "***"
# Every secret has one of these near it, so a text without any is spared the slow pattern.
_MARKS = ("hf_", "://", "key", "secret", "passw", "token", "gh", "glpat", "sk-", "akia", "asia", "xox", "aiza", "wandb")
_BY_SHAPE = (
    r"(?<![A-Za-z0-9])(?:hf_[A-Za-z0-9]{20,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|wandb_v1_\w{30,}"
    r"|sk-(?=[\w-]{0,200}[A-Za-z0-9]{20})[\w-]{30,}|A[KS]IA[A-Z0-9]{16}\b|xox[abpr]-[\w-]{20,}|AIza[\w-]{35})"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*"
)
_IN_LOGIN = r"://[^/\s:@\"]{0,256}:(?P<login>[^/\s\"]{1,256})@"
_IN_QUERY = (
    r"[?&](?i:(?:x-amz-|x-goog-)?(?:signature|credential|security-token)|sig|(?:access_|private_)?token|(?:api_?)?key)="
    r"(?P<query>[^&\s\"'\\]{6,})"
)
# `eos_token` and its kin name parts of a vocabulary, so a token counts only after the name of a service, or alone.
_KEY = (
    r"(?i:(?:api|access|secret|private|wandb|license)[_-]?key|secret|passw(?:or)?d"
    r"|(?:hf|hub|huggingface|auth|access|api|bearer|refresh|session|github|gitlab|gh|slack|wandb)[_-]?token)"
)
_AFTER_KEY = r"(?:\\?[\"'])?\s{0,8}[:= ]\s{0,8}(?:\\?[\"'])?"
# A placeholder such as `<HUB_TOKEN>` or `${KEY}`, a path, and a word of a sentence are no secrets.
_VALUE = r"(?![<$*{/~\[]|(?i:none|null|true|false)\b)(?:(?<! )|(?=[^\s\"']{0,200}\d))[^\s\"'\\,;&)}]{6,}"
_PATTERN = (
    rf"{_IN_LOGIN}|{_IN_QUERY}|{_KEY}{_AFTER_KEY}(?P<named>{_VALUE})"
    rf"|(?<![\w-])token{_AFTER_KEY}(?P<bare>(?=[\w-]{{0,200}}\d)[\w-]{{20,}})|(?P<shaped>{_BY_SHAPE})"
)


def masked(text: str, key: str = "") -> str:
    """Returns a text without its secrets. `key` is the name that it is stored under, which may show that it is one."""
    whole = f"{key}={text}" if key else text
    lower = whole.lower()
    if len(text) < 6 or not any(mark in lower for mark in _MARKS):
        return text
    start = len(whole) - len(text)

    def hide(match: re.Match[str]) -> str:
        first, end = match.span(match.lastgroup or 0)
        return match[0] if first < start else whole[match.start() : first] + MASK + whole[end : match.end()]

    return re.sub(_PATTERN, hide, whole)[start:]


def has_secret(text: str, key: str = "") -> bool:
    return masked(text, key) != text
