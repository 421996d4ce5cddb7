"""Everything that stops a check and is not a bug of ours."""

from __future__ import annotations

RESTORE = "Download, restore or export the model again."
UPGRADE = "Upgrade modelgate if the file is newer than it; else export the model again."


class ModelgateError(Exception):
    """modelgate could not do what was asked. The message names the file, the cause and the remedy."""


class ConfigError(ModelgateError):
    """A config or pack is wrong. Each argument is one mistake, with its file and line."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class ReadError(ModelgateError):
    """A model cannot be read."""

    def __init__(self, path: str, cause: str, remedy: str = RESTORE) -> None:
        super().__init__(path, cause, remedy)
        self.path, self.cause, self.remedy = path, cause, remedy

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}. {self.remedy}"


class NotAModelError(ReadError):
    """The file is something else. An error if the user named it; passed over if it was merely found."""


class MissingFileError(ReadError):
    """A file that the model names is not there."""

    def __init__(self, path: str, missing: str) -> None:
        super().__init__(path, f"its file {missing} is missing", "Restore that file, or export the model again.")
        self.missing = missing


class LfsPointerError(ReadError):
    """One of the model's files is a Git LFS pointer."""

    def __init__(self, path: str, oid: str, size: int) -> None:
        cause = f"this is a Git LFS pointer, not the {size:,} bytes that it stands for"
        super().__init__(path, cause, "Run `git lfs pull`, or check out with `lfs: true`.")
        self.oid, self.size = oid, size
