"""What is in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

from modelgate.core.results.base import Result
from modelgate.core.results.listings import GraphStats, OperatorCost, OpOutputs, SubgraphInfo, WeightTotals
from modelgate.core.results.metrics import Metrics
from modelgate.core.results.ports import PortInfo, SignatureInfo


@dataclass(frozen=True, slots=True)
class WeightInfo:
    name: str
    kind: str
    dtype: str
    shape: tuple[int, ...]
    params: int
    bytes: int
    role: str
    aliases: tuple[str, ...]
    # The scopes that hold it, outermost first; and what reports call it within them, and by itself.
    scope: tuple[str, ...] = ()
    short_name: str = ""
    label: str = ""


@dataclass(frozen=True)
class FeatureInfo:
    """A column that a tabular model takes. Each field is None where the file does not say."""

    name: str | None
    type: str | None
    categories: tuple[str, ...] | None
    # Its share of the trees' gain, or else of their splits. Only the most used features have one.
    importance: float | None


@dataclass(frozen=True)
class InspectResult(Result):
    kind: ClassVar[str] = "inspect"

    path: str
    format: str
    metrics: Metrics
    incomplete: Mapping[str, str]
    assumptions: tuple[str, ...]
    notes: Mapping[str, str]
    inputs: tuple[PortInfo, ...]
    outputs: tuple[PortInfo, ...]
    signature: str | None
    signatures: tuple[SignatureInfo, ...]
    op_counts: Mapping[str, int]
    weights: tuple[WeightInfo, ...]
    files: Mapping[str, int]
    tags: tuple[str, ...]
    opsets: Mapping[str, int]
    metadata: Mapping[str, str]
    # As `accept` and `measurements` have it. Of a large model only on request, since it takes reading every byte.
    digest: str | None = None
    # These are there only for a tabular model. The features are in the order that it takes them.
    features: tuple[FeatureInfo, ...] | None = None
    classes: tuple[str, ...] | None = None
    objective: str | None = None
    estimator: str | None = None
    library: str | None = None
    library_version: str | None = None
    # By input, or under "" for all, the steps that prepare it. Only where the model states any.
    preprocessing: Mapping[str, Mapping[str, str]] | None = None
    # The rest is there only when it was asked for. One inference's operators, in the order that they run:
    operators: tuple[OperatorCost, ...] | None = None
    # The sizes that were given for inputs, and the globs that narrow the lists.
    input_shapes: Mapping[str, tuple[int, ...]] | None = None
    match: tuple[str, ...] | None = None
    # Which of `weights`, `variables`, `ops`, `io`, `resolver` and `subgraphs` stand in for the summary.
    listings: tuple[str, ...] | None = None
    weight_totals: WeightTotals | None = None
    op_outputs: tuple[OpOutputs, ...] | None = None
    subgraphs: tuple[SubgraphInfo, ...] | None = None
    subgraph_totals: GraphStats | None = None
    # By operator type, the method of TFLite Micro's resolver that adds it; None if there is none.
    resolver: Mapping[str, str | None] | None = None

    def members(self) -> dict[str, Any]:
        absent = {field.name for field in fields(self) if field.default is None and getattr(self, field.name) is None}
        return {key: value for key, value in super().members().items() if key not in absent}
