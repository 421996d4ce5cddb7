"""All that a comparison needs of a model. A baseline stores these types: add fields with defaults, and change none."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from modelgate.analysis.analysis import Analysis
from modelgate.analysis.contract.contract import Contract
from modelgate.analysis.weights import places
from modelgate.core.format import Format
from modelgate.core.model import Weight
from modelgate.core.results.metrics import Metrics, Side


@dataclass(frozen=True, slots=True)
class StoredWeight:
    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int
    # A hash of the stored bytes and the scales. None where the model does not hold the values.
    digest: str | None = None
    # A constant's place in the graph: the first operator that computes with it, and as which input.
    op: str | None = None
    op_name: str | None = None
    slot: int | None = None
    # `kernel` or `bias`, where the operator says.
    part: str | None = None
    role: str = "model"
    aliases: tuple[str, ...] = ()

    @property
    def first_use(self) -> places.FirstUse | None:
        return places.FirstUse(self.op or "", self.op_name, self.slot or 0, self.part) if self.op_name else None


@dataclass(frozen=True)
class OperatorUse:
    """All the operators of one type."""

    count: int
    # The highest version that any of them has.
    version: int = 1
    macs: int = 0
    # A hash of their attributes, and of the operator types that feed them.
    digest: str | None = None


@dataclass(frozen=True)
class SavedOutput:
    names: tuple[str, ...]
    # The shape of one sample's output.
    shape: tuple[int, ...]
    dtype: str
    # Little-endian, in base64.
    values: str


@dataclass(frozen=True)
class SavedOutputs:
    # The digest of the samples that gave these outputs.
    digest: str
    outputs: tuple[SavedOutput, ...] = ()
    # Why the outputs could not be saved.
    missing: str | None = None


@dataclass(frozen=True)
class SavedScores:
    # The digest of the samples and the labels that gave these scores.
    digest: str
    # By a score's name, and after a space its output's if the rule names one.
    values: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Measurements:
    """The numbers of a team's own evaluation, by their dotted keys."""

    numbers: Mapping[str, float]
    # A hash of all that the file says, however it is laid out.
    digest: str
    # The digest of the model that they were taken on, if the file has it.
    model: str | None = None

    def only_repeat(self, earlier: "Measurements | None") -> bool:
        """Says whether they name no model and say the same as earlier ones, so that they are stale if it changed."""
        return self.model is None and earlier is not None and earlier.digest == self.digest


@dataclass(frozen=True)
class Snapshot:
    path: str
    format: str | None
    metrics: Metrics
    # The digest of the model's files, as `accept` has it. Only a baseline needs it.
    digest: str | None = None
    incomplete: Mapping[str, str] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()
    input_shapes: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # None for a weights file.
    dialect: str | None = None
    format_version: int | None = None
    opsets: Mapping[str, int] = field(default_factory=dict)
    # A baseline stores its fields among these.
    contract: Contract = field(default_factory=Contract)
    operators: Mapping[str, OperatorUse] = field(default_factory=dict)
    # Constants in the order of their operators, then the rest by name.
    weights: tuple[StoredWeight, ...] = ()
    # Why nothing but `file_bytes` is known, with the remedy.
    missing: str | None = None
    # The revision of the metric definitions that a baseline was saved with. See `gate/base/migrations.py`.
    revision: int = 0
    # The metrics that were dropped, having been corrected since it was saved.
    outdated: tuple[str, ...] = field(default=(), repr=False)
    # In a baseline, its outputs on the samples, if a rule compares with them.
    answers: SavedOutputs | None = None
    # Of each metric that is measured on request, the settings that it was measured at.
    measured_for: Mapping[str, str] = field(default_factory=dict)
    # By family, the oldest release that loads it; None if none that is known does.
    oldest_runtimes: Mapping[str, str | None] = field(default_factory=dict)
    # The digest of each input of its rules, such as the samples, by name. Only a baseline needs them.
    rule_inputs: Mapping[str, str] = field(default_factory=dict)
    # The digest of each part that is not decoded, by name. None where they were not read.
    undecoded: Mapping[str, str] | None = None
    # In a baseline, what its graph computes between its layers. See `analysis/function/storing.py`.
    flow: tuple[str, ...] = ()
    # In a baseline, the scores that its rules limit, and its entry's measurements unless those are stale.
    scores: SavedScores | None = None
    measurements: Measurements | None = None
    # Not stored: the model itself, and the weight behind each of `weights`.
    origin: Analysis | None = field(default=None, repr=False)
    sources: tuple[Weight, ...] = field(default=(), repr=False)
    # Not stored: a baseline's loader looks it up by `format`.
    traits: Format = field(default=Format(""), repr=False)

    def place(self, weight: StoredWeight) -> places.Place:
        return places.place(weight.name, weight.first_use, self.traits)

    def side(self) -> Side:
        return Side(self.path, self.metrics, self.format, self.incomplete)
