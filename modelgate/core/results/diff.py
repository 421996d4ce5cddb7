"""What changed between two versions of a model, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from modelgate.core.display import shorten
from modelgate.core.results.base import Result
from modelgate.core.results.metrics import Side

# `revalued` has new values in the same shape and dtype. One that is both resized and retyped is `resized`.
WeightChangeKind = Literal["added", "removed", "resized", "retyped", "revalued", "unchanged"]
InterfaceChangeKind = Literal[
    "added", "removed", "changed", "renamed", "reordered", "retyped", "reshaped", "requantized"
]
InterfaceRole = Literal[
    "input", "output", "signature", "weight", "labels", "file", "setting", "preprocessing", "tokenizer", "prompt",
    "feature", "feature names", "categories", "classes", "objective", "library", "parameter",
]  # fmt: skip
PartChangeKind = Literal["added", "removed", "changed"]


@dataclass(frozen=True, slots=True)
class WeightChange:
    # A removed weight has its old name here too.
    name: str
    old_name: str | None
    change: WeightChangeKind
    # 0 on the side that does not have it; the dtype and the shape are None there.
    old_bytes: int
    new_bytes: int
    old_dtype: str | None = None
    new_dtype: str | None = None
    old_shape: tuple[int, ...] | None = None
    new_shape: tuple[int, ...] | None = None
    # The scopes that hold it, outermost first.
    scope: tuple[str, ...] = ()
    # The norm of the change in its real values over that of the old ones. None where they were not compared.
    relative_change: float | None = None
    # What reports call it within its scope, and by itself. A converter's own name can be a number or a paragraph.
    short_name: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class CountChange:
    old: int
    new: int


@dataclass(frozen=True)
class VersionChange:
    """An operator's version, an opset, or the version of the file format."""

    of: Literal["operator", "opset", "format"]
    # As a sentence would name it: `CONV_2D`, `ai.onnx`, `IR`.
    name: str
    old: int | None
    new: int | None


@dataclass(frozen=True)
class RuntimeChange:
    """The oldest release of a runtime that loads the model, where that is newer than it was."""

    family: str
    # As `loads-on` spells them. None if no release that is known loads it.
    old: str
    new: str | None

    def __str__(self) -> str:
        return (
            f"now needs {self.new} (the base loaded on {self.old})"
            if self.new
            else f"no known {self.family} loads it now"
        )


@dataclass(frozen=True)
class InterfaceChange:
    change: InterfaceChangeKind
    role: InterfaceRole
    # None for all at once: the order of the inputs or of the outputs, or a prefix of every weight's name.
    name: str | None
    # What changed, as a person reads it: `int8`, `1x49x10`, `scale 0.5, zero point 3`.
    old: str | None = None
    new: str | None = None
    # None for the model's main interface.
    signature: str | None = None
    # The name of a server's config, where that states the interface and not the model itself.
    config: str | None = None

    @property
    def group(self) -> str | None:
        """The name under which like changes are reported as one, such as `weights reshaped`, or None."""
        return f"{self.role}s {self.change}" if self.role in ("weight", "feature") and self.name is not None else None

    @property
    def subject(self) -> str:
        """The name of what changed, or for all of a role at once a word such as `inputs` or `objective`."""
        if self.name is not None:
            return self.name
        return f"{self.role}s" if self.role in ("input", "output", "weight", "feature", "setting") else self.role

    def __str__(self) -> str:
        where = f" in signature {self.signature}" if self.signature else ""
        where = f" in {self.config}" if self.config else where
        what = self.subject if self.name is None else f"{self.role} {self.name}"
        if self.role == "labels":
            what, where = self.role, f" in {self.name}"
        elif self.role == "categories":
            what = f"categories of {self.name}"
        elif self.role == "library":
            what = "the library that pickled it"
        if self.old is not None and self.new is not None:
            return f"{what} {self.change}{where}: {self.old} -> {self.new}"
        known = self.old or self.new
        return f"{what} {self.change}{where}" + (f" ({known})" if known else "")


@dataclass(frozen=True)
class PartChange:
    """A change to something that travels with the weights: a companion, a packed file, or the metadata."""

    name: str
    change: PartChangeKind
    # The keys or the tokens that changed.
    details: tuple[str, ...] = ()
    is_companion: bool = False

    def __str__(self) -> str:
        return f"{self.name}: {'; '.join(self.details)}" if self.details else f"{self.name} {self.change}"


@dataclass(frozen=True)
class Share:
    """One part of a metric, before and after."""

    name: str
    old: int
    new: int
    # What happened to it: `added, int8 32x1x1x32`.
    note: str | None = None
    # The last row stands for all that is not listed. Its name is modelgate's wording, not the model's.
    remainder: bool = False


@dataclass(frozen=True)
class Attribution:
    """A metric's change in parts, largest first. Their `new - old` add up to the metric's."""

    by: Literal["weight", "scope", "dtype", "operator"]
    metric: str
    rows: tuple[Share, ...]


@dataclass(frozen=True)
class LayerChange:
    """How far one layer's weights moved or, in a `Behaviour`, its activations."""

    name: str
    relative_change: float | None = None
    # What the numbers show: `transposed`.
    note: str | None = None


Holds = Literal["classes", "embedding", "values"]


@dataclass(frozen=True)
class ScoreChange:
    """A score of two versions of a model. Each is None where there is no such version, or its score is not known."""

    old: float | None
    new: float | None


@dataclass(frozen=True)
class OutputFigures:
    """The errors and scores of one output, as docs/behaviour.md defines them. Each is None where it has no meaning."""

    name: str
    max_abs_error: float | None = None
    relative_error: float | None = None
    min_cosine: float | None = None
    top1_agreement: float | None = None
    old_accuracy: float | None = None
    new_accuracy: float | None = None
    # Counted from 0, the worst first.
    worst_samples: tuple[int, ...] = ()
    # Why the two outputs could not be compared, such as different shapes.
    problem: str | None = None
    scores: Mapping[str, ScoreChange] = field(default_factory=dict)
    # What it seems to hold. None unless it was compared.
    holds: Holds | None = None


@dataclass(frozen=True)
class Behaviour:
    """The result of running a model on samples, alone or against another model."""

    samples: int
    outputs: tuple[OutputFigures, ...] = ()
    diverges_at: str | None = None
    explanation: str | None = None
    # `base`, or the path of a twin. None for the model by itself.
    against: str | None = None
    is_random: bool = False
    layers: tuple[LayerChange, ...] = ()
    # What was adapted, or left out.
    notes: tuple[str, ...] = ()

    @property
    def reasons(self) -> list[str]:
        """The lines that say how the outputs differ, and from which layer on."""
        parting = self.diverges_at and f"the outputs first differ at {shorten(self.diverges_at)}"
        return [line for line in (self.explanation, parting) if line]


@dataclass(frozen=True)
class DiffResult(Result):
    kind: ClassVar[str] = "diff"

    old: Side
    new: Side
    # One line, such as `same structure, new values`. It can hold names from the model.
    summary: str
    # Whether a weight that both have holds other values. None where values could not be compared.
    values_changed: bool | None
    # Only those added, removed, resized or retyped, largest change in bytes first.
    weights: tuple[WeightChange, ...] = ()
    # Only the types whose count changed.
    op_counts: Mapping[str, CountChange] = field(default_factory=dict)
    interface: tuple[InterfaceChange, ...] = ()
    versions: tuple[VersionChange, ...] = ()
    # Only those that have something to say.
    attribution: tuple[Attribution, ...] = ()
    # The weights that are not in `weights`: `revalued` or `unchanged`. `diff` lists them, a check does not.
    other_weights: tuple[WeightChange, ...] = ()
    # What the figures assume, and what could not be compared.
    notes: tuple[str, ...] = ()

    # What happened to the values, in one line, and the layers that changed, the most first.
    values_summary: str | None = None
    layers: tuple[LayerChange, ...] = ()
    # Only where both were run.
    behaviour: Behaviour | None = None
    runtimes: tuple[RuntimeChange, ...] = ()
    # How the same weights compute something else. `diff` lists these; in a check they are findings.
    function: tuple[str, ...] = ()
    parts: tuple[PartChange, ...] = ()
    # The sizes that were given for inputs.
    input_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
