"""Everything that stops a check and is not a bug of ours."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

RESTORE = "Download, restore or export the model again."
NO_VALUES = "the model does not hold these values; pass its checkpoint if it has one"
UPGRADE = "Upgrade modelgate if the file is newer than it; else export the model again."


class ModelgateError(Exception):
    """modelgate could not do what was asked. The message names the file, the cause and the remedy."""

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles the error by its attributes, since a subclass's constructor does not take its `args`."""
        return type(self).__new__, (type(self), *self.args), vars(self)


class Location(NamedTuple):
    # A path, or `<name>` for a pack that ships with modelgate, or is installed.
    file: str
    # 0 for the file as a whole.
    line: int

    @property
    def in_pack(self) -> bool:
        return self.file.startswith("<")

    def __str__(self) -> str:
        if self.in_pack:
            return f"{self.file.strip('<>')} pack"
        return f"{self.file}:{self.line}" if self.line else self.file


class Mistake(NamedTuple):
    location: Location
    message: str

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


class ConfigError(ModelgateError):
    """A config or pack has one or more mistakes."""

    def __init__(self, location: Location, message: str, *others: Mistake) -> None:
        super().__init__(location, message, *others)
        self.mistakes = (Mistake(location, message), *others)

    @staticmethod
    def joined(errors: Iterable[ConfigError], most: int | None = None) -> ConfigError:
        first, *others = list(dict.fromkeys(mistake for error in errors for mistake in error.mistakes))[:most]
        return ConfigError(*first, *others)

    def __str__(self) -> str:
        return "\n".join(map(str, self.mistakes))


class ReadError(ModelgateError):
    """A model cannot be read."""

    def __init__(self, path: str, cause: str, remedy: str = RESTORE) -> None:
        super().__init__(path, cause, remedy)
        self.path, self.cause, self.remedy = path, cause, remedy

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}. {self.remedy}"


class RunError(ReadError):
    """A model cannot be run."""


class RefusedRunError(RunError):
    """The runtime itself said that it cannot load the model, or run it on the user's samples."""


class NotAModelError(ReadError):
    """The file is not a model. That is an error if the user named it, and it is passed over if a search found it."""


class UnknownFormatError(NotAModelError):
    """No reader knows the content, though the name is one that mostly models have."""


class LineEndingsError(ReadError):
    def __init__(self, path: str) -> None:
        remedy = "Mark it `binary` in .gitattributes, then restore it from the original."
        super().__init__(path, "damaged: its line endings were rewritten, as git does to text", remedy)


class OutOfMemoryError(ReadError):
    def __init__(self, path: str) -> None:
        super().__init__(path, "what it describes does not fit in memory", "Run modelgate with more memory.")


class MissingFileError(ReadError):
    """A file that the model names is not there."""

    def __init__(self, path: str, missing: str) -> None:
        super().__init__(path, f"its file {missing} is missing", "Restore that file, or export the model again.")
        self.missing = missing


class PointerError(ReadError):
    """One of the model's files is a pointer, such as Git LFS's, whose content is not here."""

    def __init__(self, path: str, system: str, size: int | None, remedy: str) -> None:
        what = "the file" if size is None else f"the {size:,} bytes"
        super().__init__(path, f"this is a {system} pointer, not {what} that it stands for", remedy)
        self.system = system


class PointerMayBeModelError(NotAModelError):
    """A pointer's content is not here, and its name, such as `net.bin`, does not say whether that is a model."""

    def __init__(self, pointer: PointerError) -> None:
        super().__init__(pointer.path, pointer.cause, pointer.remedy)
        self.pointer = pointer


def pointer_behind(error: Exception) -> PointerError | None:
    """Returns the error about a missing LFS or DVC object that lies behind this error, or None if there is none."""
    if isinstance(error, PointerMayBeModelError):
        return error.pointer
    return error if isinstance(error, PointerError) else None


class RemoteError(ModelgateError):
    """A store did not give what was asked. It is no ReadError, which could pass for a file that is not a model."""

    def __init__(self, url: str, cause: str, remedy: str) -> None:
        super().__init__(url, cause, remedy)
        self.url, self.cause, self.remedy = url, cause, remedy

    def __str__(self) -> str:
        return f"{self.url}: {self.cause}. {self.remedy}"


class NotFetchedError(RemoteError):
    """What was asked takes a download that is not allowed."""

    @property
    def as_remedy(self) -> str:
        return f"It was not fetched: {self.cause}. {self.remedy}"


class NotApplicableError(Exception):
    """The format cannot have what a rule or a checker looks at. The one argument says why."""


class PluginError(Exception):
    """A plugin's rule raised. The one argument says what."""


class UndecodableError(Exception):
    """A weight's values cannot be had. The message gives the cause and the remedy."""


@contextmanager
def writing_temporary() -> Iterator[None]:
    """Turns a full temporary folder into an error that says so."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        remedy = "Free some, or set TMPDIR to a folder that has room."
        raise ModelgateError(f"no space left for a temporary file. {remedy}") from error


def our_bug(error: Exception) -> str:
    """Returns the message to report for an unexpected exception in one rule or figure.

    Under MODELGATE_DEBUG it raises.
    """
    if isinstance(error, ModelgateError | MemoryError) or os.environ.get("MODELGATE_DEBUG"):
        raise error
    return f"modelgate met a bug of its own ({type(error).__name__}: {error})"
