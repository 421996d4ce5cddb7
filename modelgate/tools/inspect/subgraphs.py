"""This module lists each graph's tensors and operators, as the file has them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from modelgate.analysis import cost, metrics, shapes
from modelgate.analysis.analysis import Analysis
from modelgate.analysis.graph import wiring
from modelgate.core import display, dtypes
from modelgate.core.model import Graph, Op, Tensor, TensorAttribute, TensorKey, Weight
from modelgate.core.results.listings import Cost, GraphStats, OperatorInfo, QuantizationInfo, SubgraphInfo, TensorInfo
from modelgate.core.secrets import masked
from modelgate.tools.inspect.previews import first_values
from modelgate.tools.inspect.selectors import pick


def at_level(analysis: Analysis, level: int) -> tuple[tuple[SubgraphInfo, ...], GraphStats]:
    """Describes each graph. Level 0 has the counts, 1 also the operators, and 2 also their cost."""
    listers = _listers(analysis)
    subgraphs = tuple(lister.at_level(level) for lister in listers)
    totals = _stats(listers)
    if level == 2:
        macs, flops = metrics.figure(analysis, "macs"), metrics.figure(analysis, "flops")
        inference = _cost(int(macs.value or 0), int(flops.value or 0), macs.incomplete or flops.incomplete)
        totals = replace(totals, cost=inference)
    return subgraphs, totals


def chosen(analysis: Analysis, tensors: Sequence[str] | None, ops: Sequence[str] | None) -> tuple[SubgraphInfo, ...]:
    """Describes the tensors and operators that an index, a name or a glob picks, in every graph.

    An empty list picks all, and None picks none.
    """
    listers = _listers(analysis)
    path, op_names = analysis.model.path, [[(op.name, op.type) for op in lister.graph.ops] for lister in listers]
    picked_tensors = pick(path, "tensor", tensors, [lister.tensor_names() for lister in listers])
    picked_ops = pick(path, "operator", ops, op_names)
    return tuple(
        SubgraphInfo(
            lister.index,
            lister.graph.name,
            operators=tuple(lister.operator(index, with_cost=True, in_full=True) for index in op_indices),
            tensors=tuple(lister.in_full(lister.keys[index]) for index in tensor_indices),
        )
        for lister, tensor_indices, op_indices in zip(listers, picked_tensors, picked_ops, strict=True)
        if tensor_indices or op_indices
    )


def _listers(analysis: Analysis) -> list[_Lister]:
    model = analysis.model
    stored: dict[TensorKey, Tensor] = {
        at: Tensor(w.name, w.dtype, w.shape, w, w.quantization)
        for at, w in enumerate(() if model.graphs else model.weights)
    }
    graphs = list(model.graphs.values()) or [Graph("weights", (), stored, (), ())]
    return [_Lister(analysis, index, graph) for index, graph in enumerate(graphs)]


class _Lister:
    def __init__(self, analysis: Analysis, index: int, graph: Graph) -> None:
        self._analysis, self.index, self.graph = analysis, index, graph
        ends = (key for op in graph.ops for key in op.inputs + op.outputs)
        # Tensors that the file does not number get numbers in the order that they are used.
        first = graph.tensors if analysis.dialect.numbers_tensors else graph.inputs
        self.keys = [key for key in dict.fromkeys([*first, *ends, *graph.tensors, *graph.outputs]) if key is not None]

    @cached_property
    def tensors(self) -> dict[TensorKey, TensorInfo]:
        return {key: self._describe(index, key) for index, key in enumerate(self.keys)}

    @cached_property
    def costs(self) -> Sequence[cost.OpCost]:
        return cost.graph_costs(self._analysis, self.graph.name)

    def tensor_names(self) -> list[tuple[str, ...]]:
        return [(self.graph.tensor(key).name, *([key] if isinstance(key, str) else ())) for key in self.keys]

    def owns(self, key: TensorKey) -> bool:
        """True if a tensor belongs to this graph, and not to a graph around it, which a nested body also reads."""
        return self.graph.parent is None or wiring.defines(self.graph, key)

    def _stored(self, key: TensorKey) -> Tensor:
        graph = self.graph
        while graph.parent is not None and not wiring.defines(graph, key):
            graph = self._analysis.model.graphs[graph.parent]
        return graph.tensor(key)

    def _describe(self, index: int, key: TensorKey) -> TensorInfo:
        stored, buffer = self._stored(key), self._analysis.dialect.buffer_of(self.graph, key)
        if weight := stored.weight:
            shape = weight.shape if stored.stored_shape is None else stored.stored_shape
            return TensorInfo(index, stored.name, weight.dtype, shape, weight.bytes, bool(weight.values), buffer)
        if stored.stored_shape is not None and not self._analysis.input_shapes:
            fact = shapes.Fact(stored.stored_shape if min(stored.stored_shape, default=0) >= 0 else None)
        else:
            fact = shapes.for_inference(self._analysis).tensor(self.graph.name, key)
        dtype, elements = stored.dtype or fact.dtype, fact.elements
        size = dtypes.byte_size(dtype, elements) if dtype in dtypes.BITS and elements is not None else None
        return TensorInfo(index, stored.name, dtype, fact.shape, size, False, buffer)

    def in_full(self, key: TensorKey) -> TensorInfo:
        stored = self._stored(key)
        q = stored.quantization
        quantization = q and QuantizationInfo(tuple(q.scales), tuple(q.zero_points), q.axis, q.block_size, q.tensors)
        values = first_values(stored.weight) if stored.weight else None
        return replace(self.tensors[key], quantization=quantization or None, first_values=values)

    def operator(self, index: int, with_cost: bool, in_full: bool = False) -> OperatorInfo:
        op, describe = self.graph.ops[index], self.in_full if in_full else self.tensors.__getitem__
        inputs, outputs = (
            tuple(None if key is None else describe(key) for key in side) for side in (op.inputs, op.outputs)
        )
        fused, options = _options(op, self._analysis.dialect.fused_activation)
        own = _sum(self.costs[index : index + 1]) if with_cost else None
        return OperatorInfo(
            index,
            name=op.name,
            type=op.type,
            inputs=inputs,
            outputs=outputs,
            fused_activation=fused,
            options=options,
            cost=own,
        )

    def at_level(self, level: int) -> SubgraphInfo:
        stats = _stats([self])
        if level == 0:
            return SubgraphInfo(self.index, self.graph.name, stats)
        if level == 2:
            by_type: dict[str, list[cost.OpCost]] = {name: [] for name in stats.op_counts}
            for op_cost in self.costs:
                by_type[op_cost.op.type].append(op_cost)
            stats = replace(
                stats, cost=_sum(self.costs), cost_by_type={name: _sum(own) for name, own in by_type.items()}
            )
        inputs, outputs = (tuple(self.tensors[key] for key in side) for side in (self.graph.inputs, self.graph.outputs))
        operators = tuple(self.operator(index, with_cost=level == 2) for index in range(len(self.graph.ops)))
        return SubgraphInfo(self.index, self.graph.name, stats, inputs, outputs, operators)


def _stats(listers: Sequence[_Lister]) -> GraphStats:
    counts = Counter(op.type for lister in listers for op in lister.graph.ops)
    weights: set[Weight] = set()
    sizes, count = [], 0
    for lister in listers:
        for key in filter(lister.owns, lister.keys):
            count += 1
            if weight := lister.graph.tensor(key).weight:
                weights.add(weight)
            else:
                sizes.append(lister.tensors[key].bytes)
    return GraphStats(
        ops=counts.total(),
        op_counts=dict(sorted(counts.items())),
        tensors=count,
        total_bytes=sum(filter(None, sizes)) + sum(weight.bytes for weight in weights),
        filled_bytes=sum(weight.bytes for weight in weights if weight.values),
        unsized_tensors=sizes.count(None),
    )


def _sum(costs: Iterable[cost.OpCost]) -> Cost:
    macs = flops = 0
    cause = None
    for op_cost in costs:
        macs, flops, cause = (
            macs + op_cost.macs,
            flops + op_cost.flops,
            cause or op_cost.macs_unknown or op_cost.flops_unknown,
        )
    return _cost(macs, flops, cause)


def _cost(macs: int, flops: int, cause: str | None) -> Cost:
    return Cost(macs or None, flops or None, cause) if cause else Cost(macs, flops)


def _options(op: Op, fused_activation: str) -> tuple[str | None, dict[str, Any]]:
    # TensorFlow's private attributes start with an underscore.
    options = {name: _plain(value) for name, value in op.attributes.items() if not name.startswith("_")}
    fused = options.pop(fused_activation, None)
    return None if fused in (None, "NONE") else str(fused), options


def _plain(value: Any) -> Any:
    if isinstance(value, TensorAttribute):
        return display.tensor(value.dtype, value.shape)
    if isinstance(value, tuple | list):
        return tuple(map(_plain, value))
    return value if value is None or isinstance(value, int | float) else masked(str(value))
