"""What a baseline keeps of a model's text side. Add fields with defaults, and change none."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from modelgate.core.language import Stops

# Stands for the ids of a text that a tokenizer cannot encode.
REFUSED = "refused"


@dataclass(frozen=True)
class Vocabulary:
    """What tells, without the tokens, whether a later vocabulary only gained some."""

    # One more than the highest id.
    size: int
    # A digest of the tokens in the order of their ids, without the spare ones.
    digest: str
    # The start and the end of each run of ids that hold a placeholder, or no token.
    spare: tuple[tuple[int, ...], ...] = ()
    # The special tokens that the texts were made from, with their ids.
    added: Mapping[str, int] = field(default_factory=dict)
    # How many merges it has, and their digest.
    merges: int = 0
    merges_digest: str | None = None


@dataclass(frozen=True)
class StoredTokenizer:
    source: str
    # Only a baseline needs it.
    vocabulary: Vocabulary | None = None
    # By text, its ids with spaces between them, or `REFUSED`.
    encodings: Mapping[str, str] = field(default_factory=dict)
    # The ids that it puts around one text, those around a pair, and the pair's segment ids.
    around: tuple[tuple[int, ...], ...] = ()
    # Why it was not run.
    not_run: str | None = None
    # `Tokenizer` explains the rest.
    options: Mapping[str, str] = field(default_factory=dict)
    side_options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_approximate: bool = False
    rebuilt_as: str | None = None
    is_rebuilt: bool = False


@dataclass(frozen=True)
class Prompt:
    # The prompt, or why there is none.
    text: str
    # `refused` is the template's own exception, `stopped` is over a limit,
    # and `unsupported` uses something that only its real engine has.
    outcome: Literal["rendered", "unparsed", "failed", "refused", "stopped", "unsupported"] = "rendered"


@dataclass(frozen=True)
class StoredLanguage:
    tokenizer: StoredTokenizer | None = None
    stops: Stops | None = None
    # By the name of the template, and then of the chat.
    prompts: Mapping[str, Mapping[str, Prompt]] = field(default_factory=dict)
    # A digest of the templates and of the special tokens that they use.
    templates_digest: str | None = None
    # A digest of `Language.tokenizer_keys`.
    keys_digest: str | None = None
