"""What travels with a model's weights and says what they mean: a config, a tokenizer, labels, packed files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from modelgate.core.errors import PointerError, ReadError

if TYPE_CHECKING:
    from modelgate.core.language import Language
    from modelgate.core.settings import Settings


# By an input's name, or under "" for all: each step's name, such as `mean`, and its value as text.
Preprocessing = Mapping[str, Mapping[str, str]]


class Part(NamedTuple):
    """One companion, packed file or list of a model, in the form in which two versions are compared."""

    digest: str
    # Settings by their dotted keys.
    keys: Mapping[str, str] = {}
    # Gives a vocabulary's ids. It may raise ReadError.
    tokens: Callable[[], Mapping[str, int]] | None = None
    # Whether it lies beside the model, and not in it.
    is_companion: bool = False
    # Whether what loads the model fails without it.
    is_needed: bool = False
    # Whether the description's settings cover its keys, so that a report shows those in their place.
    has_settings: bool = False
    # Whether it does not parse, so that its settings are not known.
    is_damaged: bool = False


class Labels(NamedTuple):
    # Where the labels come from, as a sentence names it.
    source: str
    names: Sequence[str]
    is_companion: bool = False
    # How surely there is one for each score: the runtime demands it, they may leave out a background, or they may be
    # no labels at all.
    fit: Literal["exact", "usual", "unknown"] = "unknown"


class Mismatch(NamedTuple):
    # The key, the tensor or the file.
    subject: str
    message: str
    # What loading would do, or the remedy.
    effect: str
    unchecked: bool = False
    # The model may load and work all the same.
    doubtful: bool = False

    @classmethod
    def of_unreadable(cls, subject: str, what: str, error: ReadError) -> "Mismatch":
        """Returns the mismatch for a file that cannot be read. One behind a pointer is only unchecked."""
        return cls(subject, f"{what} cannot be read: {error.cause}", error.remedy, isinstance(error, PointerError))


class CacheLayer(NamedTuple):
    values_per_token: int
    # The most tokens that a sliding-window layer keeps.
    window: int | None = None


class Cache(NamedTuple):
    """What a language model keeps for each token."""

    layers: Sequence[CacheLayer]
    # Why the cache is larger than its layers say, with the remedy, and the context from which that holds.
    unmeasured: str | None = None
    unmeasured_from: int = 0
    # What a runtime takes unless it is told otherwise, and what it rounds a context up to.
    dtype: str = "float16"
    longest_context: int | None = None
    granularity: int = 1
    assumptions: Sequence[str] = ()

    def not_kept(self) -> "Cache":
        return self._replace(assumptions=("it generates nothing, and so keeps no cache",))


class Description:
    """What a format or a release says about a model besides its weights. Methods raise ReadError for a damaged file."""

    def parts(self) -> Mapping[str, Part]:
        return {}

    def secrets(self) -> Iterable[str]:
        """Returns the places in its files that hold a token or a password."""
        return ()

    def replaces(self, name: str) -> bool:
        """Says whether a deleted file of this name is no longer needed, because another file now has its content."""
        return False

    def settings(self) -> "Settings | None":
        """Returns the value in effect of each setting. A later description's key replaces an earlier one's."""
        return None

    def language(self) -> "Language | None":
        """Returns the model's tokenizer, chat templates and stop tokens, if it may have any."""
        return None

    def labels(self) -> Labels | None:
        return None

    def label_files(self) -> Iterable[str]:
        """Returns the paths of the files beside the model that may list its classes."""
        return ()

    def preprocessing(self) -> Preprocessing:
        """Returns how the model's inputs are prepared, where its own file says so."""
        return {}

    def classes(self) -> int | None:
        """Returns how many classes a model has, where its outputs do not show that and its weights or operators do."""
        return None

    def mismatches(self, read_values: bool) -> Iterable[Mismatch] | None:
        """Returns where the weights contradict the description, or None if it states nothing about them."""
        return None

    def cache(self) -> Cache | None:
        return None
