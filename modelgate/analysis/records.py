"""Figures and ports in the types that results hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import MappingProxyType

from modelgate.analysis.metrics import Figure
from modelgate.model import Port
from modelgate.results.inspect import PortInfo
from modelgate.results.metrics import Metrics


def metrics(figures: Mapping[str, Figure]) -> Metrics:
    return Metrics({name: figure.value for name, figure in figures.items()})


def incomplete(figures: Mapping[str, Figure]) -> Mapping[str, str]:
    return MappingProxyType({name: figure.incomplete for name, figure in figures.items() if figure.incomplete})


def ports(found: Iterable[Port] | None) -> tuple[PortInfo, ...]:
    return tuple(PortInfo(p.name, p.key, p.dtype, p.shape, p.scale, p.zero_point) for p in found or ())
