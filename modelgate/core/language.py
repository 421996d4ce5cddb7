"""How a model's text becomes ids: its tokenizer, its chat templates and its stop tokens, in no format's terms."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

# The names of the templates that a library picks by itself. Callers ask for any other by name.
DEFAULT, FOR_TOOLS, OF_PROCESSOR = "default", "tool_use", "processor"
# The option of a tokenizer that has the number of its merges.
MERGES = "merges"
# What SentencePiece writes for a space.
SPACE_MARK = "\u2581"


class Definition(NamedTuple):
    """A tokenizer in the JSON of the `tokenizers` library."""

    content: Mapping[str, Any]
    # The same as text, where a file already has it. Writing a large one out again takes long.
    text: str | None = None


class Tokenizer(NamedTuple):
    # The file or the key that holds the vocabulary.
    source: str
    ids: Mapping[str, int]
    # The tokens that are found in a text before it is split, such as `<s>`.
    added: Mapping[str, int]
    # Returns its definition. None if only its own code can run it.
    define: Callable[[], Definition] | None = None
    # What decides how it splits a text, to compare where it cannot be run.
    options: Mapping[str, str] = {}
    # Settings that only some callers notice: each as a phrase, which is empty if it is off, and its consequence.
    side_options: Mapping[str, Sequence[str]] = {}
    # Whether its library may number or split otherwise than this description does.
    is_approximate: bool = False
    # A digest of the steps that transformers 5 runs in place of those in the file, if it does.
    rebuilt_as: str | None = None
    # Whether transformers 5 wrote the file, and so put those steps into it.
    is_rebuilt: bool = False

    def names(self, ids: Collection[int]) -> Mapping[int, str]:
        """Returns the tokens that have these ids. The whole vocabulary is only searched for one that is not added."""
        wanted = set(ids)
        found = {token_id: token for token, token_id in self.added.items() if token_id in wanted}
        if len(found) < len(wanted):
            found = {token_id: token for token, token_id in self.ids.items() if token_id in wanted} | found
        return found


class Template(NamedTuple):
    # The file or the key that holds it.
    source: str
    text: str


class Templates(NamedTuple):
    by_name: Mapping[str, Template]
    # The special tokens that a template may use, such as `bos_token`.
    variables: Mapping[str, str]
    # Whether they are rendered by transformers, which forbids some things that other engines allow.
    is_for_transformers: bool = True


@dataclass(frozen=True)
class Stops:
    """The tokens that end generation. A baseline stores this type: change no field."""

    # The file or the key that the library takes them from.
    source: str
    ids: tuple[int, ...]
    # By their source, the ids that other loaders and converters take.
    others: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Whether it seems a base model, published with the template of its chat version.
    is_base_model: bool = False
    # Whether the files that are not here may name further ones.
    is_partial: bool = False


class Language:
    """The text side of a model. Each method reads on its first call, and raises ReadError for a damaged file."""

    # Whether it lies in files beside the model, and not in the model's own.
    is_companion = True
    # What its users call a token that is found in a text before it is split.
    added_token = "an added token"

    def tokenizer_parts(self) -> Collection[str]:
        """Returns the names of the contract's parts that the tokenizer is made from, whether they exist or not."""
        return ()

    def tokenizer_keys(self) -> str:
        """Returns, as one text, the keys of other parts that bear on the tokenizer."""
        return ""

    def tokenizer(self) -> Tokenizer | None:
        return None

    def templates(self) -> Templates | None:
        return None

    def stops(self) -> Stops | None:
        """Returns the stop tokens, or None for a model that generates nothing or does not say."""
        return None


@cache
def byte_characters() -> Mapping[int, str]:
    """Returns the character that stands for each byte in a byte-level vocabulary: itself, if it is visible."""
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    hidden = [byte for byte in range(256) if byte not in visible]
    return {byte: chr(byte) for byte in visible} | {byte: chr(256 + at) for at, byte in enumerate(hidden)}
