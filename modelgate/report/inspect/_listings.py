"""The listings of `inspect`, a line for each item. Names are not shortened, so that the lines can be searched."""

from collections.abc import Iterator, Sequence
from typing import Any

from modelgate.core import display
from modelgate.core.causes import for_flags
from modelgate.core.display import inert
from modelgate.core.results.inspect import InspectResult
from modelgate.core.results.listings import Cost, GraphStats, OperatorInfo, QuantizationInfo, SubgraphInfo, TensorInfo
from modelgate.core.results.ports import PortInfo
from modelgate.core.units import BYTES
from modelgate.report.inspect._words import NO_MATCH, feature_rows
from modelgate.report.terminal import columns, paint

_SHOWN_VALUES = 8
_ONLY_CONSTANTS = "its weights are all constants: --weights lists them"


def render(result: InspectResult) -> str:
    blocks = ["\n".join(_SECTIONS[name](result)) for name in result.listings or ()]
    return "\n\n".join(blocks) + "\n"


def _weights(result: InspectResult) -> Iterator[str]:
    for w in result.weights:
        yield inert(f"{w.name} ({display.tensor(w.dtype, w.shape)}) [{w.params}, bytes: {w.bytes}]")
    noun, metric = ("variables", "variable_params") if "variables" in (result.listings or ()) else ("weights", "params")
    if result.weight_totals:
        yield f"Total size of {noun}: {result.weight_totals.params}"
        yield f"Total bytes of {noun}: {result.weight_totals.bytes}"
    if not result.weights and result.metrics.get("params"):
        is_frozen = metric == "variable_params" and not result.metrics.get(metric)
        yield _doubt(_ONLY_CONSTANTS if is_frozen else NO_MATCH)
    if metric in result.incomplete:
        yield _doubt(f"incomplete: {for_flags(result.incomplete[metric])}")


def _ops(result: InspectResult) -> Iterator[str]:
    ops = result.op_outputs or ()
    for op in ops:
        outputs = ", ".join(f"({display.tensor(info.dtype, info.shape)})" for info in op.outputs) or "nothing"
        elements = "?" if op.elements is None else f"{op.elements}{'' if op.complete else '+'}"
        yield inert(f"{op.name} ({op.type}) -> {outputs} [{elements}]")
    yield f"Total size of operator outputs: {sum(op.elements or 0 for op in ops)}"
    if not ops and result.op_counts:
        yield _doubt(NO_MATCH)
    if unknown := sum(not op.complete for op in ops):
        cause = f"outputs of {display.plural(unknown, 'operator')} have no full shape and are not in the total"
        yield _doubt(f"incomplete: {cause}; if an input is dynamic, give its sizes with --input-shape")


def _io(result: InspectResult) -> Iterator[str]:
    if result.features is not None:
        yield paint(display.plural(len(result.features), "feature"), "bold")
        yield from columns(feature_rows(result), "<<><")
        return
    for title, ports in (("input", result.inputs), ("output", result.outputs)):
        yield paint(display.plural(len(ports), title), "bold")
        yield from columns([port_cells(port) for port in ports], "<<<")


def port_label(port: PortInfo) -> str:
    return port.name if port.key in (None, port.name) else f"{port.key} ({port.name})"


def port_cells(port: PortInfo) -> tuple[str, str, str]:
    return (
        port_label(port),
        display.tensor(port.dtype, port.shape) if port.dtype or port.shape is not None else "type not stored",
        "" if port.scale is None else f"scale {port.scale:.6g}, zero point {port.zero_point}",
    )


def _subgraphs(result: InspectResult) -> Iterator[str]:
    subgraphs = result.subgraphs or ()
    for place, subgraph in enumerate(subgraphs):
        yield from [""] if place else []
        yield from _subgraph(subgraph)
    totals = result.subgraph_totals
    if totals:
        yield ""
        yield paint(f"in sum, {display.plural(len(subgraphs), 'subgraph')}", "bold")
        yield from _stats(totals, "one inference", by_type=len(subgraphs) > 1)
    yield from (_doubt(f"assumed: {assumption}") for assumption in result.assumptions)


def _subgraph(subgraph: SubgraphInfo) -> Iterator[str]:
    yield paint(inert(f"subgraph {subgraph.index}: {subgraph.name}"), "bold")
    yield from _tensors([("input", info) for info in subgraph.inputs] + [("output", info) for info in subgraph.outputs])
    for operator in subgraph.operators:
        yield from _operator(operator)
    yield from _tensors([("tensor", info) for info in subgraph.tensors])
    if subgraph.stats:
        yield from [""] if subgraph.operators else []
        yield from _stats(subgraph.stats, "cost")


def _operator(operator: OperatorInfo) -> Iterator[str]:
    fused = f" + {operator.fused_activation}" if operator.fused_activation else ""
    # An operator without a name of its own goes by its output's, which is just below.
    named = all(info is None or info.name != operator.name for info in operator.outputs)
    yield paint(inert(f"  #{operator.index} {operator.type}{fused}{f'  {operator.name}' if named else ''}"), "bold")
    ends = [("in", info) for info in operator.inputs] + [("out", info) for info in operator.outputs]
    yield from _tensors(ends, "    ")
    if operator.options:
        yield inert("    options: " + ", ".join(f"{name}={_value(value)}" for name, value in operator.options.items()))
    if operator.cost:
        yield inert(f"    cost: {_cost(operator.cost)}")


def _tensors(tensors: Sequence[tuple[str, TensorInfo | None]], indent: str = "  ") -> Iterator[str]:
    rows = [(role, *_tensor_cells(tensor)) for role, tensor in tensors]
    for line, (_, tensor) in zip(columns(rows, "<<<><<", indent), tensors, strict=True):
        yield line
        if tensor and tensor.quantization:
            yield inert(f"{indent}  quantization: {_quantization(tensor.quantization)}")
        if tensor and tensor.first_values:
            yield f"{indent}  first values: {_value(tensor.first_values)}"


def _tensor_cells(tensor: TensorInfo | None) -> tuple[str, ...]:
    if tensor is None:
        return ("-", "left out", "", "", "")
    state = "filled" if tensor.filled else "empty"
    return (
        f"%{tensor.index}",
        display.tensor(tensor.dtype, tensor.shape),
        "?" if tensor.bytes is None else display.size(tensor.bytes),
        state if tensor.buffer is None else f"buffer {tensor.buffer}, {state}",
        tensor.name,
    )


def _quantization(info: QuantizationInfo) -> str:
    if info.tensors:
        return f"blocks of {info.block_size}, with scales and zero points in tensors {_value(info.tensors)}"
    if len(info.scales) == 1:
        return f"scale {info.scales[0]:.6g}, zero point {next(iter(info.zero_points), 0)}"
    return f"along axis {info.axis}, scales {_value(info.scales)}, zero points {_value(info.zero_points)}"


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        more = f", and {len(value) - _SHOWN_VALUES:,} more" if len(value) > _SHOWN_VALUES else ""
        return f"[{', '.join(map(_value, value[:_SHOWN_VALUES]))}{more}]"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "?" if value is None else display.shorten(str(value))


def _stats(stats: GraphStats, cost_title: str, by_type: bool = True) -> Iterator[str]:
    yield f"  {display.plural(stats.ops, 'operator')} of {display.plural(len(stats.op_counts), 'type')}"
    costs = stats.cost_by_type or {}
    rows = [(name, f"{count:,}", *_amounts(costs.get(name))) for name, count in stats.op_counts.items()]
    yield from columns(rows, "<>>>", "    ") if by_type else ()
    unsized = f", besides {stats.unsized_tensors:,} of unknown size" if stats.unsized_tensors else ""
    yield f"  memory of all {display.plural(stats.tensors, 'tensor')}: {_bytes(stats.total_bytes)}{unsized}"
    yield f"  memory of filled tensors: {_bytes(stats.filled_bytes)}"
    if stats.cost:
        yield inert(f"  {cost_title}: {_cost(stats.cost)}")


def _bytes(count: int) -> str:
    return display.size(count) + (f" ({BYTES.exact(count)})" if count >= 1000 else "")


def _amounts(cost: Cost | None) -> tuple[str, str]:
    if cost is None:
        return "", ""
    bound = "at least " if cost.incomplete else ""
    macs, flops = ("unknown" if value is None else f"{bound}{value:,}" for value in (cost.macs, cost.flops))
    return f"{macs} MACs", f"{flops} FLOPs"


def _resolver(result: InspectResult) -> Iterator[str]:
    calls = result.resolver or {}
    yield f"tflite::MicroMutableOpResolver<{len(calls)}> resolver;"
    for kind, call in calls.items():
        yield f"resolver.{call}();" if call else inert(f"// TFLite Micro has no kernel for {kind}.")


def _cost(cost: Cost) -> str:
    return ", ".join(_amounts(cost)) + (f" ({for_flags(cost.incomplete)})" if cost.incomplete else "")


def _doubt(text: str) -> str:
    return paint(inert(text), "yellow")


_SECTIONS = {
    "weights": _weights,
    "variables": _weights,
    "ops": _ops,
    "io": _io,
    "resolver": _resolver,
    "subgraphs": _subgraphs,
}
