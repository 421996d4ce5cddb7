"""What is in a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from modelgate.model import Shape
from modelgate.results.base import Result
from modelgate.results.metrics import Metrics


@dataclass(frozen=True)
class PortInfo:
    name: str
    key: str | None
    dtype: str | None
    shape: Shape
    scale: float | None
    zero_point: int | None


@dataclass(frozen=True)
class SignatureInfo:
    key: str
    inputs: tuple[PortInfo, ...]
    outputs: tuple[PortInfo, ...]


@dataclass(frozen=True)
class WeightInfo:
    name: str
    kind: str
    dtype: str
    shape: tuple[int, ...]
    params: int
    bytes: int
    role: str
    aliases: tuple[str, ...]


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
