"""A file outside a model that its check reads."""

from typing import Literal, NamedTuple

# A `release` file, the `labels` and a file `beside` the model that a plugin names describe the model. The others are
# inputs of a rule: one `file`, another `model` with all its files, or every file with a checkpoint's `prefix`.
DependencyKind = Literal["release", "labels", "beside", "file", "model", "prefix"]


class Dependency(NamedTuple):
    path: str
    kind: DependencyKind = "file"

    @property
    def is_companion(self) -> bool:
        """Whether the file describes the model to its callers, as a tokenizer or labels do."""
        return self.kind in ("release", "labels", "beside")

    @property
    def is_rule_input(self) -> bool:
        """Whether only a rule reads the file. A checkpoint is not: its files become the model's own."""
        return self.kind in ("file", "model")
