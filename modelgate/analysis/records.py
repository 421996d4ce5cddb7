"""Figures and ports in the types that results hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from modelgate.analysis.analysis import Analysis, Figure
from modelgate.analysis.metrics import figure
from modelgate.core.model import Port
from modelgate.core.results.metrics import Metrics, ReadOnly, Side
from modelgate.sources import content
from modelgate.sources.tree import Tree

if TYPE_CHECKING:
    from modelgate.core.results.ports import PortInfo


def metrics(figures: Mapping[str, Figure]) -> Metrics:
    return Metrics({name: figure.value for name, figure in figures.items()})


def incomplete(figures: Mapping[str, Figure]) -> Mapping[str, str]:
    return ReadOnly({name: figure.incomplete for name, figure in figures.items() if figure.incomplete})


def ports(found: Iterable[Port] | None) -> tuple[PortInfo, ...]:
    # A check with no base lists no ports, and defining a dataclass takes time.
    from modelgate.core.results.ports import PortInfo

    return tuple(PortInfo(p.name, p.key, p.dtype, p.shape, p.scale, p.zero_point) for p in found or ())


def known_size(tree: Tree, paths: Iterable[str]) -> Metrics:
    """Returns the files' total size as the metric `file_bytes`, or no metric if a pointer lacks the size."""
    total = content.known_total(map(tree.stored, paths))
    return Metrics({} if total is None else {"file_bytes": total})


def side(analysis: Analysis, path: str, names: Iterable[str]) -> Side:
    """Measures the named metrics of one version of a model, and returns them with the causes of any incomplete ones."""
    figures = {name: figure(analysis, name) for name in names}
    return Side(path, metrics(figures), None, dict(incomplete(figures)))
